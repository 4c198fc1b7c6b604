"""Write model/, which has a signature for each case of admission and batching. From the repository's root:

"$(scripts/python.sh 2.8)" tests/traffic/testdata/generate.py
"""

import shutil
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2


def main() -> None:
    model = tf.Module()
    model.total = tf.Variable(0.0)
    model.table = tf.Variable(tf.range(10.0) * 10)
    signatures = {}

    def add(name: str, body: Any, **inputs: tuple[Any, Any]) -> None:
        specs = [tf.TensorSpec(shape, dtype, key) for key, (dtype, shape) in inputs.items()]
        signatures[name] = tf.function(body, input_signature=specs, autograph=False)

    def spin(limits: Any) -> dict[str, Any]:
        most = tf.reduce_max(limits)
        count = tf.while_loop(lambda i: i < most, lambda i: [i + 1], [tf.constant(0, tf.int64)])[0]
        return {"y": tf.minimum(limits, count)}

    def work(x: Any) -> dict[str, Any]:
        matrix = tf.fill([tf.size(x), tf.size(x)], 1.0)
        return {"y": tf.reduce_sum(matrix @ matrix, 1)}

    def words(text: Any) -> dict[str, Any]:
        split = tf.strings.split(text)
        return {"words": split, "bytes": tf.strings.bytes_split(split), "count": split.row_lengths()}

    def mailbox() -> Any:
        return tf.raw_ops.FIFOQueueV2(component_types=[tf.float32], shared_name="mailbox")

    def put(x: Any) -> dict[str, Any]:
        tf.raw_ops.QueueEnqueueV2(handle=mailbox(), components=[x])
        return {"y": x}

    # Its batch starts only when it is full, or after ten minutes.
    @tf.nondifferentiable_batch_function(1, 40, 600_000_000, autograph=False)
    def gathered(x: Any) -> Any:
        return x + 1

    floats, matrix, ids, texts = (
        (tf.float32, [None]),
        (tf.float32, [None, None]),
        (tf.int32, [None]),
        (tf.string, [None]),
    )
    add("spin", spin, limits=(tf.int64, [None]))
    add("work", work, x=floats)
    add("put", put, x=floats)
    add("take", lambda: {"y": tf.raw_ops.QueueDequeueV2(handle=mailbox(), component_types=[tf.float32])[0]})
    add("gathered", lambda x: {"y": gathered(x)}, x=floats)
    add("parts", lambda ids: {"found": tf.gather([0, 1], ids), **{f"plus_{i}": ids + i for i in range(1, 6)}}, ids=ids)

    # In these, each row of an output comes from the same row of the inputs, so calls can be batched.
    add("lookup", lambda ids: {"y": tf.gather(model.table, ids)}, ids=ids)
    add("scale", lambda x, factor: {"y": x * factor}, x=floats, factor=(tf.float32, []))
    add("words", words, text=texts)
    add(
        "encode",
        lambda text: {"ids": tf.strings.bytes_split(text).to_tensor(), "n": tf.strings.length(text)},
        text=texts,
    )
    add("sums", lambda x: {"sum": tf.reduce_sum(x, 1), "twice": x * 2}, x=matrix)
    add("means", lambda x: {"y": tf.reduce_mean(x, 1)}, x=matrix)
    add("noisy", lambda x: {"y": x + tf.random.uniform(tf.shape(x))}, x=floats)

    # In these, rows or calls affect one another, so batching would change the results.
    add("total", lambda x: {"y": tf.reduce_sum(x)}, x=floats)
    add("add_up", lambda x: {"y": x + model.total.assign_add(1.0)}, x=floats)
    add("centre", lambda x: {"y": x - tf.reduce_mean(x)}, x=floats)
    add("reverse", lambda x: {"y": x[::-1]}, x=floats)
    add("repeat", lambda x: {"y": tf.concat([x, x], 0)}, x=floats)
    add("padded", lambda text: {"y": tf.strings.bytes_split(text).to_tensor()}, text=texts)
    add("sly", lambda x: {"y": x + tf.nn.relu(tf.reduce_max(x) - 1e4)}, x=floats)

    folder = Path(__file__).parent / "model"
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(model, str(folder), signatures)
    (folder / "assets").rmdir()
    file = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    saved.meta_graphs[0].ClearField("object_graph_def")  # only Python reads it
    file.write_bytes(saved.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
