"""Usage: mend_models.py FOLDER

Save models that Python runs and TensorFlow's C API alone does not, each with Python's answers in calls.json.
It works on every supported TensorFlow, and leaves out what the running one cannot save.
"""

import collections
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1
keras = tf.keras
MINOR = int(tf.__version__.split(".")[1])
KERAS3 = MINOR >= 16

X = tf.constant([[-2.0, 0.0, 1.0], [0.5, -0.25, 4.0]])
WORDS = tf.constant(["plum", "kiwi", "fig"])
FLOATS, STRINGS, SCALAR = tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.string), tf.TensorSpec([])
Pair = collections.namedtuple("Pair", ["second", "first"])


def plain(value: Any) -> Any:
    """Spell a value as inference.Parse reads it."""
    if isinstance(value, tf.SparseTensor):
        return {part: plain(getattr(value, part)) for part in ("indices", "values", "dense_shape")}
    if isinstance(value, tf.RaggedTensor):
        return plain(value.to_list())
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, bool | int | float | str):
        return value
    return plain(np.asarray(value).tolist())


class Export:
    """One model, and the calls that are made of it, in order."""

    def __init__(self, folder: Path) -> None:
        self.path = str(folder / "model")
        self.calls: list[dict[str, Any]] = []

    def save(self, model: Any, signatures: Any = None) -> Any:
        tf.saved_model.save(model, self.path, signatures)
        return tf.saved_model.load(self.path)

    def expect(self, signature: str, inputs: dict[str, Any], outputs: Any) -> None:
        """Record a call. Every signature of a model must be called at least once."""
        if not isinstance(outputs, dict):
            outputs = {} if outputs is None or isinstance(outputs, tf.Operation) else {"output_0": outputs}
        named = {"inputs": inputs, "outputs": outputs}
        self.calls.append({"signature": signature} | {k: {n: plain(t) for n, t in v.items()} for k, v in named.items()})

    def call(self, loaded: Any, signature: str = "serving_default", **inputs: Any) -> None:
        self.expect(signature, inputs, loaded.signatures[signature](**inputs))


MAKERS: list[Callable[[Export], None]] = []


def model(when: bool = True) -> Callable[[Callable[[Export], None]], None]:
    return MAKERS.append if when else lambda _: None


def traced(function: Callable[..., Any], *specs: Any) -> Any:
    return tf.function(function, input_signature=specs, autograph=False)


def table(*words: str) -> Any:
    ids = tf.range(len(words), dtype=tf.int64)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(list(words), ids), -1)


