"""Write the warm-up files beside this one, with TensorFlow Serving's own messages. They are for the model `effects`.

Usage: python tests/examples/testdata/generate_requests.py, with tensorflow and tensorflow-serving-api installed
"""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog


def spec(signature: str) -> dict[str, Any]:
    return {"name": "effects", "version": {"value": 3}, "signature_name": signature}


def predict(signature: str, x: Any, **more: Any) -> Any:
    return PredictionLog(predict_log={"request": {"model_spec": spec(signature), "inputs": {"x": x}, **more}})


def example(**features: float) -> dict[str, Any]:
    return {"features": {"feature": {key: {"float_list": {"value": [value]}} for key, value in features.items()}}}


def write(name: str, *logs: Any) -> None:
    with tf.io.TFRecordWriter(str(Path(__file__).parent / name)) as writer:
        for log in logs:
            writer.write(log.SerializeToString(deterministic=True))


def main() -> None:
    counting = spec("add_examples")
    with_context = {"context": example(gain=2, age=100), "examples": [example(age=3), example(age=5)]}
    packed = {"dtype": "DT_STRING", "tensor_shape": {"dim": [{"size": 1}]}}
    serialized = tf.train.Example(**example(age=32)).SerializeToString()
    packed["tensor_content"] = bytes([len(serialized)]) + serialized
    tasks = [
        {"model_spec": counting, "method_name": "tensorflow/serving/" + method} for method in ("classify", "regress")
    ]
    write(
        "requests",
        predict("", tf.make_tensor_proto([0.25, 0.75])),  # as bytes
        predict(
            "serving_default", tf.make_tensor_proto(0.5, shape=[4]), output_filter=["twice"]
        ),  # one value, repeated
        predict("add_ints", tf.make_tensor_proto([4], tf.int64)),
        PredictionLog(
            classify_log={
                "request": {"model_spec": counting, "input": {"example_list": {"examples": [example(age=8)]}}}
            }
        ),
        PredictionLog(
            regress_log={"request": {"model_spec": counting, "input": {"example_list_with_context": with_context}}}
        ),
        PredictionLog(predict_log={"request": {"model_spec": counting, "inputs": {"inputs": packed}}}),
        PredictionLog(
            multi_inference_log={
                "request": {"tasks": tasks, "input": {"example_list": {"examples": [example(age=96)]}}}
            }
        ),
    )
    write("endless_requests", predict("forever", tf.make_tensor_proto(1.0)), predict("", tf.make_tensor_proto([1.0])))


if __name__ == "__main__":
    main()
