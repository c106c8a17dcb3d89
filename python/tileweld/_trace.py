"""Runs a Python function on tensors that record what is done to them."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from . import ops
from ._graph import dtypes
from ._graph.compute import tracing
from ._graph.extent import Size
from ._graph.graph import Graph
from ._graph.tensor import Tensor
from .ops._operands import Operand

_PACKAGE = str(Path(__file__).parent) + "/"


@dataclass(frozen=True)
class Spec:
    """Stands for an array. A string in `shape` names a symbolic extent."""

    __module__ = "tileweld"

    shape: Sequence[Size | str]
    dtype: Any = "float32"


def is_array(value: object) -> bool:
    """NumPy's scalars have a shape too, but count as numbers."""
    return isinstance(value, Spec | Tensor) or hasattr(value, "__dlpack__")


def is_array_list(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(map(is_array, value))


def _rank_kind(dtype: str) -> int:
    return 2 if dtype in dtypes.FLOATS else 1 if dtype in dtypes.INTEGERS else 0


def _in_place(function: Callable[[Operand, Operand], Tensor]) -> Callable[["_Argument", Operand], "_Argument"]:
    def apply(self: "_Argument", other: Operand) -> "_Argument":
        result = function(self, other)
        if _rank_kind(result.dtype) > _rank_kind(self.dtype):
            raise TypeError(f"cannot update {self} in place with a result of {result.dtype}; use astype and assign")
        self[...] = result
        return self

    return apply


class _Argument(Tensor):
    """The one kind of tensor that can be assigned to. Values that were taken from it keep what they were."""

    def copy(self) -> Tensor:
        return Tensor(self.graph, self.node)

    def __setitem__(self, key: Any, value: Operand) -> None:
        self.node = ops.assign(self, key, value).node

    __iadd__ = _in_place(ops.add)
    __isub__ = _in_place(ops.subtract)
    __imul__ = _in_place(ops.multiply)
    __itruediv__ = _in_place(ops.divide)
    __ifloordiv__ = _in_place(ops.floor_divide)
    __imod__ = _in_place(ops.remainder)
    __ipow__ = _in_place(ops.power)
    __iand__ = _in_place(ops.logical_and)
    __ior__ = _in_place(ops.logical_or)
    __ixor__ = _in_place(ops.logical_xor)


class _TracedGraph(Graph):
    def locate(self) -> str:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename.startswith(_PACKAGE):
            frame = frame.f_back
        return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else ""


def trace(
    function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any], name: str | None = None
) -> Graph:
    """The inputs are the arrays among `arguments`, then those among `keywords`. All else is passed on as it is."""
    graph = _TracedGraph(name or getattr(function, "__name__", "kernel"))
    inputs: list[tuple[Tensor, _Argument]] = []

    def declare(label: str, value: Any) -> Any:
        if is_array_list(value):
            return [declare(f"{label}[{position}]", each) for position, each in enumerate(value)]
        if not is_array(value):
            return value
        tensor = graph.input(label, tuple(value.shape), value.dtype)
        inputs.append((tensor, _Argument(graph, tensor.node)))
        return inputs[-1][1]

    positional = list(map(declare, _name_arguments(function, len(arguments)), arguments))
    with tracing(graph):
        returned = function(*positional, **{key: declare(key, value) for key, value in keywords.items()})
    results = [] if returned is None else returned if isinstance(returned, tuple | list) else [returned]
    for position, result in enumerate(results):
        if not isinstance(result, Tensor):
            raise TypeError(f"{graph.name} must return tensors, not {type(result).__name__}")
        graph.output(result, f"result{position}" if len(results) > 1 else "result")
    for original, argument in inputs:
        if argument.node is not original.node:
            graph.update(original, argument)
    return graph


def _name_arguments(function: Callable[..., Any], count: int) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return (names + [f"argument{position}" for position in range(len(names), count)])[:count]
