"""Usage: run_fixtures.py LIBRARY FIXTURE... Checks models under Python's own loader."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

library, *fixtures = sys.argv[1:]
try:
    tf.saved_model.load(f"{fixtures[0]}/model")
except (RuntimeError, FileNotFoundError) as error:
    print("without the library:", error)

tf.load_op_library(library)
for fixture in map(Path, fixtures):
    model = tf.saved_model.load(str(fixture / "model"))
    inputs = {file.stem: tf.constant(np.load(file)) for file in fixture.glob("inputs/*.npy")}
    for name, output in model.signatures["serving_default"](**inputs).items():
        np.testing.assert_allclose(output, np.load(fixture / "expected" / f"{name}.npy"), rtol=1e-5, atol=1e-5)
        print(f"{fixture.name}: {name} is right on {tf.__version__}")