def file_table(file: Any) -> Any:
    index = tf.lookup.TextFileIndex
    initializer = tf.lookup.TextFileInitializer(file, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
    return tf.lookup.StaticHashTable(initializer, -1)


def write(name: str, *lines: str) -> str:
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def network(dropout: float = 0.5) -> Any:
    """Return a model with a shared layer, state that is not trained, and a seed."""
    shared = keras.layers.Dense(3, activation="tanh", bias_initializer="random_normal")
    norm = keras.layers.BatchNormalization(moving_mean_initializer="random_normal")
    x = keras.Input((3,), name="x")
    return keras.Model(x, keras.layers.Dense(2)(keras.layers.Dropout(dropout)(norm(shared(shared(x))))))


@model(KERAS3)
def keras3_alone(e: Export) -> None:
    net = network()
    net.compile("adam", "mse")
    net.train_on_batch(X, X[:, :2])
    e.call(e.save(net), inputs=X)


@model(KERAS3)
def keras3_with_signatures(e: Export) -> None:
    m = tf.Module()
    m.net, m.twin, m.scale = network(), network(), tf.Variable(3.0)
    m.seeds = keras.random.SeedGenerator(7)
    m.seed_state = m.seeds.state
    m.lookup = keras.layers.StringLookup(vocabulary=["fig", "plum"])
    m.embed = keras.layers.Embedding(3, 2)
    m.embed.build((None,))

    def shift(by: Any) -> dict[str, Any]:
        m.net.layers[-1].bias.assign_add(tf.fill([2], by))
        return {}

    loaded = e.save(
        m,
        {
            "serving_default": traced(lambda x: {"y": m.net(x) * m.scale - m.twin(x)}, FLOATS),
            "shift": traced(shift, SCALAR),
            "draw": traced(lambda: keras.random.uniform((2,), seed=m.seeds)),
            "embed": traced(lambda words: m.embed(m.lookup(words)), STRINGS),
        },
    )
    e.call(loaded, x=X)
    e.call(loaded, "shift", by=tf.constant(2.0))
    e.call(loaded, x=X)
    e.call(loaded, "draw")
    e.call(loaded, "draw")
    e.call(loaded, "embed", words=WORDS)


@model(KERAS3)
def keras3_tracked_twice(e: Export) -> None:
    m = tf.Module()
    m.net = network()
    m.raw = [w.value for w in m.net.weights[::2]]
    m.deep = {"a": {"b": {"c": {"d": {"e": [w.value for w in m.net.weights[1::4]]}}}}}
    e.call(e.save(m, traced(lambda x: m.net(x), FLOATS)), x=X)


@model(KERAS3)
def keras3_without_signature(e: Export) -> None:
    m = tf.Module()
    m.net = network()
    m.__call__ = traced(lambda x: m.net(x), FLOATS)
    e.expect("serving_default", {"x": X}, e.save(m, {})(X))


@model(KERAS3)
def keras3_without_functions(e: Export) -> None:
    m = tf.Module()
    m.net = keras.Sequential([keras.Input((3,)), network()])
    e.save(m, {})
    e.expect("net._default_save_signature", {"inputs": X}, m.net(X))


@model(KERAS3)
def keras3_trains(e: Export) -> None:
    m = tf.Module()
    m.net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    m.optimizer = keras.optimizers.Adam(0.1)
    m.optimizer.build(m.net.trainable_variables)

    def train(x: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(m.net(x) ** 2)
        m.optimizer.apply(tape.gradient(loss, m.net.trainable_variables), m.net.trainable_variables)
        return loss

    loaded = e.save(m, {"train": traced(train, FLOATS)})
    for _ in range(3):
        e.call(loaded, "train", x=X)


@model(not KERAS3)
def keras2_in_module(e: Export) -> None:
    m = tf.Module()
    m.net = network(dropout=0)
    m.net.compile("adam", "mse")
    m.net.train_on_batch(X, X[:, :2])
    m.net.double = traced(lambda x: 2 * m.net(x), FLOATS)
    m.lookup = keras.layers.StringLookup(vocabulary=["fig", "plum"])
    m.find = traced(lambda words: m.lookup(words), STRINGS)
    m.momentum = traced(lambda: m.net.optimizer.variables()[1] + 0)
    loaded = e.save(m, {})
    e.expect("net.__call__", {"inputs": X}, loaded.net(X))
    e.expect("net.double", {"x": X}, loaded.net.double(X))
    e.expect("find", {"words": WORDS}, loaded.find(WORDS))
    e.expect("momentum", {}, loaded.momentum())
    e.expect("net.__call___1", {"inputs": X}, loaded.net(X, training=True))
    e.expect("net.__call__", {"inputs": X}, loaded.net(X))


@model(not KERAS3)
def keras2_of_models(e: Export) -> None:
    class Coder(keras.Model):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.encoder = keras.Sequential([keras.layers.Reshape((3, 1)), keras.layers.LSTM(2)])
            self.head = keras.layers.Dense(3)

        def call(self, x: Any) -> Any:
            return self.head(self.encoder(x))

    coder = Coder()
    coder(X)
    loaded = e.save(coder, {})
    for suffix, training in (("", False), ("_1", True)):
        e.expect("serving_default" + suffix, {"x": X}, loaded(X, training=training))
        e.expect("encoder.__call__" + suffix, {"inputs": X}, loaded.encoder(X, training=training))


@model(KERAS3)
def keras3_text(e: Export) -> None:
    vectorize = keras.layers.TextVectorization(output_sequence_length=2)
    vectorize.adapt(["fig plum", "fig"])
    layers = [vectorize, keras.layers.Embedding(4, 3), keras.layers.LSTM(2)]
    m = tf.Module()
    m.net = keras.Sequential([keras.Input((), dtype="string"), *layers])
    e.call(e.save(m, traced(lambda words: m.net(words), STRINGS)), words=WORDS)


@model(MINOR != 15)
def tokenizers(e: Export) -> None:
    import tensorflow_text as text

    m = tf.Module()
    m.bert = text.BertTokenizer(write("e.txt", "[UNK]", "fig", "pl", "##um"))
    saved = Path(__file__).parents[1] / "fixtures/sentence_piece/model/saved_model.pb"
    nodes = saved_model_pb2.SavedModel.FromString(saved.read_bytes()).meta_graphs[0].graph_def.node
    m.pieces = text.SentencepieceTokenizer(next(n.attr["model"].s for n in nodes if n.op == "SentencepieceOp"))
    m.wordpieces = traced(lambda words: m.bert.tokenize(words), STRINGS)
    m.encode = traced(lambda words: m.pieces.tokenize(words), STRINGS)
    m.decode = traced(lambda ids: m.pieces.detokenize(ids), tf.RaggedTensorSpec([None, None], tf.int32))
    f = e.save(m, {})
    e.expect("wordpieces", {"words": WORDS}, f.wordpieces(WORDS))
    e.expect("encode", {"words": WORDS}, f.encode(WORDS))
    e.expect("decode", {"ids": f.encode(WORDS)}, f.decode(f.encode(WORDS)))


@model()
def methods(e: Export) -> None:
    class Scaler(tf.Module):
        def __init__(self) -> None:
            with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
                self.scale = tf.Variable(2.0)
            self.any_shape = tf.Variable([1.0], shape=tf.TensorShape(None))

        @tf.function
        def __call__(self, x: Any, *, shift: float = 1.0) -> Any:
            return x * self.scale + shift + self.any_shape

    scaler = Scaler()
    scaler.any_shape.assign([1.0, 2.0, 3.0])
    scaler(X, shift=2.0)
    scaler(X)
    root = tf.train.Checkpoint(scaler=scaler)
    f = e.save(root, {})
    e.expect("scaler.__call__", {"x": X}, f.scaler(X))
    e.expect("scaler.__call___1", {"x": X}, f.scaler(X, shift=2.0))


@model()
def registered_saver(e: Export) -> None:
    from tensorflow.python.saved_model import registration

    class Box(tf.Module):
        """Its saver keeps a number in the checkpoint, and gives that to a variable."""

    def save(trackables: dict[str, Any], file_prefix: Any) -> Any:
        tf.raw_ops.SaveV2(
            prefix=file_prefix, tensor_names=["box"], shape_and_slices=[""], tensors=[np.array([7], np.int64)]
        )
        return file_prefix

    def restore(trackables: dict[str, Any], merged_prefix: Any) -> None:
        ids = tf.raw_ops.RestoreV2(prefix=merged_prefix, tensor_names=["box"], shape_and_slices=[""], dtypes=[tf.int64])
        for box in trackables.values():
            box.extra.assign(ids[0][0])

    registration.register_checkpoint_saver(
        name="Box", predicate=lambda x: isinstance(x, Box), save_fn=save, restore_fn=restore
    )
    m = Box()
    m.table, m.extra = table("kiwi"), tf.Variable(np.int64(7))
    m.find = traced(lambda words: m.table.lookup(words) + m.extra, STRINGS)
    e.expect("find", {"words": WORDS}, m.find(WORDS))
    tf.saved_model.save(m, e.path, {})


@model()
def structures(e: Export) -> None:
    m = tf.Module()
    m.mapping = traced(lambda f: {"z": f["b"] - f["a"], "a": f["b"]}, {"b": SCALAR, "a": FLOATS})
    m.sequence = traced(lambda xs, y: (xs[0] - xs[1], None, y), [SCALAR, SCALAR], SCALAR)
    m.named = traced(lambda p: Pair(p.first * 2, p.second * 3), Pair(SCALAR, SCALAR))
    m.nested = traced(lambda x: {"b": [x, x + 1], "a": {"c": x + 2}}, tf.TensorSpec([], name="other"))
    m.keywords = tf.function(lambda x, *, z, y: x * 100 + y * 10 + z)
    m.keywords.get_concrete_function(SCALAR, z=SCALAR, y=SCALAR)
    m.any_number = tf.function(lambda x, *rest, **more: x * 1000 + rest[0] * 100 + rest[1] * 10 + more["k"])
    m.any_number.get_concrete_function(SCALAR, SCALAR, SCALAR, k=SCALAR)
    m.bare = tf.function(lambda x, n, y: x * n - y).get_concrete_function(SCALAR, 5, SCALAR)
    m.listed = [{"a/b.c": traced(lambda x: -x, SCALAR)}]
    m.compiled = tf.function(lambda x: x + 1, input_signature=[SCALAR], jit_compile=True)
    f = e.save(m, {})
    a, b, c, d = (tf.constant(float(i)) for i in (1, 2, 3, 4))
    e.expect("mapping", {"a": X, "b": b}, f.mapping({"a": X, "b": b}))
    first, _, last = f.sequence([a, b], c)
    e.expect("sequence", {"xs_0": a, "xs_1": b, "y": c}, {"output_0": first, "output_2": last})
    e.expect("named", {"second": a, "first": b}, f.named(Pair(a, b))._asdict())
    nested = f.nested(a)
    e.expect("nested", {"x": a}, {"a_c": nested["a"]["c"], "b_0": nested["b"][0], "b_1": nested["b"][1]})
    e.expect("keywords", {"x": a, "y": b, "z": c}, f.keywords(a, y=b, z=c))
    e.expect("any_number", {"x": a, "rest_0": b, "rest_1": c, "k": d}, f.any_number(a, b, c, k=d))
    e.expect("bare", {"x": a, "y": b}, f.bare(x=a, y=b))
    e.expect("listed.0.a/b.c", {"x": a}, f.listed[0]["a/b.c"](a))
    e.expect("compiled", {"x": a}, f.compiled(a))


@model()
def wrapped_tf1(e: Export) -> None:
    m = tf.Module()
    wrapped = v1.wrap_function(lambda x: tf.add(tf.identity(x, "middle") * 2, 1, "y"), [FLOATS])
    m.part = wrapped.prune("middle:0", {"y": "y:0"})
    e.save(m, {})
    e.expect("part", {"middle": X}, m.part(X))


@model()
def composites(e: Export) -> None:
    m = tf.Module()
    m.split = traced(lambda text: tf.strings.bytes_split(tf.strings.split(text)), STRINGS)
    m.rows = traced(
        lambda r, k: {"sum": tf.reduce_sum(r, 1), "scaled": r * k},
        tf.RaggedTensorSpec([None, None], row_splits_dtype=tf.int32),
        SCALAR,
    )
    m.deep = traced(lambda r: tf.reduce_sum(r, 2), tf.RaggedTensorSpec([None, None, None], tf.int64))
    m.sparse = traced(lambda s: (tf.sparse.transpose(s), tf.sparse.to_dense(s)), tf.SparseTensorSpec([None, 3]))
    f = e.save(m, {})
    text, k = tf.constant(["a bc", "", "def"]), tf.constant(2.0)
    rows = tf.ragged.constant([[1.0, 2.0], [], [3.0]], row_splits_dtype=tf.int32)
    deep = tf.ragged.constant([[[1], [2, 3]], [[4, 5, 6]]], tf.int64)
    sparse = tf.sparse.from_dense(X)
    e.expect("split", {"text": text}, f.split(text))
    e.expect("rows", {"r": rows, "k": k}, f.rows(rows, k))
    e.expect("deep", {"r": deep}, f.deep(deep))
    e.expect("sparse", {"s": sparse}, dict(zip(("output_0", "output_1"), f.sparse(sparse), strict=True)))


@model()
def traces(e: Export) -> None:
    m = tf.Module()
    m.__call__ = tf.function(lambda x, training=None, k=2: x * k + (100 if training else 0), autograph=False)
    m.__call__.get_concrete_function(FLOATS, training=True)
    m.__call__.get_concrete_function(FLOATS, training=False, k=3)
    m.__call__.get_concrete_function(FLOATS, training=False)
    m.f = tf.function(lambda x: x + x)
    m.f(X[:1])
    m.f.get_concrete_function(FLOATS)
    m.f.get_concrete_function(STRINGS)
    m.f_1 = traced(lambda x: -x, FLOATS)
    f = e.save(m, {})
    e.expect("serving_default", {"x": X}, f(X, training=False))
    e.expect("serving_default_1", {"x": X}, f(X, training=False, k=3))
    e.expect("serving_default_2", {"x": X}, f(X, training=True))
    e.expect("f", {"x": X}, f.f(X))
    e.expect("f_1", {"x": X}, f.f_1(X))
    e.expect("f_2", {"x": X[:1]}, f.f(X[:1]))
    e.expect("f_3", {"x": WORDS}, f.f(WORDS))


@model()
def defaults(e: Export) -> None:
    m = tf.Module()
    specs = SCALAR, SCALAR, tf.TensorSpec([None], tf.int64), tf.TensorSpec([], tf.string), tf.TensorSpec([], tf.bool)
    m.python = traced(lambda x, k=2, ids=(1, 2), s="a", b=True: {"y": x * k, "ids": ids, "s": s, "b": b}, *specs)
    if MINOR >= 15:
        three = tf.constant(3.0)
        m.tensor = traced(lambda x, k=three: x * k, SCALAR, SCALAR)
    f = e.save(m, {})
    x, k = tf.constant(5.0), tf.constant(7.0)
    e.expect("python", {"x": x}, f.python(x))
    e.expect("python", {"x": x, "k": k}, f.python(x, k))
    if MINOR >= 15:
        e.expect("tensor", {"x": x}, f.tensor(x))
        e.expect("tensor", {"x": x, "k": k}, f.tensor(x, k))


def counter(nothing: Any) -> Any:
    m = tf.Module()
    m.total = tf.Variable(10.0)

    def reset() -> Any:
        m.total.assign(0.0)
        return nothing

    def put(x: Any) -> Any:
        m.total.assign(x)
        return nothing

    def double() -> Any:
        m.total.assign_add(m.total)
        return nothing

    m.add = traced(lambda x: m.total.assign_add(x), SCALAR)
    m.reset, m.put, m.double = traced(reset), traced(put, SCALAR), traced(double)
    return m


def count(e: Export, function: Callable[[str], Any]) -> None:
    two = {"x": tf.constant(2.0)}
    for name, inputs in (("reset", {}), ("put", {"x": tf.constant(5.0)}), ("double", {})):
        e.expect(name, inputs, function(name)(**inputs))
        e.expect("add", two, function("add")(**two))


@model()
def effects_in_functions(e: Export) -> None:
    loaded = e.save(counter(None), {})
    count(e, lambda name: getattr(loaded, name))


@model()
def effects_in_signatures(e: Export) -> None:
    m = counter({})  # A signature may not return None.
    loaded = e.save(m, {name: getattr(m, name) for name in ("add", "reset", "put", "double")})
    count(e, lambda name: loaded.signatures[name])


def with_resources() -> Any:
    m = tf.Module()
    m.tables = [table("fig", "plum"), table("kiwi", "fig"), file_table(write("a.txt", "kiwi", "plum", "fig"))]
    m.buckets = tf.lookup.StaticVocabularyTable(
        tf.lookup.KeyValueTensorInitializer(["fig"], np.array([0], np.int64)), 3
    )
    mutable = tf.lookup.experimental.MutableHashTable
    m.mutable = {"a.b/c": mutable(tf.string, tf.int64, -1), "d": mutable(tf.string, tf.int64, -2)}
    m.dense = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -3, "", "$")
    m.unsaved = mutable(tf.string, tf.int64, -4, checkpoint=False)
    for i, each in enumerate([*m.mutable.values(), m.dense]):
        each.insert(WORDS[i : i + 1], np.array([10 + i], np.int64))
    m.note = tf.saved_model.Asset(write("b.txt", "hello"))
    m.random = tf.random.Generator.from_seed(1)
    m.data = tf.data.Dataset.range(5)
    m.total = tf.Variable(np.int64(100))
    offset = tf.constant(np.arange(300))
    every = [*m.tables, m.buckets, *m.mutable.values(), m.dense, m.unsaved]

    def insert(words: Any) -> None:
        for each in (m.mutable["d"], m.unsaved):
            each.insert(words, tf.range(tf.size(words, tf.int64)))

    def loop(words: Any) -> Any:
        def body(i: Any, n: Any) -> Any:
            return i + 1, tf.cond(i > 0, lambda: n + m.tables[1].lookup(words[i]), lambda: n + m.total)

        return tf.while_loop(lambda i, _: i < tf.size(words), body, (0, offset[7]))[1]

    m.find = traced(lambda words: tf.stack([each.lookup(words) for each in every]), STRINGS)
    m.insert, m.loop = traced(insert, STRINGS), traced(loop, STRINGS)
    m.read = traced(lambda: tf.io.read_file(m.note))
    m.draw = traced(lambda: m.random.normal([2]))
    m.sum = traced(lambda: m.data.reduce(np.int64(0), lambda a, b: a + b))
    return m


def use_resources(e: Export, loaded: Any) -> None:
    for name in ("find", "insert", "find", "loop"):
        e.expect(name, {"words": WORDS}, getattr(loaded, name)(WORDS))
    for name in ("read", "draw", "draw", "sum"):
        e.expect(name, {}, getattr(loaded, name)())


@model()
def resources(e: Export) -> None:
    use_resources(e, e.save(with_resources(), {}))


@model()
def resources_saved_twice(e: Export) -> None:
    tf.saved_model.save(with_resources(), "first", {})
    use_resources(e, e.save(tf.saved_model.load("first"), {}))


@model()
def partly_callable(e: Export) -> None:
    m = tf.Module()
    m.v = tf.Variable(1.0)
    m.good = traced(lambda x: x + m.v, SCALAR)
    m.untraced = tf.function(lambda x: x)
    m.python = traced(lambda x: tf.py_function(lambda y: y, [x], tf.float32), SCALAR)
    m.of_variable = tf.function(lambda v: v + 1)
    m.of_variable(m.v)
    m.of_number = tf.function(lambda n: m.v * n)
    m.of_number(3)
    m.dataset = traced(lambda x: tf.data.Dataset.from_tensors(x), SCALAR)
    loaded = e.save(m, {})
    e.expect("good", {"x": 2.0}, loaded.good(2.0))


def tf1(e: Export, build: Callable[[Any], tuple[Any, Any]], **saver: Any) -> None:
    """Save what build makes of some words: an output, and a main op or None."""
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        words = v1.placeholder(tf.string, [None], "words")
        y, main_op = build(words)
        session.run([v1.global_variables_initializer(), v1.local_variables_initializer(), v1.tables_initializer()])
        builder = v1.saved_model.Builder(e.path)
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": v1.saved_model.predict_signature_def({"words": words}, {"y": y})},
            assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=main_op,
            clear_devices=True,
            saver=v1.train.Saver(**saver) if saver else None,
        )
        builder.save()
        result = session.run(y, {words: ["plum", "kiwi", "fig"]})
    e.expect("serving_default", {"words": WORDS}, {"y": result})


