"""If, Loop and Scan."""

import functools
from collections.abc import Sequence

import onnx

from ... import ops
from ..._errors import LimitError
from ..._graph.tensor import Tensor
from ..._types.extent import Extent, Shape, Size
from ..._types.facts import Facts
from ...ops._control import ENDLESS, Branch, as_condition, fit_branch, join_branches, loop, trace_branch
from ...ops._operands import convert
from .._node import Node, converts
from .shaping import FAR

# In a loop that is written out, shapes may depend on the step.
MAX_UNROLLED_STEPS = 8


def _find_truth(node: Node, position: int) -> Size | None:
    """1 or 0, or an extent that is one of them. None if the input depends on data."""
    as_condition(node[position])
    try:
        value: Size = node.value(position).item()
    except ValueError:
        return None
    return value if isinstance(value, Extent) else int(value)


def _select_size(facts: Facts, truth: Size, a: Size, b: Size) -> Size:
    if facts.given(-truth).proves_equal(a, b):
        return a
    return b if facts.given(truth - 1).proves_equal(a, b) else b + truth * (a - b)


def _commit(node: Node, branches: Sequence[onnx.GraphProto]) -> list[Tensor]:
    """The rank cannot wait for the call, so only one branch is compiled."""
    takes_first = node.guess()
    message = f"the branches give different ranks, and only {'then' if takes_first else 'else'}_branch is compiled"
    node.graph.check(node[0] == takes_first, ValueError, message)
    return node.run(branches[not takes_first], [])


def _join_by_data(node: Node, first: Branch, second: Branch, pairs: Sequence[tuple[Shape, Shape]]) -> list[Tensor]:
    """Shapes that differ make the condition a size that depends on data. Where that cannot be, they must agree."""
    graph, facts = node.graph, node.graph.facts
    has_ranks = all(len(a) == len(b) for a, b in pairs)
    are_equal = has_ranks and all(all(map(facts.proves_equal, a, b)) for a, b in pairs)
    if are_equal or not has_ranks or graph.scope or not node.guess():
        return join_branches(node[0], first, fit_branch(graph, second, first), [a for a, _ in pairs])
    taken = convert(as_condition(node[0]), "int64")
    truth = graph.measure(node[0], lambda: taken, bound=1)
    shapes = [tuple(_select_size(facts, truth, *sizes) for sizes in zip(a, b, strict=True)) for a, b in pairs]
    # A call with the wrong proposal is repeated, so it need run neither.
    return join_branches(node[0], first, second, shapes, may_run=taken == graph.full((), truth, "int64"))


@converts("If")
def _if(node: Node) -> Sequence[Tensor]:
    branches, truth = (node.get("then_branch"), node.get("else_branch")), _find_truth(node, 0)
    if isinstance(truth, int):
        return node.run(branches[not truth], [])
    first, second = (trace_branch(node.graph, functools.partial(node.run, each, [])) for each in branches)
    if [x.dtype for x in first.values] != [x.dtype for x in second.values]:
        raise ValueError(f"the second branch gives {second.values} in the place of {first.values}")
    pairs = [(a.shape, b.shape) for a, b in zip(first.values, second.values, strict=True)]
    if truth is None:
        return _join_by_data(node, first, second, pairs)
    if any(len(a) != len(b) for a, b in pairs):
        node.graph.discard(first.body)
        node.graph.discard(second.body)
        return _commit(node, branches)
    select = functools.partial(_select_size, node.graph.facts, truth)
    return join_branches(node[0], first, second, [tuple(map(select, a, b)) for a, b in pairs])


def _find_bool(node: Node, x: Tensor) -> bool | None:
    value = node.folder.find(as_condition(x))
    return None if value is None or value.dtype == object else bool(value)


def _run_step(node: Node, step: Tensor, carried: list[Tensor]) -> tuple[list[Tensor], list[Tensor], Tensor]:
    """What the step carries, what it emits, and whether to go on."""
    body = node.get("body")
    # Some exporters give the two scalars an axis.
    scalars = zip([step, node.graph.full((), True, "bool")], body.input, strict=False)
    inputs = [x.reshape([1] * len(info.type.tensor_type.shape.dim)) for x, info in scalars]
    goes_on, *values = node.run(body, [*inputs, *carried])
    return values[: len(carried)], values[len(carried) :], goes_on


