"""The kernel as a JAX function, compiled by XLA."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import ops
from ..kernel import Kernel, Op, walk
from ..library import Array
from . import Contender, Job


def _apply(op: Op, args: list[Any]) -> Any:
    if op.name == "Rsqrt":
        return jax.lax.rsqrt(args[0])
    if op.name == "Conv2D":
        pads, layouts = op.attrs["pad_list"], ("NHWC", "OHWI", "NHWC")
        steps = (op.attrs["stride"][2:], (pads[:2], pads[2:]), None, op.attrs["dilation"][2:])
        return jax.lax.conv_general_dilated(args[0], args[1], *steps, layouts).astype(op.output.dtype)
    if "MatMul" in op.name:
        args = [x.astype(op.output.dtype) for x in args]
    return ops.apply(jnp, op, args).astype(op.output.dtype)


def lower(kernel: Kernel) -> Any:
    """Traces a function that returns the updated inputs, which are donated, and then the results."""

    def evaluate(*inputs: Any) -> list[Any]:
        values = walk(kernel, inputs, lambda t: jnp.asarray(t.value, t.dtype), _apply)
        # In this order, because a donated buffer goes to the first result that it fits.
        return values[len(kernel.results) :] + values[: len(kernel.results)]

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", any(t.dtype.endswith(("int64", "float64")) for t in kernel.inputs))
    types = [jax.ShapeDtypeStruct(t.shape, t.dtype) for t in kernel.inputs]
    return jax.jit(evaluate, donate_argnums=kernel.updated, keep_unused=True).lower(*types)


class Xla(Contender):
    def __init__(self, job: Job, folder: Path) -> None:
        self._given, self._updated = job.inputs, job.kernel.updated
        self._function = lower(job.kernel).compile()
        self._inputs = [jnp.array(x) for x in job.inputs]
        self._results: list[Any] = []

    def reset(self) -> None:
        self._results = []
        for i in self._updated:
            self._inputs[i] = jnp.array(self._given[i]).block_until_ready()

    def run(self) -> None:
        self._results = self._function(*self._inputs)
        self._results[-1].block_until_ready()

    def values(self) -> list[Array]:
        count = len(self._updated)
        return [np.asarray(x) for x in self._results[count:] + self._results[:count]]
