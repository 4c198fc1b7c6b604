"""Call `opbridge serve` with TensorFlow Serving's own client, and require what Python gets from the same models.

Usage: serving_client.py export DIR | serving_client.py check DIR GRPC_ADDRESS REST_ADDRESS
"""

import json
import sys
import urllib.request
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  It registers the tokenizer's ops.
from google.protobuf import json_format, text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

ROWS: list[dict[str, Any]] = [{"age": 31.5, "city": "Oslo", "tags": [4, 7]}, {"age": -2.0}, {"age": 0.0, "tags": [1]}]
TEXTS = ["Hello, wörld!", "", "zebra \trunning 😀"]


def export(folder: Path) -> None:
    """Write a classifier and a regressor on Examples."""
    module = tf.Module()
    module.weights = tf.Variable([[0.1, -0.2, 0.3], [1.0, 0.5, -1.0], [0.3, 0.2, 0.1]])
    features = {
        "age": tf.io.FixedLenFeature([], tf.float32),
        "city": tf.io.FixedLenFeature([], tf.string, "nowhere"),
        "tags": tf.io.RaggedFeature(tf.int64),
    }

    def logits(inputs: Any) -> Any:
        parsed = tf.io.parse_example(inputs, features)
        counts = [tf.strings.length(parsed["city"]), tf.reduce_sum(parsed["tags"], 1)]
        return tf.stack([parsed["age"], *(tf.cast(count, tf.float32) for count in counts)], 1) @ module.weights

    def classify(inputs: Any) -> dict[str, Any]:
        classes = tf.tile([["cat", "dog", "émeu"]], [tf.size(inputs), 1])
        return {"classes": classes, "scores": tf.nn.softmax(logits(inputs))}

    def regress(inputs: Any) -> dict[str, Any]:
        return {"outputs": logits(inputs)[:, :1]}

    def traced(function: Any) -> Any:
        return tf.function(function).get_concrete_function(tf.TensorSpec([None], tf.string, "inputs"))

    both = {"serving_default": traced(classify), "value": traced(regress)}
    tf.saved_model.save(module, str(folder / "classifier/00000123"), both)
    tf.saved_model.save(module, str(folder / "regressor/1"), traced(regress))


def example_of(row: dict[str, Any]) -> Any:
    example = tf.train.Example()
    feature = example.features.feature
    for key, value in row.items():
        if key == "age":
            feature[key].float_list.value.append(value)
        elif key == "city":
            feature[key].bytes_list.value.append(value.encode())
        else:
            feature[key].int64_list.value.extend(value)
    return example


def require_close(got: Any, want: Any) -> None:
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