def _unroll(node: Node, count: int, carried: list[Tensor]) -> list[Tensor] | None:
    """None if the loop may stop early."""
    rows = []
    for step in range(count):
        carried, emitted, goes_on = _run_step(node, node.graph.full((), step, "int64"), carried)
        if not _find_bool(node, goes_on):
            return None
        rows.append(emitted)
    return [*carried, *map(ops.stack, zip(*rows, strict=True))]


def _count_rows(node: Node) -> tuple[Size, bool]:
    """The most rows that a scan output can have, and whether data decides if the loop starts."""
    truth = _find_truth(node, 1) if node.has(1) else 1
    (most,) = node.sizes(0) if node.has(0) else [FAR]
    if isinstance(most, int) and most >= FAR:
        raise LimitError(f"scan outputs need a trip count below {FAR}, which bounds their length")
    facts = node.graph.facts
    if truth is None:
        return facts.maximum(most, 0), True
    return _select_size(facts, truth, facts.maximum(most, 0), 0), False


@converts("Loop")
def _loop(node: Node) -> Sequence[Tensor]:
    carried = [node[position] for position in range(2, len(node.inputs))]
    has_sequences = len(node.get("body").output) > 1 + len(carried)
    length, may_stop = _count_rows(node) if has_sequences else (0, node.has(1))
    if has_sequences:
        count = node.graph.full((), length, "int64")
    else:
        count = node[0].reshape(()) if node.has(0) else node.graph.full((), ENDLESS, "int64")
    count = node.folder.simplify(ops.where(as_condition(node[1]), count, 0) if may_stop else count)
    known = node.folder.find(count)
    is_short = known is not None and known.dtype != object and 0 < known <= MAX_UNROLLED_STEPS
    if known is not None and is_short and (unrolled := _unroll(node, int(known), carried)):
        return unrolled

    def run(step: Tensor, values: list[Tensor]) -> tuple[list[Tensor], list[Tensor], Tensor | None]:
        nonlocal may_stop
        values, emitted, goes_on = _run_step(node, step, values[: len(carried)])
        is_endless = bool(_find_bool(node, goes_on))
        may_stop |= not is_endless
        return [*values, *([step + 1] if has_sequences else [])], emitted, None if is_endless else goes_on

    steps = [node.graph.full((), 0, "int64")] if has_sequences else []
    is_optional = known is None or not node.graph.facts.proves(known.item() - 1)
    last, sequences = loop(count, [*carried, *steps], run, length, is_optional=is_optional)
    if has_sequences and may_stop:
        done = ops.as_extent(last[-1])
        sequences = [ops.view(x, [done, *x.shape[1:]], lambda *i: i) for x in sequences]
    return [*last[: len(carried)], *sequences]


def _move_axis(x: Tensor, source: int, target: int) -> Tensor:
    if not -x.ndim <= min(source, target) <= max(source, target) < x.ndim:
        raise ValueError(f"axis {source or target} is out of range for rank {x.ndim}")
    order = list(range(x.ndim))
    order.insert(target % x.ndim, order.pop(source))
    return x.transpose(order)


def _list_settings(node: Node, side: str, count: int) -> list[tuple[int, int]]:
    """The axis and the direction of each sequence."""
    axes, directions = (node.get(f"scan_{side}_{name}", [0] * count) for name in ("axes", "directions"))
    if not len(axes) == len(directions) == count:
        raise ValueError(f"scan_{side}_axes and scan_{side}_directions must have {count} entries")
    return list(zip(axes, directions, strict=True))


@converts("Scan")
def _scan(node: Node) -> Sequence[Tensor]:
    if node.version < 9:
        raise LimitError("the op with a batch axis is not supported; convert the model to opset 9 or later")
    inputs, count = node.all_inputs(), node.get("num_scan_inputs")
    if not 0 < count <= len(inputs):
        raise ValueError(f"num_scan_inputs must be from 1 to {len(inputs)}")
    carried, sequences = inputs[:-count], []
    for x, (axis, is_reversed) in zip(inputs[-count:], _list_settings(node, "input", count), strict=True):
        moved = _move_axis(x, axis, 0)
        sequences.append(ops.flip(moved, 0) if is_reversed else moved)

    def run(values: list[Tensor], rows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results = node.run(node.get("body"), [*values, *rows])
        return results[: len(values)], results[len(values) :]

    last, made = ops.recur(run, carried, sequences)
    for x, (axis, is_reversed) in zip(made, _list_settings(node, "output", len(made)), strict=True):
        last.append(_move_axis(ops.flip(x, 0) if is_reversed else x, 0, axis))
    return last
