"""Write functions/ and tf1/, which have a signature for each way to loop, wait or fail. From the repository's root:

"$(scripts/python.sh 2.8)" tests/stopping/testdata/generate.py

Every signature takes n, an int32. One that loops takes about n turns, and returns n as y.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.eager import function as eager_function

tf1 = tf.compat.v1

HERE = Path(__file__).parent
INT = tf.TensorSpec([], tf.int32)
Body = Callable[[Any], Any]


def count(n: Any) -> Any:
    return tf.while_loop(lambda i: i < n, lambda i: [i + 1], [0])[0]


def nested(n: Any, inner: Body = count) -> Any:
    return tf.while_loop(lambda i, _: i < 2, lambda i, _: [i + 1, inner(n)], [0, 0])[1]


def branch(n: Any) -> Any:
    return tf.cond(n > 0, lambda: count(n), lambda: n)


def function(body: Body, **options: Any) -> Any:
    return tf.function(body, input_signature=[INT], autograph=False, **options)


def not_inlined(body: Body) -> Any:
    return eager_function.defun_with_attributes(body, attributes={"_noinline": True}, autograph=False)


def not_lowered(n: Any) -> Any:
    result = count(n)
    for op in tf1.get_default_graph().get_operations():
        if op.type == "StatelessWhile":
            op._clear_attr("_lower_using_switch_merge")
    return result


def imported(body: Body) -> Any:
    """Make a function of a graph of TensorFlow 1, as loading an old model in Python does."""
    with tf1_graph() as graph:
        tf.identity(body(tf1.placeholder(tf.int32, [], "n")), "y")
    return tf1.wrap_function(lambda: tf1.import_graph_def(graph.as_graph_def(), name=""), []).prune("n:0", "y:0")


@contextmanager
def tf1_graph() -> Iterator[Any]:
    """Build loops and branches from Switch and Merge."""
    tf1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        yield graph
    tf1.enable_control_flow_v2()


def for_op(n: Any) -> Any:
    body = tf.function(lambda i, _: i + 1).get_concrete_function(INT, INT)
    return tf.raw_ops.For(start=0, limit=n, delta=1, input=[0], body=body)[0]


def gathered(n: Any) -> Any:
    batched = tf.nondifferentiable_batch_function(1, 2, 0, autograph=False)(lambda x: x * 0 + count(tf.reduce_max(x)))
    return batched(tf.reshape(n, [1]))[0]


def index(n: Any) -> Any:
    """Fail unless n is 0, 1 or 2."""
    return tf.gather([0, 1, 2], n)


def write_functions(folder: Path) -> None:
    model = tf.Module()
    model.last = tf.Variable(-1)
    model.lstm = tf.keras.layers.LSTM(2)
    model.lstm.build(tf.TensorShape([1, None, 1]))

    def write_after(n: Any) -> Any:
        return model.last.assign(count(n))

    def queue() -> Any:
        return tf.raw_ops.FIFOQueueV2(component_types=[tf.int32], shapes=[[]], shared_name="queue")

    def put(n: Any) -> Any:
        with tf.control_dependencies([tf.raw_ops.QueueEnqueueV2(handle=queue(), components=[n])]):
            return tf.identity(n)

    def lstm(n: Any) -> Any:
        def turn(i: Any) -> list[Any]:
            return [i + 1 + tf.cast(model.lstm(tf.zeros([1, 2 + i % 2, 1]))[0, 0], tf.int32)]

        return tf.while_loop(lambda i: i < n, turn, [0])[0]

    shared = function(count)
    numbers = tf.data.Dataset.range
    bodies: dict[str, Body] = {
        "while": count,
        "forever": lambda n: tf.while_loop(lambda _: True, lambda i: [i + 1], [n])[0],
        "write_after": write_after,
        "read": lambda _: model.last.read_value(),
        "nested": nested,
        "branch": branch,
        "case": lambda n: tf.switch_case(tf.sign(n), [lambda: n, lambda: count(n)]),
        "shared": lambda n: shared(shared(n)),
        "not_inlined": not_inlined(count),
        "not_lowered": not_lowered,
        "for": for_op,
        "tf1_in_function": imported(nested),
        "lstm": lstm,
        "compiled": function(count, jit_compile=True),
        "gathered": gathered,
        "reduce": lambda n: numbers(tf.cast(n, tf.int64)).reduce(0, lambda total, _: total + 1),
        "in_dataset": lambda n: numbers(1).map(lambda _: count(n)).get_single_element(),
        "take": lambda _: tf.raw_ops.QueueDequeueV2(handle=queue(), component_types=[tf.int32])[0],
        "put": put,
        "index": index,
        "index_not_inlined": not_inlined(index),
        "index_in_dataset": lambda n: numbers(1).map(lambda _: index(n)).get_single_element(),
    }
    spec = tf.TensorSpec([], tf.int32, "n")
    signatures = {
        name: tf.function(lambda n, body=body: {"y": body(n)}, input_signature=[spec], autograph=False)
        for name, body in bodies.items()
    }
    tf.saved_model.save(model, str(folder), signatures)
    (folder / "assets").rmdir()

    # Drop what only Python reads.
    file = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    saved.meta_graphs[0].ClearField("object_graph_def")
    file.write_bytes(saved.SerializeToString(deterministic=True))


def write_tf1(folder: Path) -> None:
    shared = function(count).get_concrete_function()
    bodies: dict[str, Body] = {
        "while": count,
        "nested": nested,
        "branch": branch,
        "branch_in_loop": lambda n: nested(n, branch),
        "call_in_loop": lambda n: nested(n, lambda n: nested(n, shared)),
    }
    with tf1_graph(), tf1.Session() as session:
        n = tf1.placeholder(tf.int32, [], "n")
        signatures = {
            name: tf1.saved_model.predict_signature_def({"n": n}, {"y": body(n)}) for name, body in bodies.items()
        }
        builder = tf1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    (folder / "variables").rmdir()


if __name__ == "__main__":
    for name, write in {"functions": write_functions, "tf1": write_tf1}.items():
        shutil.rmtree(HERE / name, ignore_errors=True)
        write(HERE / name)
