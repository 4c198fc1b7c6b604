"""Write the models beside this file. The oldest supported TensorFlow saves them, so that every runtime loads them.

Usage: "$(scripts/python.sh 2.8)" tests/examples/testdata/generate.py
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

HERE = Path(__file__).parent
v1 = tf.compat.v1
Fixed, Steps = tf.io.FixedLenFeature, tf.io.FixedLenSequenceFeature

SMALL = {"age": Fixed([], tf.float32), "city": Fixed([], tf.string, "nowhere"), "tags": tf.io.VarLenFeature(tf.int64)}
EVERY_KIND = {
    **SMALL,
    "grid": Fixed([2, 3], tf.int64, [[1, 2, 3], [4, 5, 6]]),
    "pairs": Steps([2], tf.float32, allow_missing=True),
    "words": tf.io.RaggedFeature(tf.string),
}
SEQUENCES = {
    "clicks": Steps([2], tf.int64),
    "prices": Steps([], tf.float32, allow_missing=True),
    "queries": tf.io.VarLenFeature(tf.string),
}


def flat(parsed: dict[str, Any]) -> dict[str, Any]:
    return {key: value if isinstance(value, tf.Tensor) else value.values for key, value in parsed.items()}


def traced(function: Any, shape: list[int | None] | None) -> Any:
    return tf.function(lambda examples: function(examples)).get_concrete_function(
        tf.TensorSpec(shape, tf.string, "examples")
    )


def functions() -> None:
    """Each signature uses a different one of TensorFlow 2's ways to parse Examples."""
    module = tf.Module()
    module.default = tf.constant("nowhere")

    @tf.function
    def squeeze(x: Any) -> tuple[Any, Any]:
        return tf.constant(["other"]), tf.squeeze(x, 1)

    @tf.function
    def parse(x: Any, spec: dict[str, Any] = SMALL) -> dict[str, Any]:
        return flat(tf.io.parse_example(x, spec))

    def nested(x: Any) -> dict[str, Any]:
        other, rows = squeeze(x)
        return {**parse(rows), "other": tf.io.parse_example(other[:0], {"other": Fixed([], tf.int64)})["other"]}

    def several(x: Any) -> dict[str, Any]:
        tf.io.parse_example(x, {"unused": Fixed([], tf.int64)})
        first = tf.io.parse_example(x, {"age": SMALL["age"], "city": tf.io.VarLenFeature(tf.string)})
        second = tf.io.parse_example(x, {"city": Fixed([], tf.string, module.default), "tags": SMALL["tags"]})
        return flat({**first, **second, "cities": first["city"]})

    def branches(x: Any) -> Any:
        def branch(**own: Any) -> Any:
            return lambda: tf.io.parse_example(x, {"age": SMALL["age"], **own})["age"]

        return {
            "age": tf.cond(
                tf.size(x) > 1,
                branch(item=Fixed([], tf.int64), rank=Fixed([], tf.int64, 0)),
                branch(rank=Fixed([2], tf.float32, [0, 0])),
            )
        }

    def sequence(x: Any) -> dict[str, Any]:
        context, lists, _ = tf.io.parse_sequence_example(x, SMALL, SEQUENCES)
        return flat({**context, **lists})

    strings = tf.keras.Input([], dtype=tf.string)
    module.keras = tf.keras.Model(
        strings, tf.keras.layers.Lambda(lambda x: tf.io.parse_example(x, SMALL)["age"])(strings)
    )
    signatures = {
        "serving_default": traced(lambda x: flat(tf.io.parse_example(x, EVERY_KIND)), [None]),
        "single": traced(lambda x: flat(tf.io.parse_single_example(x, SMALL)), []),
        "any_shape": traced(lambda x: flat(tf.io.parse_single_example(x, SMALL)), None),
        "nested": traced(nested, [None, 1]),
        "several": traced(several, [None]),
        "mapped": traced(
            lambda x: {"age": tf.map_fn(lambda one: tf.io.parse_single_example(one, SMALL)["age"], x, tf.float32)},
            [None],
        ),
        "keras": traced(lambda x: {"age": module.keras(x)}, [None]),
        "branches": traced(branches, [None]),
        "sequence": traced(sequence, [None]),
        "plain": traced(lambda x: {"length": tf.strings.length(x)}, [None]),
    }
    tf.saved_model.save(module, str(HERE / "functions"), signatures)


