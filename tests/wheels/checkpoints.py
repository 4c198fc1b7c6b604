"""Writes the checkpoints that only Python can, and reads one that Go wrote.

Usage: checkpoints.py OUT_DIR GO_PREFIX

It prints, as JSON, what TensorFlow restores from each, and from damaged copies.
"""

import json
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf


def narrow_types() -> list[tf.DType]:
    """Returns the float8, int4 and such types that this TensorFlow has."""
    known = vars(tf.dtypes.experimental).values()
    return [dtype for dtype in known if isinstance(dtype, tf.DType)]


def save(prefix: Path, tensors: dict[str, tf.Tensor]) -> None:
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )


def write_narrow(prefix: Path) -> None:
    values = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
    save(prefix, {t.name: tf.constant(values.astype(t.as_numpy_dtype)) for t in narrow_types()})


def write_variants(prefix: Path) -> None:
    rows = tf.ragged.constant([[1.0, 2.0], [], [3.0] * 100])
    ragged = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[rows.row_splits], rt_dense_values=rows.values, batched_input=True
    )
    items = tf.raw_ops.TensorListFromTensor(tensor=tf.ones([3, 2]), element_shape=[2])
    save(prefix, {"ragged": ragged, "list": items, "none": ragged[:0]})


def write_objects(prefix: Path) -> None:
    """Writes tables, and an iterator, whose state is variants."""
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(["a", "bb", ""], tf.constant([1, 2, 3], tf.int64))
    iterator = iter(tf.data.Dataset.range(10).shuffle(5, seed=1))
    next(iterator)
    root = tf.train.Checkpoint(
        table=table,
        empty_table=tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, ""),
        dense_table=tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, 8),
        iterator=iterator,
    )
    root.write(str(prefix))


def write_split(prefix: Path) -> None:
    """Writes variables that a policy cuts across small shards."""
    values = np.random.default_rng(1)
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=700)
    tf.train.Checkpoint(
        tall=tf.Variable(values.normal(size=(90, 5)).astype(np.float32)),
        wide=tf.Variable(values.integers(100, size=(3, 200))),
        cube=tf.Variable(values.normal(size=(4, 9, 7))),
        scalar=tf.Variable(7),
        words=tf.Variable(["word"] * 20),
    ).write(
        str(prefix),
        tf.train.CheckpointOptions(experimental_sharding_callback=policy),
    )


def restore(prefix: Path) -> dict[str, Any] | None:
    """Returns each tensor's type, shape and elements, or None if TensorFlow refuses any."""
    found = {}
    try:
        for name, dtype in tf.train.load_checkpoint(str(prefix)).get_variable_to_dtype_map().items():
            (value,) = tf.raw_ops.RestoreV2(
                prefix=str(prefix), tensor_names=[name], shape_and_slices=[""], dtypes=[dtype]
            )
            entry: dict[str, Any] = {"Type": dtype.as_datatype_enum, "Shape": value.shape.as_list()}
            if dtype == tf.string:
                entry["Hex"] = [text.hex() for text in tf.reshape(value, [-1]).numpy()]
            elif dtype != tf.variant:
                entry["Hex"] = [value.numpy().tobytes().hex()]
            found[name] = entry
    except tf.errors.OpError:
        return None
    return found


def damaged_copies(prefix: Path, choose: random.Random) -> Iterator[Path]:
    for i in range(20):
        folder = prefix.parent.with_name(f"{prefix.parent.name}-damaged-{i}")
        shutil.copytree(prefix.parent, folder)
        shard = choose.choice(sorted(path for path in folder.glob("*.data-*") if path.stat().st_size))
        data = bytearray(shard.read_bytes())
        data[choose.randrange(len(data))] ^= 1 << choose.randrange(7)
        shard.write_bytes(data)
        yield folder / prefix.name


def main() -> None:
    out, from_go = Path(sys.argv[1]), Path(sys.argv[2])
    prefixes = []
    for write in write_narrow, write_variants, write_objects, write_split:
        prefixes.append(out / write.__name__ / "variables")
        write(prefixes[-1])
    choose = random.Random(1)
    copies = [copy for prefix in prefixes for copy in damaged_copies(prefix, choose)]
    json.dump({str(prefix): restore(prefix) for prefix in [*prefixes, *copies, from_go]}, sys.stdout)


if __name__ == "__main__":
    main()
