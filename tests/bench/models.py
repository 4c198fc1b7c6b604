"""Export the models that the benchmark times and tests/wheels checks. See scripts/bench-models.sh.

Usage: python -m tests.bench.models DIR

Each model gets a folder in DIR:
  model/          the SavedModel. For MiniLM, the script links the one from scripts/hugging-face.sh
  SHAPE/KEY.npy   the inputs of one call, such as 1x128/input_ids.npy
  SHAPE/work.json that call's multiply-adds, and the bytes of the weights that they read
"""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers
from tf_keras.src.saving.legacy.saved_model.save_impl import default_save_signature
from transformers import TFGPT2LMHeadModel, TFViTModel, ViTConfig

from tests.fixtures.case import Array

random = np.random.RandomState(1)


def write_call(folder: Path, shape: str, inputs: dict[str, Array], multiply_adds: int, weights: int) -> None:
    (folder / shape).mkdir(parents=True)
    for key, array in inputs.items():
        np.save(folder / shape / f"{key}.npy", array)
    (folder / shape / "work.json").write_text(json.dumps({"MultiplyAdds": multiply_adds, "WeightBytes": 4 * weights}))


def ids(limit: int, *shape: int) -> Array:
    return random.randint(1, limit, shape).astype(np.int32)


def images(count: int, size: int = 224) -> Array:
    """Return patches of colour under noise. Noise alone would look the same everywhere to the later layers."""
    patches = np.kron(random.uniform(-1, 1, (count, size // 32, size // 32, 3)), np.ones((1, 32, 32, 1)))
    return (patches + random.normal(0, 0.5, patches.shape)).astype(np.float32)


def imitate_training(model: Any, batch: Any) -> None:
    """Draw the gains and biases, and set each batch norm's statistics to those of a batch.

    With Keras's own values, a deep network's activations fade to nothing, and any answer would pass for right.
    """
    for layer in model.submodules:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    for weight in model.weights:
        kind = weight.name.rpartition("/")[2]
        if kind == "gamma:0":
            weight.assign(random.uniform(0.5, 1.5, weight.shape))
        elif kind == "beta:0":
            # Around zero, each layer would magnify the rounding of those before it, as a trained one does not.
            weight.assign(random.normal(1, 0.5, weight.shape))
        elif kind == "bias:0":
            weight.assign_add(random.normal(0, 0.1, weight.shape))
        elif kind == "embeddings:0":
            weight.assign(random.normal(0, 0.5, weight.shape))
    model(batch, training=True)


def save_keras(folder: Path, model: Any, batch: Any, calls: dict[str, dict[str, Array]]) -> None:
    imitate_training(model, batch)
    # Without the traces of each layer, which take long to make, Keras gives the model no signature of its own.
    model.save(folder / "model", signatures=default_save_signature(model), include_optimizer=False, save_traces=False)
    multiply_adds = weights = 0
    for layer in model.layers:
        size = sum(math.prod(weight.shape) for weight in layer.weights if "kernel" in weight.name)
        if size:
            places = layer.input_shape if isinstance(layer, layers.Bidirectional) else layer.output_shape
            multiply_adds, weights = multiply_adds + size * math.prod(places[1:-1]), weights + size
    for shape, inputs in calls.items():
        write_call(folder, shape, inputs, multiply_adds * len(next(iter(inputs.values()))), weights)


def save_application(folder: Path, build: Callable[..., Any], brightest: int = 1) -> None:
    model = build(weights=None, input_tensor=keras.Input([224, 224, 3], name="image"))
    save_keras(folder, model, brightest * images(2), {"1": {"image": brightest * images(1)}})


def resnet50(folder: Path) -> None:
    save_application(folder, keras.applications.ResNet50)


def mobilenet_v2(folder: Path) -> None:
    save_application(folder, keras.applications.MobileNetV2)


def efficientnet_b0(folder: Path) -> None:
    save_application(folder, keras.applications.EfficientNetB0, brightest=255)


def mobilenet_v3(folder: Path) -> None:
    save_application(folder, keras.applications.MobileNetV3Large, brightest=255)


def bilstm(folder: Path) -> None:
    words = keras.Input([128], dtype="int32", name="ids")
    state = layers.Bidirectional(layers.LSTM(128))(layers.Embedding(20000, 128)(words))
    model = keras.Model(words, layers.Dense(8, name="logits")(state))
    save_keras(folder, model, ids(20000, 1, 128), {"1x128": {"ids": ids(20000, 1, 128)}})


def ranker(folder: Path) -> None:
    """Export a deep and cross network, of the size that Criteo's click logs call for."""
    categories, numbers = keras.Input([26], dtype="int32", name="ids"), keras.Input([13], name="numbers")
    x = first = layers.Concatenate()([*(layers.Embedding(10000, 16)(categories[:, i]) for i in range(26)), numbers])
    for _ in range(2):
        x = first * layers.Dense(first.shape[-1])(x) + x
    for units in (512, 256, 128):
        x = layers.ReLU()(layers.BatchNormalization()(layers.Dense(units)(x)))
    model = keras.Model({"ids": categories, "numbers": numbers}, layers.Dense(1, "sigmoid", name="score")(x))

    def rows(count: int) -> dict[str, Array]:
        return {"ids": ids(10000, count, 26), "numbers": random.normal(0, 1, (count, 13)).astype(np.float32)}

    save_keras(folder, model, rows(256), {"1": rows(1), "256": rows(256)})


def transformer_work(batch: int, tokens: int, depth: int, width: int, vocabulary: int = 0) -> tuple[int, int]:
    """Return the multiply-adds and the weights of the layers, and of a last product that gives logits."""
    weights = depth * 12 * width * width + width * vocabulary
    return batch * tokens * (weights + depth * 2 * tokens * width), weights


def save_transformer(folder: Path, model: Any, serve: Any) -> None:
    # Tracking the model itself would trace each of its layers again.
    module = tf.Module()
    module.weights = list(model.weights)
    tf.saved_model.save(module, str(folder / "model"), serve)


def minilm(folder: Path) -> None:
    for batch, tokens in ((1, 16), (1, 128), (8, 128)):
        words = ids(30000, batch, tokens)
        inputs = {"input_ids": words, "attention_mask": np.ones_like(words), "token_type_ids": np.zeros_like(words)}
        write_call(folder, f"{batch}x{tokens}", inputs, *transformer_work(batch, tokens, 6, 384))


def distilgpt2(folder: Path) -> None:
    model = TFGPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")

    @tf.function(
        input_signature=[tf.TensorSpec([None, None], tf.int32, key) for key in ("input_ids", "attention_mask")],
        autograph=False,
    )
    def serve(input_ids: Any, attention_mask: Any) -> dict[str, Any]:
        return {"logits": model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits}

    save_transformer(folder, model, serve)
    words = ids(50000, 1, 64)
    inputs = {"input_ids": words, "attention_mask": np.ones_like(words)}
    write_call(folder, "1x64", inputs, *transformer_work(1, 64, 6, 768, model.config.vocab_size))


def vit(folder: Path) -> None:
    # tf2onnx cannot convert the Erfc of the exact gelu.
    config = ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536, hidden_act="gelu_new")
    model = TFViTModel(config, add_pooling_layer=False)
    model.build()
    image = images(1).transpose(0, 3, 1, 2).copy()
    imitate_training(model, image)

    @tf.function(input_signature=[tf.TensorSpec([None, 3, 224, 224], tf.float32, "image")], autograph=False)
    def serve(image: Any) -> dict[str, Any]:
        return {"last_hidden_state": model(image).last_hidden_state}

    save_transformer(folder, model, serve)
    multiply_adds, weights = transformer_work(1, 197, 12, 384)
    patch_weights = 16 * 16 * 3 * 384
    write_call(folder, "1", {"image": image}, multiply_adds + 196 * patch_weights, weights + patch_weights)


def main(out: Path) -> None:
    for export in (minilm, distilgpt2, resnet50, mobilenet_v2, bilstm, ranker, efficientnet_b0, mobilenet_v3, vit):
        keras.backend.clear_session()
        keras.utils.set_random_seed(1)
        random.seed(1)
        export(out / export.__name__)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
