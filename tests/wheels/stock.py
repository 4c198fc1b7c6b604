"""Check converted models in stock Python, which has no op library.

Usage: stock.py (load|resaved|xla|tflite CASE MODEL)...
CASE is a folder with case.json, inputs/ and expected/.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

Arrays = dict[str, Any]


def call(model: str, signature: str, inputs: Arrays, *, xla: bool = False) -> Arrays:
    loaded = tf.saved_model.load(model)
    function = loaded.signatures[signature]
    tensors = {key: tf.constant(value) for key, value in inputs.items()}
    if xla:
        function = tf.function(function, jit_compile=True)
    return dict(function(**tensors))


def call_compiled(model: str, signature: str, inputs: Arrays) -> Arrays:
    return call(model, signature, inputs, xla=True)


def call_resaved(model: str, signature: str, inputs: Arrays) -> Arrays:
    loaded = tf.saved_model.load(model)
    with tempfile.TemporaryDirectory() as again:
        tf.saved_model.save(loaded, again, signatures=loaded.signatures)
        return call(again, signature, inputs)


def call_lite(model: str, signature: str, inputs: Arrays) -> Arrays:
    converter = tf.lite.TFLiteConverter.from_saved_model(model, signature_keys=[signature])
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    return dict(interpreter.get_signature_runner(signature)(**inputs))


WAYS: dict[str, Callable[[str, str, Arrays], Arrays]] = {
    "load": call,
    "resaved": call_resaved,
    "xla": call_compiled,
    "tflite": call_lite,
}


def check(way: str, case: Path, model: str) -> None:
    spec = json.loads((case / "case.json").read_text())
    inputs = {file.stem: np.load(file) for file in case.glob("inputs/*.npy")}
    outputs = WAYS[way](model, spec["signature"], inputs)
    for file in case.glob("expected/*.npy"):
        got, want = np.asarray(outputs[file.stem]), np.load(file)
        np.testing.assert_allclose(got, want, spec["rtol"], spec["atol"], strict=True)
        print(way, case.name, file.stem)


if __name__ == "__main__":
    for i in range(1, len(sys.argv), 3):
        check(sys.argv[i], Path(sys.argv[i + 1]), sys.argv[i + 2])
