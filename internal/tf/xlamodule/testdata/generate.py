"""Write the XlaCallModule nodes that the running JAX is meant to export. See generate.sh.

Each is a NodeDef named y, from a 2x2 matrix x to another.
"""

# The linter's environment has no JAX.
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import tensorflow as tf
from jax import lax
from jax.experimental import jax2tf

Function = Callable[[Any], Any]
Check = jax2tf.DisabledSafetyCheck


def write(
    name: str,
    function: Function,
    platforms: Sequence[str] = ("cpu",),
    unchecked: Sequence[Any] = (),
    any_rows: bool = False,
) -> None:
    converted = jax2tf.convert(
        function,
        with_gradient=False,
        polymorphic_shapes=["rows, 2"] if any_rows else None,
        native_serialization_platforms=platforms,
        native_serialization_disabled_checks=unchecked,
    )
    spec = tf.TensorSpec([None if any_rows else 2, 2])
    graph = tf.function(converted, autograph=False).get_concrete_function(spec).graph
    (node,) = (node for node in graph.as_graph_def().node if node.op == "XlaCallModule")
    node.name, node.input[:] = "y", ["x"]
    (Path(__file__).parent / f"{name}.pb").write_bytes(node.SerializeToString(deterministic=True))


def double(x: Any) -> Any:
    return x * 2


def own_kernel(x: Any) -> Any:
    return jax.ffi.ffi_call("team_norm", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)


def named_like_lapack(x: Any) -> Any:
    with jax.named_scope("lapack_sgetrf_ffi"):
        return x * 2


def lapack_elsewhere(x: Any) -> Any:
    return lax.platform_dependent(x, cpu=double, default=jnp.linalg.cholesky)


def main() -> None:
    # The modules would otherwise hold the paths of this machine.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    if jax.__version__.startswith("0.4."):
        write("old", double)
        write("old_cuda", double, ["cuda"])
        write("old_cuda_unchecked", double, ["cuda"], [Check.platform()])
        write("old_lapack", jnp.linalg.cholesky)
        write("old_lapack_elsewhere", lapack_elsewhere)
        write("old_xla_calls", lambda x: lax.approx_max_k(x, 2)[0] + jnp.tan(x[0]), any_rows=True)
        return
    write("new", named_like_lapack)
    write("new_erf", lax.erf)
    write("new_own_kernel", own_kernel, unchecked=[Check.custom_call("team_norm")])
    write("new_tpu_calls", lambda x: jnp.linalg.qr(x)[0], ["tpu"], [Check.platform()])
    write("new_both_lapack", jnp.linalg.cholesky, ["cuda", "cpu"])
    write("new_both_lapack_elsewhere", lapack_elsewhere, ["cuda", "cpu"])


if __name__ == "__main__":
    main()
