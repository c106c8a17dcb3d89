"""`x[key]`, and assignment to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._graph import dtypes
from .._graph.extent import Extent, Size, as_size
from ._operands import Operand, broadcast_shapes, conform, convert, fill, require, reshape, resolve_axis
from ._pointwise import where
from ._shaping import view

if TYPE_CHECKING:
    from .._graph.tensor import Tensor


@dataclass(frozen=True)
class _Range:
    start: Size
    step: int
    count: Size


def _resolve_slice(key: slice, size: Size) -> _Range:
    """Symbolic bounds cannot be clamped, so they must lie within the axis."""
    start, stop, step = (None if part is None else as_size(part) for part in (key.start, key.stop, key.step))
    if isinstance(step, Extent) or step == 0:
        raise ValueError(f"the step of a slice must be a constant other than 0, not {step}")
    if not any(isinstance(part, Extent) for part in (start, stop, size)):
        chosen = range(size)[start:stop:step]  # type: ignore[arg-type, index]
        return _Range(chosen.start, chosen.step, len(chosen))
    step = step or 1
    first = (0 if step > 0 else size - 1) if start is None else _from_either_end(start, size)
    end = (size if step > 0 else -1) if stop is None else _from_either_end(stop, size)
    distance = end - first if step > 0 else first - end
    count = (distance + abs(step) - 1) // abs(step)
    return _Range(first, step, max(count, 0) if isinstance(count, int) else count)


def _from_either_end(position: Size, size: Size) -> Size:
    return position + size if (position if isinstance(position, int) else position.factor) < 0 else position


def _resolve_position(key: Any, size: Size) -> _Range:
    position = _from_either_end(as_size(key), size)
    if isinstance(position, int) and isinstance(size, int) and not 0 <= position < size:
        raise IndexError(f"index {key} is out of range for an axis of {size}")
    return _Range(position, 1, 1)


def _spell_out(key: Any, rank: int) -> list[Any]:
    """One entry for each axis, and None for each new one."""
    entries = list(key) if isinstance(key, tuple) else [key]
    dots = [position for position, entry in enumerate(entries) if entry is ...]
    missing = rank - sum(entry is not None and entry is not ... for entry in entries)
    if missing < 0 or len(dots) > 1:
        raise IndexError(f"too many indices for rank {rank}")
    if any(isinstance(entry, bool | str | list) for entry in entries):
        raise TypeError("an index is an integer, a slice, None, an ellipsis or a tensor of integers")
    at = dots[0] if dots else len(entries)
    entries[at : at + 1] = [slice(None)] * missing
    return entries


def _resolve(x: Tensor, entries: Sequence[Any]) -> tuple[list[_Range], list[Size]]:
    """The range of each axis of `x`, and the shape of the selection."""
    ranges: list[_Range] = []
    shape: list[Size] = []
    for entry in entries:
        if entry is None:
            shape.append(1)
        elif isinstance(entry, slice):
            ranges.append(_resolve_slice(entry, x.shape[len(ranges)]))
            shape.append(ranges[-1].count)
        else:
            ranges.append(_resolve_position(entry, x.shape[len(ranges)]))
    return ranges, shape


def _gather_slices(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The slices along `axis` that `indices` name. One that is negative or out of range gives zeros."""
    axis = resolve_axis(axis, x.ndim)
    require(indices, dtypes.INTEGERS, "an index")
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    return x.graph.emit(
        "gather", [x, indices], shape, x.dtype, f"{{0}}[{{1}}] axis {axis} : {{t[0]}}, {{t[1]}} -> {{r}}", axis=axis
    )


