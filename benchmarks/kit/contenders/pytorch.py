"""The kernel as a PyTorch function, run eagerly or compiled by TorchInductor."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import ops
from ..kernel import Op, Tensor, reduced_axes, walk
from ..library import Array
from . import Contender, Job

TORCH_NAMES = {
    "power": "pow", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge",
    "equal": "eq", "not_equal": "ne", "rint": "round", "mod": "remainder",
    "Rsqrt": "rsqrt", "Reciprocal": "reciprocal",
}  # fmt: skip
REDUCERS = {"ReduceSum": "sum", "ReduceMax": "amax", "ReduceMin": "amin"}


def _conv2d(op: Op, image: Any, weights: Any) -> Any:
    top, bottom, left, right = op.attrs["pad_list"]
    image = image.permute(0, 3, 1, 2)
    if any(op.attrs["pad_list"]):
        image = torch.nn.functional.pad(image, (left, right, top, bottom))
    steps = {"stride": op.attrs["stride"][2:], "dilation": op.attrs["dilation"][2:]}
    return torch.nn.functional.conv2d(image, weights.permute(0, 3, 1, 2), **steps).permute(0, 2, 3, 1)


def _compute(op: Op, args: list[Any]) -> Any:
    name = ops.SAME_NAMED.get(op.name, op.name)
    if op.name in ops.SAME_NAMED or name in TORCH_NAMES:
        return getattr(torch, TORCH_NAMES.get(name, name))(*args)
    if name in REDUCERS:
        return getattr(torch, REDUCERS[name])(args[0], reduced_axes(op))
    match name:
        case "Transpose":
            return args[0].permute(op.attrs["perm"])
        case "Select":
            return torch.where(args[0].bool(), args[1], args[2])
        case "Conv2D":
            return _conv2d(op, *args)
    return ops.apply(torch, op, args)


def _apply(op: Op, args: list[Any]) -> Any:
    return _compute(op, args).to(getattr(torch, op.output.dtype))


def _constant(t: Tensor) -> Any:
    return torch.full((), t.value, dtype=getattr(torch, t.dtype))


class Eager(Contender):
    def __init__(self, job: Job, folder: Path) -> None:
        self._job, self._updated = job, job.kernel.updated
        self._inputs = [torch.from_numpy(np.array(x)).clone() for x in job.inputs]
        self._function: Any = self._evaluate
        self._results: list[Any] = []

    def _evaluate(self, *inputs: Any) -> list[Any]:
        values = walk(self._job.kernel, inputs, _constant, _apply)
        count = len(values) - len(self._updated)
        results = [value.contiguous() for value in values[:count]]
        for i, value in zip(self._updated, values[count:], strict=True):
            inputs[i].copy_(value)
        return results

    def reset(self) -> None:
        self._results = []
        for i in self._updated:
            self._inputs[i].numpy()[...] = self._job.inputs[i]

    def run(self) -> None:
        self._results = self._function(*self._inputs)

    def values(self) -> list[Array]:
        return [x.numpy() for x in [*self._results, *(self._inputs[i] for i in self._updated)]]


class Inductor(Eager):
    def __init__(self, job: Job, folder: Path) -> None:
        from torch._inductor import compile as inductor_compile
        from torch._inductor.cpu_vec_isa import pick_vec_isa
        from torch.fx.experimental.proxy_tensor import make_fx

        super().__init__(job, folder)
        if not pick_vec_isa():
            raise RuntimeError("this PyTorch install gives Inductor no vector instructions: not a fair rival")
        # Straight to Inductor: Dynamo's guards would only add time to each call.
        graph = make_fx(lambda *args: self._evaluate(*args), tracing_mode="fake")(*self._inputs)
        self._function = inductor_compile(graph, list(self._inputs))
