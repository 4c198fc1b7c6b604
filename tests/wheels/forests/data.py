"""Random rows for forests, and the export of a forest with the results that its own package gives."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tests.fixtures.case import Array, Case, results_of

Random = np.random.RandomState
NUMBERS = ["a", "b", "c", "d"]
ODD_NUMBERS = [np.nan, np.nan, np.inf, -np.inf, -0.0, 0.0, 3e38, -3e38]


def pick(random: Random, *choices: Any) -> Any:
    return choices[random.randint(len(choices))]


def names(random: Random, count: int, kinds: int, missing: float) -> Array:
    """Return strings, of which an empty one is missing."""
    return np.array([b"" if random.rand() < missing else b"n%d" % random.randint(kinds) for _ in range(count)])


def training_rows(random: Random, count: int) -> dict[str, Array]:
    """Return features of every kind. The numbers are halves, so that thresholds fall on quarters."""
    missing = pick(random, 0, 0.05, 0.3)

    def with_gaps(values: Array) -> Array:
        return np.where(random.rand(*values.shape) < missing, np.nan, values).astype(np.float32)

    rows = {key: with_gaps(np.round(random.randn(count) * 6) / 2) for key in NUMBERS}
    return rows | {
        "vector": with_gaps(random.randn(count, 3)),
        "flag": with_gaps(random.rand(count) < 0.4),
        "few": names(random, count, 5, missing),
        "many": names(random, count, pick(random, 28, 29, 30, 70), missing),
        "integer": random.randint(0, 40, count),
        "words": np.array([b" ".join(names(random, random.randint(1, 6), 45, 0)) for _ in range(count)]),
    }


def request_rows(random: Random, count: int) -> dict[str, Array]:
    """Return rows with all that training lacked: thresholds, infinities, unseen categories and odd booleans."""

    def odd(values: Array, oddities: list[float]) -> Array:
        chosen = np.where(random.rand(*values.shape) < 0.2, random.choice(oddities, values.shape), values)
        return chosen.astype(np.float32)

    rows = {key: odd(np.round(random.randn(count) * 12) / 4, ODD_NUMBERS) for key in NUMBERS}
    return rows | {
        "vector": odd(random.randn(count, 3), ODD_NUMBERS),
        "flag": odd(random.rand(count) < 0.5, [*ODD_NUMBERS, 0.3, 0.5, -1, 2]),
        "few": names(random, count, 7, 0.1),
        "many": names(random, count, 80, 0.1),
        "integer": random.randint(-4, 50, count),
        "words": np.array([b" ".join(names(random, random.randint(0, 7), 50, 0.1)) for _ in range(count)]),
    }


def score(random: Random, rows: dict[str, Array]) -> Array:
    """Return a number for each row, on which every feature and every missing value has some effect."""
    total = random.randn(len(rows["a"])) / 3
    for values in rows.values():
        if values.dtype == np.float32:
            numbers = np.nan_to_num(values, nan=random.randn() * 4).reshape(len(total), -1)
            total += np.sin(numbers + random.randn()).sum(axis=1) * (1 + random.rand())
        else:
            items = [str(value).strip("b'").split() for value in values]
            effects = {item: random.randn() for item in sorted({item for row in items for item in row})}
            total += [sum(effects[item] for item in row) for row in items]
    return np.asarray((total - total.mean()) / total.std())


def classes(scores: Array, count: int) -> Array:
    return np.digitize(scores, np.quantile(scores, np.arange(1, count) / count))


def split_words(texts: Any) -> Any:
    """Return sets. An empty text gives an empty set, and two spaces together an item that is missing."""
    words = tf.strings.split(texts, " ")
    return tf.ragged.boolean_mask(words, tf.ones_like(words, tf.bool) & (texts != "")[:, None])


def export(module: Any, serve: Callable[..., Any], inputs: dict[str, Array], about: str, folder: Path) -> None:
    """Save a function of a dictionary as the default signature, and record the results of the saved model."""
    tensors = {key: tf.constant(array) for key, array in inputs.items()}
    specs = {key: tf.TensorSpec((None, *tensor.shape[1:]), tensor.dtype, key) for key, tensor in tensors.items()}
    signature = tf.function(lambda **features: serve(features)).get_concrete_function(**specs)
    tf.saved_model.save(module, str(folder / "model"), signatures=signature)
    record(inputs, about, folder)


def record(inputs: dict[str, Array], about: str, folder: Path) -> None:
    loaded = tf.saved_model.load(str(folder / "model"))
    signature = loaded.signatures["serving_default"]
    specs = signature.structured_input_signature[1]
    inputs = {key: inputs[key] for key in specs}
    expected = results_of(signature, {key: tf.constant(inputs[key], spec.dtype) for key, spec in specs.items()})
    Case(about, [], inputs, expected).write(folder)