class Client:
    def __init__(self, folder: Path, grpc_address: str, rest_address: str) -> None:
        channel = grpc.insecure_channel(grpc_address, [("grpc.enable_http_proxy", 0)])
        self.prediction = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        self.models = model_service_pb2_grpc.ModelServiceStub(channel)
        self.folder, self.url = folder, f"http://{rest_address}/v1/models/"

    def rest(self, path: str, body: Any = None) -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url + path, None if body is None else json.dumps(body).encode()) as reply:
            return json.load(reply)

    def in_python(self, model: str, signature: str = "serving_default", **inputs: Any) -> dict[str, Any]:
        loaded = tf.saved_model.load(str(self.folder / model))
        outputs = loaded.signatures[signature](**{key: tf.constant(value) for key, value in inputs.items()})
        return {key: value.numpy() for key, value in outputs.items()}

    def predict(self, request: Any, inputs: dict[str, Any], **options: Any) -> dict[str, Any]:
        for key, value in inputs.items():
            request.inputs[key].CopyFrom(tf.make_tensor_proto(value))
        response = self.prediction.Predict(request, 60, **options)
        return {key: tf.make_ndarray(value) for key, value in response.outputs.items()}

    def check_addons(self) -> None:
        want = np.load(self.folder / "addons.npz")
        inputs = {"day": want["day"], "x": want["x"]}
        for compression in grpc.Compression:
            request = predict_pb2.PredictRequest(model_spec={"name": "addons"})
            got = self.predict(request, inputs, compression=compression)
            np.testing.assert_array_equal(got["seconds"], want["seconds"], strict=True)
            np.testing.assert_array_equal(got["y"], want["y"], strict=True)
        request = predict_pb2.PredictRequest(model_spec={"name": "addons"}, output_filter=["seconds"])
        assert self.predict(request, inputs).keys() == {"seconds"}
        got = self.predict(predict_pb2.PredictRequest(model_spec={"name": "mish"}), {"x": want["x"][:1]})
        require_close(got["y"], want["mish"])

        rows = [{"day": day.decode(), "x": x.tolist()} for day, x in zip(want["day"], want["x"], strict=True)]
        predictions = self.rest("addons:predict", {"instances": rows})["predictions"]
        assert [row["seconds"] for row in predictions] == want["seconds"].tolist()
        np.testing.assert_array_equal(np.array([row["y"] for row in predictions], np.float32), want["y"])
        require_close(self.rest("mish:predict", {"inputs": want["x"][:1].tolist()})["outputs"], want["mish"])

    def check_tokenizer(self) -> None:
        want = self.in_python("tokenizer/1", texts=TEXTS)["ids"]
        got = self.predict(predict_pb2.PredictRequest(model_spec={"name": "tokenizer"}), {"texts": TEXTS})
        np.testing.assert_array_equal(got["ids"], want, strict=True)
        assert self.rest("tokenizer:predict", {"instances": TEXTS}) == {"predictions": want.tolist()}

    def check_every_type(self) -> None:
        """Send one value and then several, which make_tensor_proto encodes as a list and as raw content."""
        names = self.rest("calls/metadata")["metadata"]["signature_def"]["signature_def"]["echo"]["inputs"]
        assert len(names) == 16
        for values in ([3], [[0, 1], [2, 100]]):
            inputs = {
                name: np.array(values).astype("S" if name == "string" else tf.as_dtype(name).as_numpy_dtype)
                for name in names
            }
            request = predict_pb2.PredictRequest(model_spec={"name": "calls", "signature_name": "echo"})
            got = self.predict(request, inputs)
            for name, want in inputs.items():
                np.testing.assert_array_equal(got[name], want, strict=name != "string")

    def check_examples(self) -> None:
        examples = [example_of(row) for row in ROWS]
        serialized = [example.SerializeToString() for example in examples]
        classified = self.in_python("classifier/00000123", inputs=serialized)
        regressed = self.in_python("regressor/1", inputs=serialized)["outputs"][:, 0]
        listed = {"example_list": {"examples": examples}}

        def check_classes(rows: list[list[tuple[str, float]]]) -> None:
            assert [[label.encode() for label, _ in row] for row in rows] == classified["classes"].tolist()
            require_close([[score for _, score in row] for row in rows], classified["scores"])

        def check_result(result: Any) -> None:
            check_classes([[(one.label, one.score) for one in row.classes] for row in result.classifications])

        spec = {"name": "classifier", "version_label": "stable"}
        response = self.prediction.Classify(classification_pb2.ClassificationRequest(model_spec=spec, input=listed))
        check_result(response.result)
        assert (response.model_spec.version.value, response.model_spec.signature_name) == (123, "serving_default")
        check_classes(self.rest("classifier/versions/123:classify", {"examples": ROWS})["results"])

        request = regression_pb2.RegressionRequest(model_spec={"name": "regressor"}, input=listed)
        require_close([one.value for one in self.prediction.Regress(request).result.regressions], regressed)
        require_close(self.rest("regressor:regress", {"examples": ROWS})["results"], regressed)
        split = {"context": example_of({"age": 31.5}), "examples": [example_of({"city": "Oslo", "tags": [4, 7]})]}
        request.input.example_list_with_context.CopyFrom(type(request.input.example_list_with_context)(**split))
        require_close([one.value for one in self.prediction.Regress(request).result.regressions], regressed[:1])

        tasks = [
            {"model_spec": spec, "method_name": "tensorflow/serving/classify"},
            {"model_spec": {**spec, "signature_name": "value"}, "method_name": "tensorflow/serving/regress"},
        ]
        results = self.prediction.MultiInference(inference_pb2.MultiInferenceRequest(tasks=tasks, input=listed)).results
        check_result(results[0].classification_result)
        require_close([one.value for one in results[1].regression_result.regressions], regressed)

    def check_metadata(self) -> None:
        file = saved_model_pb2.SavedModel.FromString((self.folder / "classifier/00000123/saved_model.pb").read_bytes())
        want = {key: value for key, value in file.meta_graphs[0].signature_def.items() if not key.startswith("__")}
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec={"name": "classifier"}, metadata_field=["signature_def"]
        )
        response = self.prediction.GetModelMetadata(request)
        signatures = get_model_metadata_pb2.SignatureDefMap()
        assert response.metadata["signature_def"].Unpack(signatures)
        assert dict(signatures.signature_def) == want
        assert response.model_spec.version.value == 123
        printed = json_format.MessageToDict(signatures, True, preserving_proto_field_name=True)
        assert self.rest("classifier/metadata")["metadata"]["signature_def"] == printed

    def status(self, name: str) -> list[tuple[int, int, int]]:
        response = self.models.GetModelStatus(get_model_status_pb2.GetModelStatusRequest(model_spec={"name": name}))
        assert self.rest(name) == json_format.MessageToDict(response, True)
        return [(one.version, one.state, one.status.error_code) for one in response.model_version_status]

    def check_status_and_reload(self) -> None:
        states = get_model_status_pb2.ModelVersionStatus
        broken = (124, states.END, grpc.StatusCode.DATA_LOSS.value[0])
        assert self.status("classifier") == [broken, (123, states.AVAILABLE, 0)]

        request = model_management_pb2.ReloadConfigRequest()
        config = """model_config_list { config { name: "again" model_platform: "tensorflow"
            model_version_policy { specific { versions: 123 } } version_labels { key: "new" value: 123 } } }"""
        text_format.Parse(config, request.config)
        request.config.model_config_list.config[0].base_path = str(self.folder / "classifier")
        assert self.models.HandleReloadConfigRequest(request).status.error_code == 0
        assert self.status("again") == [(123, states.AVAILABLE, 0)]
        assert self.rest("again/labels/new") == self.rest("again")
        try:
            self.status("classifier")
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.NOT_FOUND
        else:
            raise AssertionError("a model that has left the config is still there")


def main(step: str, folder: str, *addresses: str) -> None:
    if step == "export":
        export(Path(folder))
        return
    client = Client(Path(folder), *addresses)
    for name in ("addons", "tokenizer", "every_type", "examples", "metadata", "status_and_reload"):
        getattr(client, "check_" + name)()
        print(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
