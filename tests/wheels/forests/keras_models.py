"""Usage: keras_models.py FOLDER FIRST_SEED COUNT. The same as ydf_models.py, for any release of decision forests."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_decision_forests as tfdf

from tests.wheels.forests.data import Random, classes, export, pick, request_rows, score, split_words, training_rows

keras, Task = tfdf.keras, tfdf.keras.Task
BOOSTED, RANDOM, CART = keras.GradientBoostedTreesModel, keras.RandomForestModel, keras.CartModel
IS_RECENT = not tfdf.__version__.startswith("0.")
# A learner, a task, the number of classes, and options. The seeds take them in turn.
KINDS: list[tuple[Any, int, int, dict[str, Any]]] = [
    (BOOSTED, Task.CLASSIFICATION, 2, {}),
    (RANDOM, Task.CLASSIFICATION, 3, {"winner_take_all": False}),
    (BOOSTED, Task.RANKING, 4, {"ranking_group": "group"}),
    (RANDOM, Task.REGRESSION, 0, {}),
    (CART, Task.CLASSIFICATION, 2, {}),
    (BOOSTED, Task.CLASSIFICATION, 3, {}),
]
if IS_RECENT:
    KINDS += [
        (RANDOM, Task.CATEGORICAL_UPLIFT, 2, {"uplift_treatment": "treated"}),
        (BOOSTED, Task.REGRESSION, 0, {"multitask": [keras.MultiTaskItem(key, Task.REGRESSION) for key in "yz"]}),
    ]


def random_options(random: Random, learner: Any, is_uplift: bool) -> dict[str, Any]:
    options = {"max_depth": pick(random, 3, 6, 12), "min_examples": 2, "verbose": 0}
    if learner is not CART:
        options["num_trees"] = pick(random, 3, 12)
    if learner is BOOSTED:
        options |= {"validation_ratio": 0.0, "early_stopping": "NONE"}
    if not is_uplift:
        options |= pick(
            random,
            {},
            {"split_axis": "SPARSE_OBLIQUE"},
            {"missing_value_policy": "LOCAL_IMPUTATION"},
            {"allow_na_conditions": True},
        )
    if IS_RECENT and not is_uplift:
        options["discretize_numerical_features"] = random.rand() < 0.3
    return options


def preprocess(features: dict[str, Any]) -> dict[str, Any]:
    """Stand for the layers that users put in front of a forest."""
    features = {key: tf.reshape(value, [-1]) if key in ("words", "a") else value for key, value in features.items()}
    if "words" in features:
        features["words"] = split_words(features["words"])
    return features | {"a": features["a"] * 2 + 1}


def write(seed: int, folder: Path) -> None:
    random = Random(seed)
    learner, task, count, options = KINDS[seed % len(KINDS)]
    is_uplift = "uplift_treatment" in options
    options = options | random_options(random, learner, is_uplift)
    rows, request = training_rows(random, 600), request_rows(random, pick(random, 150, 5))
    scores = score(random, rows)
    labels: Any = classes(scores, count) if count else scores.astype(np.float32)
    if "multitask" in options:
        labels = {"y": labels, "z": -labels * labels}
    if is_uplift:
        del rows["words"], request["words"]
        rows["treated"], request["treated"] = random.randint(0, 2, 600), request["integer"]
    if task == Task.RANKING:
        rows["group"], request["group"] = (np.arange(600) // 10).astype(bytes), request["few"]
    integer = keras.FeatureUsage("integer", keras.FeatureSemantic.CATEGORICAL)
    model = learner(task=task, features=[integer], preprocessing=preprocess, **options)
    model.fit(tf.data.Dataset.from_tensor_slices((rows, labels)).batch(100), verbose=0)
    has_leaves = IS_RECENT and "multitask" not in options
    if has_leaves:
        model.predict_get_leaves(tf.data.Dataset.from_tensor_slices(request).batch(100))

    def serve(features: dict[str, Any]) -> dict[str, Any]:
        predictions = model(features)
        outputs = predictions if isinstance(predictions, dict) else {"predictions": predictions}
        return dict(outputs, leaves=model.call_get_leaves(features)) if has_leaves else dict(outputs)

    export(model, serve, request, f"{learner.__name__} of {tfdf.__version__} for task {task} with {options}", folder)


if __name__ == "__main__":
    for number in range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3])):
        write(number, Path(sys.argv[1]) / str(number))