@model()
def tf1_tables_in_collection(e: Export) -> None:
    def build(words: Any) -> tuple[Any, Any]:
        local = v1.Variable(np.int64(1000), collections=[v1.GraphKeys.LOCAL_VARIABLES], use_resource=False)
        weight = v1.Variable(np.int64(10), use_resource=False)
        return file_table(write("c.txt", "fig", "kiwi")).lookup(words) * weight + table("plum").lookup(
            words
        ) + local, None

    tf1(e, build)


@model()
def tf1_main_op_lacks_a_table(e: Export) -> None:
    def build(words: Any) -> tuple[Any, Any]:
        first = table("fig", "plum")
        main_op = v1.tables_initializer()
        return first.lookup(words) * 10 + file_table(write("d.txt", "kiwi")).lookup(words), main_op

    tf1(e, build)


@model()
def tf1_sliced(e: Export) -> None:
    def build(words: Any) -> tuple[Any, Any]:
        ids, parts = table("fig", "plum", "kiwi").lookup(words), v1.fixed_size_partitioner(2)
        rows = [v1.get_variable(f"v{i}", [5, 2], partitioner=parts, use_resource=bool(i)) for i in range(2)]
        with tf.device("/cpu:1"):
            bias = v1.Variable([1.0, 2.0], use_resource=False)
        y = sum(v1.nn.embedding_lookup(each, ids) for each in rows)
        return v1.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y + bias), (0, y))[1], None

    tf1(e, build, sharded=True)


