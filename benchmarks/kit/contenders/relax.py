"""Writes a kernel in Relax, Apache TVM's graph IR."""

from functools import reduce
from typing import Any

import tvm
from tvm import relax

from .. import ops
from ..kernel import BLOCKED, Kernel, Op, reduced_axes, walk

RELAX_NAMES = ops.SAME_NAMED | {"Rsqrt": "rsqrt", "Round": "round", "FloorMod": "floor_mod", "Mod": "mod"}


def _shape(x: Any) -> tuple[int, ...]:
    return tuple(int(extent) for extent in x.ty.shape)


def _cast(x: Any, dtype: str) -> Any:
    return x if x.ty.dtype == dtype else relax.op.astype(x, dtype)


def _matmul(op: Op, a: Any, b: Any, *bias: Any) -> Any:
    if op.attrs.get("pack_b") or any(t.layout == BLOCKED for t in op.inputs):
        raise NotImplementedError("this benchmark does not write a packed MatMul in Relax")

    def oriented(x: Any, flag: str) -> Any:
        *batch, rows, columns = range(len(_shape(x)))
        return relax.op.permute_dims(x, [*batch, columns, rows]) if op.attrs.get(flag) else x

    product = relax.op.matmul(oriented(a, "transpose_a"), oriented(b, "transpose_b"), op.output.dtype)
    return reduce(relax.op.add, bias, product)


def _compute(op: Op, args: list[Any]) -> Any:
    x = args[0]
    if function := getattr(relax.op, RELAX_NAMES.get(op.name, ""), None):
        return function(*args)
    if op.name in ops.REDUCERS:
        keep_axes = len(op.output.shape) == len(_shape(x))
        return getattr(relax.op, ops.REDUCERS[op.name])(x, list(reduced_axes(op)), keep_axes)
    match op.name:
        case "Cast" | "Reshape":
            return x
        case "Reciprocal":
            return relax.op.divide(relax.const(1, op.output.dtype), x)
        case "AddN":
            return reduce(relax.op.add, args)
        case "Select":
            return relax.op.where(_cast(x, "bool"), args[1], args[2])
        case "BroadcastTo":
            return relax.op.broadcast_to(x, op.output.shape)
        case "Transpose":
            return relax.op.permute_dims(x, op.attrs["perm"])
        case "Concat":
            return relax.op.concat(args, op.attrs["axis"])
        case "MatMul" | "BatchMatMul":
            return _matmul(op, *args)
    raise NotImplementedError(f"this benchmark does not write {op.name} in Relax")


def build_module(kernel: Kernel) -> Any:
    """A module whose `main` returns a tuple of the values of `kernel.written`."""
    builder = relax.BlockBuilder()

    def emit(x: Any) -> Any:
        return x if isinstance(x, relax.Var) else builder.emit(x)

    def apply(op: Op, args: list[Any]) -> Any:
        return emit(_cast(emit(_compute(op, args)), op.output.dtype))

    def reshape(x: Any, shape: tuple[int, ...]) -> Any:
        return x if _shape(x) == shape else emit(relax.op.reshape(x, shape))

    inputs = [relax.Var(f"input{i}", relax.TensorType(t.shape, t.dtype)) for i, t in enumerate(kernel.inputs)]
    with builder.function("main", inputs):
        with builder.dataflow():
            values = walk(kernel, inputs, lambda t: relax.const(t.value, t.dtype), apply, reshape)
            results = builder.emit_output(relax.Tuple(values))
        builder.emit_func_output(results)
    module: tvm.IRModule = builder.get()
    return module
