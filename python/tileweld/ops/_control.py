"""Loops and branches. Each body is traced once, whatever the count of its steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._errors import LimitError
from .._types import dtypes
from .._types.extent import Shape, Size
from ._inserts import insert
from ._operands import Operand, conform, convert, fill, find_tensors, require, reshape
from ._pointwise import logical_not
from ._shaping import view
from ._subscripts import gather

if TYPE_CHECKING:
    from .._graph.graph import Graph
    from .._graph.loops import Body
    from .._graph.tensor import Tensor

# As a count: only the condition ends the loop.
ENDLESS = 2**63 - 1


def _as_list(returned: Any) -> list[Tensor]:
    return list(returned) if isinstance(returned, tuple | list) else [returned]


def as_condition(x: Tensor) -> Tensor:
    require(x, ("bool",), "a condition")
    if x.size != 1:
        raise ValueError(f"a condition must have one element, not the shape {x.shape}")
    return reshape(x, ())


def _match(values: Sequence[Tensor], models: Sequence[Tensor], what: str) -> list[Tensor]:
    """`values` with their shapes spelled as those of `models`."""
    if len(values) != len(models):
        raise ValueError(f"{what} gives {len(values)} tensors in the place of {len(models)}")
    matched = []
    for x, model in zip(values, models, strict=True):
        if not hasattr(x, "node"):
            raise TypeError(f"{what} must give tensors, not {type(x).__name__}")
        fitted = x.graph.respell(x, model.shape)
        if (fitted.shape, fitted.dtype) != (model.shape, model.dtype):
            kind = LimitError if (x.ndim, x.dtype) == (model.ndim, model.dtype) else ValueError
            raise kind(f"{what} gives {x} in the place of {model}")
        matched.append(fitted)
    return matched


def loop(
    count: Tensor,
    carried: Sequence[Tensor],
    body: Callable[[Tensor, list[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor], Tensor | None]],
    length: Size = 0,
    *,
    reverse: bool = False,
    is_optional: bool = False,
) -> tuple[list[Tensor], list[Tensor]]:
    """The last carried tensors, and a stack of `length` rows for each tensor that a step emits.

    `body` takes a row's number and the carried tensors. It gives the next of those, what it emits, and perhaps whether
    to go on. With `reverse`, the rows count down. With `is_optional`, a loop of no steps needs nothing of the sizes.
    """
    graph = count.graph
    with graph.open_body(is_optional=is_optional) as (opened, step):
        row = fill(graph, (), length - 1, "int64") - step if reverse else step
        values, emitted, goes_on = body(row, [graph.carry(opened, x) for x in carried])
        values = _match(values, carried, "a step of the loop")
        for x in emitted:
            values.append(insert(graph.carry(opened, fill(graph, (length, *x.shape), 0, x.dtype)), row, x, 0))
        condition = None if goes_on is None else as_condition(goes_on)
    results = graph.repeat(opened, count, values, condition)
    return results[: len(carried)], results[len(carried) :]


def repeat(
    count: Operand | None, body: Callable[..., Any], *carried: Tensor, until: Callable[..., Tensor] | None = None
) -> Any:
    """Replaces `carried` by `body(step, *carried)`, `count` times, and gives the last of them.

    It stops early after a step whose results make `until` true. Without a count, only that stops it.
    """
    if not carried or len(find_tensors(carried)) < len(carried):
        raise TypeError("a loop must carry tensors, and at least one")
    if count is None and until is None:
        raise ValueError("a loop needs a count or a condition")
    if isinstance(count, float) or getattr(count, "dtype", "int64") not in dtypes.INTEGERS:
        raise TypeError(f"the count of a loop must be an integer, not {count}")

    def run(step: Tensor, values: list[Tensor]) -> tuple[list[Tensor], list[Tensor], Tensor | None]:
        values = _as_list(body(step, *values))
        return values, [], until and logical_not(as_condition(until(*values)))

    results, _ = loop(conform(carried[0].graph, ENDLESS if count is None else count, (), "int64"), carried, run)
    return results[0] if len(carried) == 1 else tuple(results)


def recur(
    body: Callable[[list[Tensor], list[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor]]],
    carried: Sequence[Tensor],
    sequences: Sequence[Tensor],
    *,
    reverse: bool = False,
) -> tuple[list[Tensor], list[Tensor]]:
    """Calls `body(carried, rows)` for the rows of `sequences`. Gives the last carried tensors and new sequences.

    `body` returns the next carried tensors, and a row of each new sequence.
    """
    if not sequences or any(x.ndim == 0 for x in sequences):
        raise ValueError("there must be a sequence, and each needs an axis")
    graph = sequences[0].graph
    sequences = graph.align(sequences, [0] * len(sequences))
    length = sequences[0].shape[0]
    if any(x.shape[0] != length for x in sequences):
        raise ValueError(f"the sequences must have one length, not {[x.shape[0] for x in sequences]}")

    def run(row: Tensor, values: list[Tensor]) -> tuple[list[Tensor], list[Tensor], None]:
        passed, emitted = body(values, [gather(x, [row]) for x in sequences])
        return _as_list(passed), _as_list(emitted), None

    return loop(fill(graph, (), length, "int64"), carried, run, length, reverse=reverse)


@dataclass(frozen=True)
class Branch:
    """One that has been traced, but not yet added to its graph."""

    body: Body
    values: list[Tensor]


def trace_branch(graph: Graph, function: Callable[[], Sequence[Tensor]]) -> Branch:
    with graph.open_body(is_optional=True) as (body, _):
        values = function()
        return Branch(body, _match(values, values, "a branch"))


def join_branches(
    condition: Tensor, first: Branch, second: Branch, shapes: Sequence[Shape], may_run: Tensor | None = None
) -> list[Tensor]:
    """The results have `shapes`, which must be those of the branch that is taken. They are 0 unless it `may_run`."""
    graph, condition = condition.graph, as_condition(condition)
    results = [fill(graph, shape, 0, x.dtype) for x, shape in zip(first.values, shapes, strict=True)]
    for branch, is_taken in (first, condition), (second, logical_not(condition)):
        with graph.reopen(branch.body):
            values = [view(x, shape, lambda *i: i) for x, shape in zip(branch.values, shapes, strict=True)]
            for x in results:
                graph.carry(branch.body, x)
        runs = is_taken if may_run is None else is_taken & may_run
        results = graph.repeat(branch.body, convert(runs, "int64"), values)
    return results


def fit_branch(graph: Graph, second: Branch, first: Branch) -> Branch:
    """`second`, with its results in the shapes of the first's."""
    with graph.reopen(second.body):
        return Branch(second.body, _match(second.values, first.values, "the second branch"))


def cond(condition: Tensor, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """What one of the two functions gives. The other neither runs nor raises its errors."""
    graph, condition = condition.graph, as_condition(condition)
    with graph.open_body(is_optional=True) as (body, _):
        values = _as_list(returned := if_true())
        first = Branch(body, _match(values, values, "a branch"))
    second = fit_branch(graph, trace_branch(graph, lambda: _as_list(if_false())), first)
    results = join_branches(condition, first, second, [x.shape for x in first.values])
    return tuple(results) if isinstance(returned, tuple | list) else results[0]
