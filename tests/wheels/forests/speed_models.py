"""Usage: speed_models.py FOLDER. Export the forests that `make bench-forests` times, with rows to predict."""

import sys
from pathlib import Path

import numpy as np
import ydf

from tests.wheels.forests.data import Random, record


def main(root: Path) -> None:
    random, count = Random(1), 21000
    rows = {f"number{i}": random.randn(count).astype(np.float32) for i in range(20)}
    score = sum(np.sin(values * random.uniform(1, 4)) * random.randn() for values in rows.values())
    for kinds in (4, 8, 20, 200):
        categories = random.randint(kinds, size=count)
        rows[f"category{kinds}"] = categories.astype(bytes)
        score += random.randn(kinds)[categories] / 2
    score += rows["number0"] * rows["number1"] + random.randn(count)
    training = {key: values[1000:] for key, values in (rows | {"y": score > np.median(score)}).items()}
    whole = {"early_stopping": "NONE", "validation_ratio": 0.0}
    ydf.verbose(0)
    for name, learner in {
        "tiny": ydf.CartLearner(label="y", max_depth=2),
        "boosted": ydf.GradientBoostedTreesLearner(label="y", num_trees=300, max_depth=6, **whole),
        "random": ydf.RandomForestLearner(label="y", num_trees=300, max_depth=16, compute_oob_performances=False),
    }.items():
        learner.train(training).to_tensorflow_saved_model(str(root / name / "model"))
        record({key: values[:1000] for key, values in rows.items()}, name, root / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
