"""Write model/, whose signatures take memory in different ways, and heavy/, which takes 1.6 GB to load.

"$(scripts/python.sh 2.8)" tests/memory/testdata/generate.py
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

# The number of float32s in a MiB.
ROW = 1 << 18


def ones(*shape: Any) -> Any:
    return tf.fill(shape, 1.0)


def side(mib: Any) -> Any:
    """Return the side of a square matrix of about that size."""
    return tf.cast(tf.sqrt(tf.cast(mib, tf.float32)) * 512, tf.int32)


def pad(mib: Any) -> Any:
    lengths = tf.concat([[ROW], tf.zeros([mib - 1], tf.int32)], 0)
    return tf.RaggedTensor.from_row_lengths(ones(ROW), lengths).to_tensor()


def attention(mib: Any) -> Any:
    x = ones(side(mib), 1)
    return tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x


def accumulate(mib: Any, rows_in_a_mib: int) -> Any:
    """Keep a row from each turn of a loop, and return the last."""
    count = mib * rows_in_a_mib
    _, rows = tf.while_loop(
        lambda i, _: i < count,
        lambda i, rows: (i + 1, rows.write(i, tf.fill([ROW // rows_in_a_mib], tf.cast(i + 1, tf.float32)))),
        (0, tf.TensorArray(tf.float32, count)),
    )
    return rows.read(count - 1) / tf.cast(count, tf.float32)


def stages(mib: Any) -> Any:
    """Hold half of the memory while asking for the other half."""
    return tf.reverse(ones(mib // 2, ROW), [0])


# Each takes a size in MiB and needs about that much memory. The largest value in its result is 1.
WAYS: dict[str, Callable[[Any], Any]] = {
    "pad": pad,
    "fill": lambda mib: ones(mib, ROW),
    "tile": lambda mib: tf.tile(ones(1, ROW), [mib, 1]),
    "one_hot": lambda mib: tf.one_hot(tf.range(mib), ROW),
    "broadcast": lambda mib: ones(side(mib), 1) * ones(1, side(mib)),
    "attention": attention,
    "convolution": lambda mib: tf.nn.conv2d(ones(1, mib, 1024, 1), ones(1, 1, 1, 256), 1, "SAME"),
    "accumulate": lambda mib: accumulate(mib, 1),
    "accumulate_small": lambda mib: accumulate(mib, 32),
    "stages": stages,
}


def save(name: str, model: Any, bodies: dict[str, Callable[[Any], Any]]) -> None:
    def signature(body: Callable[[Any], Any]) -> Any:
        spec = tf.TensorSpec([], tf.int32, "mib")
        return tf.function(lambda mib: {"y": body(mib)}, input_signature=[spec], autograph=False)

    folder = Path(__file__).parent / name
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(model, str(folder), {key: signature(body) for key, body in bodies.items()})
    (folder / "assets").rmdir()
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    saved.meta_graphs[0].ClearField("object_graph_def")  # only Python reads it
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())


class Heavy(tf.saved_model.experimental.TrackableResource):
    """A variable that the model fills when it is loaded."""

    def _create_resource(self) -> Any:
        return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=None, shared_name="heavy")

    def _initialize(self) -> Any:
        return tf.raw_ops.AssignVariableOp(resource=self.resource_handle, value=ones(1600, ROW))


def main() -> None:
    def largest(way: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda mib: tf.reduce_max(way(mib))

    model = tf.Module()
    model.calls = tf.Variable(0, name="calls")

    def counted(mib: Any) -> Any:
        return tf.reduce_max(stages(mib + tf.minimum(model.calls.assign_add(1), 0)))

    bodies = {name: largest(way) for name, way in WAYS.items()}
    bodies |= {"result": WAYS["fill"], "counted": counted, "count": lambda _: model.calls.read_value()}
    save("model", model, bodies)

    heavy = tf.Module()
    heavy.weights = Heavy()
    save("heavy", heavy, {"size": lambda _: tf.raw_ops.VariableShape(input=heavy.weights.resource_handle)})


if __name__ == "__main__":
    main()