def old_ops() -> None:
    """Each signature has an op that only TensorFlow 1 wrote. They all share one input."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.string, name="tf_example")
        one = tf.reshape(x, [])
        raw, keys = tf.raw_ops, {"sparse_keys": ["tags"], "dense_keys": ["age", "city"]}
        defaults = [tf.constant([], tf.float32), tf.constant("nowhere")]
        plain = {**keys, "dense_defaults": defaults, "sparse_types": [tf.int64], "dense_shapes": [[], []]}
        sequence = {
            **{"context_" + name: value for name, value in plain.items()},
            "feature_list_sparse_keys": ["queries"],
            "feature_list_sparse_types": [tf.string],
            "feature_list_dense_keys": ["clicks", "prices"],
            "feature_list_dense_types": [tf.int64, tf.float32],
            "feature_list_dense_shapes": [[2], []],
            "feature_list_dense_missing_assumed_empty": ["prices"],
        }
        counts = {"Ncontext_sparse": 1, "Ncontext_dense": 2, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 2}
        ages = {
            "batch": raw.ParseExample(serialized=x, names=[], **plain).dense_values,
            "single": raw.ParseSingleExample(serialized=one, num_sparse=1, **plain).dense_values,
            "sequence": raw.ParseSequenceExample(
                serialized=x, debug_name=[], **sequence, **counts
            ).context_dense_values,
            "single_sequence": raw.ParseSingleSequenceExample(
                serialized=one, debug_name="", **sequence
            ).context_dense_values,
        }
        builder = v1.saved_model.Builder(str(HERE / "old_ops"))
        signatures = {
            key: v1.saved_model.predict_signature_def({"examples": x}, {"age": age[0]}) for key, age in ages.items()
        }
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()


def estimator() -> None:
    """Classify, regress and predict, as an Estimator exports them."""

    def model(features: dict[str, Any], mode: str) -> Any:
        value = features["age"] * v1.get_variable("gain", initializer=2.0)
        if mode == "train":
            return tf.estimator.EstimatorSpec(
                mode, loss=tf.reduce_sum(value), train_op=v1.train.get_global_step().assign_add(1)
            )
        outputs = {
            "serving_default": tf.estimator.export.ClassificationOutput(tf.stack([value, -value], 1)),
            "regression": tf.estimator.export.RegressionOutput(value),
            "predict": tf.estimator.export.PredictOutput({"value": value}),
        }
        return tf.estimator.EstimatorSpec(mode, value, export_outputs=outputs)

    with tempfile.TemporaryDirectory() as scratch:
        trained = tf.estimator.Estimator(model, scratch).train(lambda: {"age": tf.ones([1])}, steps=1)
        export = trained.export_saved_model(scratch, tf.estimator.export.build_parsing_serving_input_receiver_fn(SMALL))
        shutil.move(export.decode(), HERE / "estimator")


def effects() -> None:
    """Signatures for warming up. Those that keep a count show whether they were run."""
    module = tf.Module()
    module.total = tf.Variable(0.0)

    def add(x: Any) -> dict[str, Any]:
        total = module.total.assign_add(tf.reduce_sum(tf.cast(x, tf.float32)))
        return {"total": total, "twice": 2 * total}

    def forever(x: Any) -> dict[str, Any]:
        return {"y": tf.while_loop(lambda y: y >= 0, lambda y: [tf.abs(y)], [x])[0]}

    def of(function: Any, dtype: Any, shape: list[int | None], **options: bool) -> Any:
        return tf.function(function, **options).get_concrete_function(tf.TensorSpec(shape, dtype, "x"))

    def count(inputs: Any) -> dict[str, Any]:
        parsed = tf.io.parse_example(inputs, {"age": SMALL["age"], "gain": Fixed([], tf.float32, 1)})
        return {"outputs": add(parsed["age"] * parsed["gain"])["total"]}

    signatures = {
        "serving_default": of(add, tf.float32, [None]),
        "add_ints": of(add, tf.int64, [None]),
        "add_examples": tf.function(count).get_concrete_function(tf.TensorSpec([None], tf.string, "inputs")),
        "total": tf.function(lambda: {"total": module.total.read_value()}).get_concrete_function(),
        "bump": tf.function(lambda: add(1.0)).get_concrete_function(),
        "random": of(lambda x: {"y": x + tf.random.uniform([], seed=1)}, tf.float32, []),
        "pure": of(lambda x: {"y": tf.math.lgamma(x)}, tf.float32, [None, None]),
        "read": of(lambda x: {"y": tf.io.read_file(x)}, tf.string, []),
        "list": of(lambda x: {"y": tf.io.matching_files(x)}, tf.string, []),
        "forever": of(forever, tf.float32, []),
        "forever_compiled": of(forever, tf.float32, [], jit_compile=True),
    }
    tf.saved_model.save(module, str(HERE / "effects"), signatures)


if __name__ == "__main__":
    for write in functions, old_ops, estimator, effects:
        shutil.rmtree(HERE / write.__name__, ignore_errors=True)
        write()
