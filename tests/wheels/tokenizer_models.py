"""Usage: tokenizer_models.py DIR. Saves a model with a signature for each of several ways to use BertTokenizer."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.python.ops.bert_tokenizer import AccentPreservingBasicTokenizer

WORDS = "the cafe Hello WORLD un ##want ##ed don ' t 42 3 . ##4 , ! ( ) 日 本 か ##な привет e ##\u0301 ss ##ss fi"
LETTERS = "abcdefghilmnorstuw"
VOCABULARY = list(
    dict.fromkeys(["[PAD]", "[UNK]", "[unused1]", *WORDS.split(), *LETTERS, *(f"##{x}" for x in LETTERS)])
)


def static_table() -> Any:
    ids = tf.range(len(VOCABULARY), dtype=tf.int64)
    return tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(VOCABULARY, ids), num_oov_buckets=3)


def mutable_table() -> Any:
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(VOCABULARY, tf.range(len(VOCABULARY), dtype=tf.int64))
    return table


def padded(tokenizer: Any, texts: Any) -> dict[str, Any]:
    return {"pieces": tokenizer.tokenize(texts).merge_dims(1, 2).to_tensor()}


def with_offsets(tokenizer: Any, texts: Any) -> dict[str, Any]:
    pieces, starts, ends = tokenizer.tokenize_with_offsets(texts)
    return {"pieces": pieces.to_tensor(), "starts": starts.to_tensor(), "ends": ends.to_tensor()}


def in_a_column(tokenizer: Any, texts: Any) -> dict[str, Any]:
    return {"pieces": tokenizer.tokenize(texts[:, None]).to_tensor()}


def with_words(tokenizer: Any, texts: Any) -> dict[str, Any]:
    words = tokenizer._basic_tokenizer.tokenize(texts)
    return {"words": words.to_tensor(), "pieces": tokenizer._wordpiece_tokenizer.tokenize(words).to_tensor()}


def signature(use: Callable[[Any, Any], Any], tokenizer: Any) -> Any:
    return tf.function(lambda texts: use(tokenizer, texts), input_signature=[tf.TensorSpec([None], tf.string, "texts")])


def main(out: Path) -> None:
    out.mkdir(parents=True)
    file, table, bert = out / "vocabulary.txt", static_table(), text.BertTokenizer
    file.write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    ways = {
        "lower_case": (padded, bert(str(file), lower_case=True, token_out_type=tf.int32)),
        "offsets": (with_offsets, bert(table, token_out_type=tf.string, split_unknown_characters=True)),
        "spaces": (padded, bert(table, normalization_form="NFKC", keep_whitespace=True, preserve_unused_token=True)),
        "limits": (padded, bert(table, max_bytes_per_word=6, max_chars_per_token=2, unknown_token=None)),
        "accents": (in_a_column, bert(table, lower_case=True, basic_tokenizer_class=AccentPreservingBasicTokenizer)),
        "words": (with_words, bert(table, normalization_form="NFC")),
        "mutable": (padded, bert(mutable_table(), lower_case=True)),
    }
    if importlib.util.find_spec("transformers"):
        from transformers import TFBertTokenizer

        ids = {"cls_token_id": 0, "sep_token_id": 0, "pad_token_id": 0}
        theirs = TFBertTokenizer(VOCABULARY, do_lower_case=True, use_fast_bert_tokenizer=False, **ids)
        ways["transformers"] = (lambda tokenizer, texts: tokenizer(texts), theirs)
    model = tf.Module()
    model.tokenizers = [tokenizer for _, tokenizer in ways.values()]
    tf.saved_model.save(model, str(out / "model"), {key: signature(*way) for key, way in ways.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