def _wrap(index: Tensor, size: Size) -> Tensor:
    require(index, dtypes.INTEGERS, "an index")
    index = convert(index, "int64")
    return where(index < 0, index + size, index)


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The slices along `axis` that `indices` name. One that is out of range gives zeros."""
    return _gather_slices(x, _wrap(indices, x.shape[resolve_axis(axis, x.ndim)]), axis)


def gather(x: Tensor, indices: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Indexes the axes from `axis` on with tensors that broadcast. An index below 0 or too large gives zeros."""
    if len(indices) == 1:
        return _gather_slices(x, indices[0], axis)
    sizes = x.shape[axis : axis + len(indices)]
    flat = fill(x.graph, broadcast_shapes(*(index.shape for index in indices)), 0, "int64")
    inside = fill(x.graph, flat.shape, True, "bool")
    count: Size = 1
    for index, size in zip(indices, sizes, strict=True):
        require(index, dtypes.INTEGERS, "an index")
        index = convert(index, "int64")
        flat, inside, count = flat * size + index, inside & (index >= 0) & (index < size), count * size
    merged = reshape(x, (*x.shape[:axis], count, *x.shape[axis + len(indices) :]))
    return _gather_slices(merged, where(inside, flat, -1), axis)


def subscript(x: Tensor, key: Any) -> Tensor:
    """NumPy's indexing, where tensors in `key` must be neighbours, and stand beside slices only."""
    for entry in key if isinstance(key, tuple) else [key]:
        # An index variable of `tileweld.compute`.
        if hasattr(entry, "read_element"):
            element: Tensor = entry.read_element(x, key if isinstance(key, tuple) else [key])
            return element
    entries = _spell_out(key, x.ndim)
    picked = [position for position, entry in enumerate(entries) if hasattr(entry, "node")]
    ranges, shape = _resolve(x, [slice(None) if at in picked else entry for at, entry in enumerate(entries)])
    box = view(
        x, [r.count for r in ranges], lambda *i: [r.start + r.step * at for r, at in zip(ranges, i, strict=True)]
    )
    if not picked:
        return reshape(box, shape)
    if picked != list(range(picked[0], picked[-1] + 1)) or len(shape) != len(entries):
        raise IndexError("tensors in an index must be neighbours, and cannot be mixed with integers")
    indices = [_wrap(entries[position], shape[position]) for position in picked]
    return gather(reshape(box, shape), indices, picked[0])


def assign(x: Tensor, key: Any, value: Operand) -> Tensor:
    """What `x` would hold after `x[key] = value`. `key` is a mask, or has no tensor in it."""
    if hasattr(key, "node") and key.dtype == "bool":
        if getattr(value, "ndim", 0) != 0 or key.shape != x.shape[: key.ndim]:
            raise ValueError(f"a mask must begin like the shape {x.shape}, and can assign only one value")
        mask = reshape(key, key.shape + (1,) * (x.ndim - key.ndim))
        return where(mask, conform(x.graph, value, x.shape, x.dtype), x)
    entries = _spell_out(key, x.ndim)
    if any(hasattr(entry, "node") for entry in entries):
        raise IndexError("cannot assign at a tensor of indices; use tileweld.ops.scatter")
    ranges, shape = _resolve(x, entries)
    box = reshape(conform(x.graph, value, tuple(shape), x.dtype), [r.count for r in ranges])
    if all(r == _Range(0, 1, size) for r, size in zip(ranges, x.shape, strict=True)):
        return box

    def measure(indices: Sequence[Size]) -> list[tuple[Size, int]]:
        """Along each axis, the distance from the start of the range, and its step."""
        return [
            (at - r.start if r.step > 0 else r.start - at, abs(r.step)) for r, at in zip(ranges, indices, strict=True)
        ]

    def locate(*indices: Size) -> list[Size]:
        return [distance // step for distance, step in measure(indices)]

    inside = view(fill(x.graph, box.shape, True, "bool"), x.shape, locate, False)
    if any(abs(r.step) > 1 for r in ranges):
        one = fill(x.graph, (1,) * x.ndim, True, "bool")
        inside &= view(one, x.shape, lambda *i: [distance % step for distance, step in measure(i)], False)
    return where(inside, view(box, x.shape, locate), x)
