"""Save tensorflow-text's BERT tokenizer as a SavedModel, with the ids that Python gets from it.

Usage: bert_tokenizer.py DIR
"""

import json
import sys
from pathlib import Path

import tensorflow as tf
import tensorflow_text as text

VOCABULARY = "[PAD] [UNK] the cafe un ##want ##ed run ##ning , ! ' s 你 好 go ##pher".split()
SENTENCES = ["The Café, UNwanted running!", "Gopher's 你好", "", "zebra   \tRUN"]


class Tokenizer(tf.Module):
    """Normalises, splits by a regular expression, and looks word pieces up in a table."""

    def __init__(self, vocabulary: Path) -> None:
        super().__init__()
        self.tokenizer = text.BertTokenizer(str(vocabulary), lower_case=True)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(self, sentences: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"ids": self.tokenizer.tokenize(sentences).merge_dims(1, 2).to_tensor()}


def main(out: Path) -> None:
    vocabulary = out / "vocabulary.txt"
    vocabulary.write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    module = Tokenizer(vocabulary)
    tf.saved_model.save(module, str(out / "model"), signatures=module.serve)
    ids = module.serve(tf.constant(SENTENCES))["ids"].numpy().tolist()
    (out / "sentences.json").write_text(json.dumps(SENTENCES))
    (out / "ids.json").write_text(json.dumps(ids))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
