"""Usage: ydf_models.py FOLDER FIRST_SEED COUNT. Train forests with ydf, on random data and with random options."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import ydf
from ydf_tf import api

from tests.fixtures.case import Array
from tests.wheels.forests.data import NUMBERS, Random, classes, export, pick, request_rows, score, split_words
from tests.wheels.forests.data import training_rows as rows_of_every_kind

BOOSTED, RANDOM, CART = ydf.GradientBoostedTreesLearner, ydf.RandomForestLearner, ydf.CartLearner
# A learner, a task, the number of classes, and options. The seeds take them in turn.
KINDS: list[tuple[Any, str, int, dict[str, Any]]] = [
    (BOOSTED, "CLASSIFICATION", 2, {}),
    (BOOSTED, "CLASSIFICATION", 2, {"loss": "BINARY_FOCAL_LOSS"}),
    (BOOSTED, "CLASSIFICATION", 2, {"loss": "MULTINOMIAL_LOG_LIKELIHOOD"}),
    (BOOSTED, "CLASSIFICATION", 4, {}),
    (BOOSTED, "CLASSIFICATION", 3, {"multinomial_initial_class_priors": True}),
    (BOOSTED, "CLASSIFICATION", 3, {"apply_link_function": False}),
    (BOOSTED, "REGRESSION", 0, {}),
    (BOOSTED, "REGRESSION", 0, {"loss": "POISSON"}),
    (BOOSTED, "REGRESSION", 0, {"loss": "MEAN_AVERAGE_ERROR", "forest_extraction": "DART"}),
    (BOOSTED, "RANKING", 4, {}),
    (BOOSTED, "RANKING", 4, {"loss": "XE_NDCG_MART"}),
    (BOOSTED, "RANKING", 4, {"loss": "SQUARED_ERROR"}),
    (RANDOM, "CLASSIFICATION", 2, {"winner_take_all": True}),
    (RANDOM, "CLASSIFICATION", 2, {"winner_take_all": False}),
    (RANDOM, "CLASSIFICATION", 5, {"winner_take_all": True}),
    (RANDOM, "CLASSIFICATION", 3, {"winner_take_all": False}),
    (RANDOM, "REGRESSION", 0, {}),
    (RANDOM, "CATEGORICAL_UPLIFT", 2, {}),
    (RANDOM, "NUMERICAL_UPLIFT", 0, {}),
    (CART, "CLASSIFICATION", 3, {}),
    (CART, "REGRESSION", 0, {}),
    (BOOSTED, "CLASSIFICATION", 2, {"apply_link_function": False}),
    (BOOSTED, "REGRESSION", 0, {"loss": "POISSON", "apply_link_function": False}),
]


def random_options(random: Random, learner: Any, task: str) -> dict[str, Any]:
    options = {
        "max_depth": pick(random, 1, 2, 4, 6, 6, 12, 12),
        "min_examples": 2,
        "missing_value_policy": pick(random, "GLOBAL_IMPUTATION", "GLOBAL_IMPUTATION", "LOCAL_IMPUTATION"),
        "allow_na_conditions": "UPLIFT" not in task and random.rand() < 0.3,
        "pure_serving_model": random.rand() < 0.3,
    }
    if learner is not CART:
        options["num_trees"] = pick(random, 1, 7, 20)
    if learner is BOOSTED:
        options |= {"validation_ratio": 0.0, "early_stopping": "NONE"}
    if "UPLIFT" not in task and random.rand() < 0.3:
        options["split_axis"] = "SPARSE_OBLIQUE"
        options["sparse_oblique_weights"] = pick(random, "BINARY", "CONTINUOUS")
    return options


def random_features(random: Random, task: str) -> dict[str, Any]:
    kinds = ydf.Semantic
    features = {key: pick(random, kinds.NUMERICAL, kinds.NUMERICAL, kinds.DISCRETIZED_NUMERICAL) for key in NUMBERS}
    features |= {"vector": kinds.NUMERICAL, "few": kinds.CATEGORICAL, "many": kinds.CATEGORICAL}
    features |= {"flag": kinds.BOOLEAN, "words": kinds.CATEGORICAL_SET}
    if "UPLIFT" in task:
        features = {key: kind for key, kind in features.items() if kind in (kinds.NUMERICAL, kinds.CATEGORICAL)}
    keys = random.permutation(list(features))[: pick(random, 1, 3, 9, 9, 9)]
    return {str(key): features[key] for key in keys}


def train(random: Random, seed: int) -> tuple[Any, list[str], str]:
    learner, task, count, options = KINDS[seed % len(KINDS)]
    options, features = options | random_options(random, learner, task), random_features(random, task)
    if task == "CLASSIFICATION" and not options.get("apply_link_function", True):
        # These would choose the vendor's slow engine, which divides logits by their sum, or writes past its output.
        options |= {"missing_value_policy": "GLOBAL_IMPUTATION", "allow_na_conditions": False}
    rows = rows_of_every_kind(random, 600)
    scores = score(random, rows)
    data: dict[str, Any] = rows | {"y": classes(scores, count) if count else np.exp(scores)}
    data["words"] = np.array([text.decode().split() for text in rows["words"]], object)
    data["flag"] = rows["flag"] == 1
    if task == "CLASSIFICATION":
        data["y"] = np.array([f"class {'é' * 6 * label}" for label in data["y"]])
    if task == "RANKING":
        data["group"], options["ranking_group"] = np.arange(600) // 10, "group"
    if "UPLIFT" in task:
        data["treated"], options["uplift_treatment"] = random.randint(0, 2, 600), "treated"
    columns = [ydf.Feature(key, kind) for key, kind in features.items()]
    model = learner(label="y", task=ydf.Task[task], features=columns, min_vocab_frequency=1, **options).train(data)
    return model, list(features), f"{learner.__name__} for {task} with {options} on {features}"


def save(model: Any, inputs: dict[str, Array], compressed: bool, about: str, folder: Path) -> None:
    if compressed:
        model.set_node_format(ydf.NodeFormat.BLOB_SEQUENCE_GZIP)
    module, files = tf.Module(), str(folder / "trained")
    model.save(files, advanced_options=ydf.ModelIOOptions(file_prefix="forest_"))
    module.predicting, module.numbering = api.ModelV2(files, False), api.ModelV2(files, False, ["LEAVES"])

    def serve(features: dict[str, Any]) -> dict[str, Any]:
        if "words" in features:
            features["words"] = split_words(features["words"])
        if "vector" in features:
            features |= {
                f"vector.{i}_of_3": column for i, column in enumerate(tf.unstack(features.pop("vector"), axis=1))
            }
        predictions, labels = module.predicting.apply(features)
        return {"predictions": predictions, "labels": labels, "leaves": module.numbering.apply_get_leaves(features)}

    export(module, serve, inputs, about, folder)


def main(root: Path, first: int, count: int) -> None:
    ydf.verbose(0)
    for seed in range(first, first + count):
        random = Random(seed)
        model, features, about = train(random, seed)
        rows = request_rows(random, pick(random, 150, 150, 40, 5))
        save(model, {key: rows[key] for key in features}, random.rand() < 0.3, about, root / str(seed))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