def around_tf1(e: Export) -> Any:
    """Return a module that holds a loaded TF1 model, whose tables are made inside its functions."""

    def build(words: Any) -> tuple[Any, Any]:
        ids = file_table(write("f.txt", "fig", "kiwi")).lookup(words) + table("plum").lookup(words)
        return ids * v1.Variable(np.int64(10), use_resource=True), v1.tables_initializer()

    inner = Export(Path(e.path).parent / "inner")
    tf1(inner, build)
    m = tf.Module()
    m.inner = tf.saved_model.load(inner.path)
    m.serve = traced(lambda words: m.inner.signatures["serving_default"](words=words), STRINGS)
    return m


@model()
def tf1_in_module(e: Export) -> None:
    loaded = e.save(around_tf1(e), {})
    e.expect("serve", {"words": WORDS}, loaded.serve(WORDS))
    e.expect("inner.signatures.serving_default", {"words": WORDS}, loaded.serve(WORDS))


@model()
def tf1_in_signature(e: Export) -> None:
    m = around_tf1(e)
    e.call(e.save(m, m.serve), words=WORDS)


def main(root: Path) -> None:
    for make in MAKERS:
        folder = root / make.__name__
        folder.mkdir(parents=True)
        export = Export(folder)
        make(export)
        (folder / "calls.json").write_text(json.dumps(export.calls))


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    # The assets are written here, by relative names, so that only a model's own copies can be found later.
    (out / "scratch").mkdir(parents=True)
    os.chdir(out / "scratch")
    main(out)
