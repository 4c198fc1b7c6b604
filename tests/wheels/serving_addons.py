"""Write a model for tests of `opbridge serve`, and what Python gets from it.

Usage: serving_addons.py DIR
It runs on TensorFlow 2.15, so that the results are the real Addons'. A CPU build loads only its ops for text.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa


def main(folder: Path) -> None:
    module = tf.Module()
    module.gain = tf.Variable(1.5)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "day"), tf.TensorSpec([None, 3], tf.float32, "x")])
    def serve(day: tf.Tensor, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"seconds": tfa.text.parse_time(day, "%Y-%m-%d", "SECOND"), "y": module.gain * x}

    tf.saved_model.save(module, str(folder / "addons/1"), serve)
    day, x = np.array([b"1969-07-20", b"2038-01-20"]), np.array([[-2, 0, 1], [np.nan, np.inf, 0.1]], np.float32)
    np.savez(folder / "addons.npz", day=day, x=x, mish=tfa.activations.mish(x[:1]), **serve(day, x))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
