"""Usage: python -m tests.wheels.weights_models FOLDER

Save models that use their variables in each way that folding must allow for, with Python's answers.
A variable that must stay one has "stays" in its name.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tests.wheels.mend_models import MAKERS, STRINGS, WORDS, Export, main, model, traced

v1 = tf.compat.v1
MAKERS.clear()

# A NARROW by WIDE matrix is large enough to stay in the checkpoint, and WIDE is not a multiple of the panel width.
NARROW, WIDE = 48, 156
X, FLOATS = tf.sin(tf.reshape(tf.range(2.0 * NARROW), [2, NARROW])), tf.TensorSpec([None, NARROW])
IDS = tf.constant([[0, 17], [WIDE - 1, 16]])
RANDOM = np.random.RandomState(1)


def values(*shape: int) -> Any:
    return (RANDOM.standard_normal(shape) / np.sqrt(max(shape, default=1))).astype(np.float32)


def layers() -> Any:
    m = tf.Module()
    m.up, m.down, m.bias = (
        tf.Variable(values(NARROW, WIDE)),
        tf.Variable(values(WIDE, NARROW)),
        tf.Variable(values(NARROW)),
    )
    return m


def forward(m: Any, x: Any) -> Any:
    return tf.nn.relu(x @ m.up) @ m.down + m.bias


def serve(e: Export, m: Any, function: Any) -> None:
    e.call(e.save(m, traced(lambda x: function(x), FLOATS)), x=X)


@model()
def in_nested_calls(e: Export) -> None:
    m = layers()
    inner = tf.function(lambda x: forward(m, x))

    def checked(x: Any) -> Any:
        with tf.control_dependencies([tf.debugging.assert_less(x, 100.0)]):
            return inner(inner(x))

    serve(e, m, tf.function(checked))


@model()
def in_loops_and_branches(e: Export) -> None:
    m = layers()

    def turn(i: Any, x: Any) -> Any:
        x = tf.cond(i > 0, lambda: forward(m, x), lambda: x + tf.gather(m.down, i))
        x = tf.switch_case(i, [lambda: x * m.bias, lambda: x, lambda: tf.function(forward)(m, x)])
        return i + 1, tf.while_loop(lambda j, _: j < tf.size(m.bias), lambda j, y: (j + 1, y + m.bias), (0, x))[1]

    serve(e, m, lambda x: tf.while_loop(lambda i, _: i < 3, turn, (0, forward(m, x)))[1])


@model()
def compiled(e: Export) -> None:
    m = layers()
    serve(e, m, tf.function(lambda x: forward(m, x), jit_compile=True))


@model()
def arithmetic(e: Export) -> None:
    m = layers()
    m.steps, m.half, m.name_ = (
        tf.Variable(3),
        tf.Variable(values(NARROW, WIDE).astype(np.float16)),
        tf.Variable("a", name="stays"),
    )

    def function(x: Any) -> Any:
        left, right = tf.split(m.up * 2 + tf.transpose(m.down), 2, 1)
        wide = tf.concat([x @ right, x @ left], 1) + x @ tf.cast(m.half, tf.float32)
        return {"y": (wide @ m.down + m.down[5]) * tf.cast(m.steps, tf.float32), "bias": m.bias, "name": m.name_}

    serve(e, m, function)


@model()
def tied(e: Export) -> None:
    m = tf.Module()
    m.table = tf.Variable(values(WIDE, 40))
    scores = traced(
        lambda ids: tf.matmul(tf.gather(m.table, ids), m.table, transpose_b=True)[..., ::31],
        tf.TensorSpec([None, None], tf.int32),
    )
    e.call(e.save(m, scores), ids=IDS)


@model()
def one_is_assigned(e: Export) -> None:
    m = layers()
    m.down = tf.Variable(values(WIDE, NARROW), name="stays")

    def double() -> Any:
        return m.down.assign(m.down * 2 + tf.transpose(m.up))[0]

    loaded = e.save(m, {"serving_default": traced(lambda x: forward(m, x), FLOATS), "double": traced(double)})
    e.call(loaded, x=X)
    e.call(loaded, "double")
    e.call(loaded, x=X)


@model()
def beside_a_table(e: Export) -> None:
    m = layers()
    m.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    m.table.insert(["plum", "fig"], tf.constant([7, 20], tf.int64))
    e.call(e.save(m, traced(lambda words: forward(m, tf.gather(m.down, m.table.lookup(words))), STRINGS)), words=WORDS)


@model()
def no_variables(e: Export) -> None:
    up, down = values(NARROW, WIDE), values(WIDE, NARROW)
    serve(e, tf.Module(), lambda x: tf.nn.relu(x @ up) @ down)


def tf1(e: Export, resources: bool, frozen: bool = False) -> None:
    """Save a model with its training ops, a partitioned variable, a loop and a branch."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session, v1.variable_scope("net", use_resource=resources):
        m, x = tf.Module(), v1.placeholder(tf.float32, [None, NARROW])
        for name, shape in (("up", (NARROW, WIDE)), ("down", (WIDE, NARROW)), ("bias", (NARROW,))):
            setattr(
                m, name, tf.constant(values(*shape)) if frozen else v1.get_variable(name, initializer=values(*shape))
            )
        y = hidden = forward(m, x)
        v1.add_to_collection("hidden", hidden)
        if not frozen:
            v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(y))
            parts = v1.get_variable("stays", [8, NARROW], partitioner=v1.fixed_size_partitioner(2))
            y += tf.nn.embedding_lookup(parts, [1, 6]) + tf.nn.embedding_lookup(m.down, [1, 6])
        y = tf.cond(y[0, 0] < 100, lambda: y * m.bias + 1, lambda: y)
        y = tf.while_loop(lambda i, _: i < 2, lambda i, z: (i + 1, forward(m, z) + tf.gather(m.down, i)), (0, y))[1]
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, e.path, {"x": x}, {"y": y})
        answer = session.run(y, {x: X.numpy()})
    v1.enable_control_flow_v2()
    e.expect("serving_default", {"x": X}, {"y": answer})


@model()
def tf1_references(e: Export) -> None:
    tf1(e, resources=False)


@model()
def tf1_resources(e: Export) -> None:
    tf1(e, resources=True)


@model()
def tf1_frozen(e: Export) -> None:
    tf1(e, resources=False, frozen=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
