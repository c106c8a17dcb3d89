"""A kernel's JSON as the PyTorch function that its user would write. Knows only the commonest ops."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

Desc = dict[str, Any]

POINTWISE: dict[str, Callable[..., torch.Tensor]] = {
    "Abs": torch.abs, "Add": torch.add, "Equal": torch.eq, "Exp": torch.exp, "Greater": torch.gt,
    "GreaterEqual": torch.ge, "Less": torch.lt, "LessEqual": torch.le, "Log": torch.log, "Maximum": torch.maximum,
    "Minimum": torch.minimum, "Mul": torch.mul, "Neg": torch.neg, "Pow": torch.pow, "RealDiv": torch.div,
    "Reciprocal": torch.reciprocal, "Rsqrt": torch.rsqrt, "Sqrt": torch.sqrt, "Sub": torch.sub, "Tanh": torch.tanh,
    "TensorAdd": torch.add, "Erf": torch.erf, "ReLU": torch.relu, "Sigmoid": torch.sigmoid,
}  # fmt: skip
REDUCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "ReduceSum": torch.sum,
    "ReduceMax": torch.amax,
    "ReduceMin": torch.amin,
}
# The library that PyTorch calls for each.
CONTRACTIONS = {"MatMul": "cuBLAS", "BatchMatMul": "cuBLAS", "Conv2D": "cuDNN"}
ASSIGNS = ("InplaceAssign", "Assign")


def flatten(groups: list[list[Desc]] | None) -> list[Desc]:
    return [tensor for group in groups or [] for tensor in group]


def get_attributes(op: Desc) -> Desc:
    return {attribute["name"]: attribute["value"] for attribute in op["attr"] or []}


def multiply(op: Desc, a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    attributes = get_attributes(op)
    if attributes.get("pack_b") or any(x.get("format") == "FRACTAL_NZ" for x in flatten(op["input_desc"])):
        raise NotImplementedError("no PyTorch form of a packed or blocked matrix")
    a = a.mT if attributes.get("transpose_a") else a
    b = b.mT if attributes.get("transpose_b") else b
    if bias is None:
        return a @ b
    return torch.addmm(bias, a, b) if a.ndim == b.ndim == 2 else a @ b + bias


def convolve(op: Desc, image: torch.Tensor, filters: torch.Tensor) -> torch.Tensor:
    """The permutations move nothing: they make PyTorch's channels-last tensors."""
    attributes = get_attributes(op)
    if image.ndim != 4:
        raise NotImplementedError("no PyTorch form of a blocked convolution")
    top, bottom, left, right = attributes.get("pad_list", [0] * 4)
    if (top, left) != (bottom, right):
        image, top, left = functional.pad(image, (0, 0, left, right, top, bottom)), 0, 0
    result = functional.conv2d(
        image.permute(0, 3, 1, 2),
        filters.permute(0, 3, 1, 2),
        stride=attributes.get("stride", [1])[-2:],
        padding=(top, left),
        dilation=attributes.get("dilation", [1])[-2:],
        groups=attributes.get("groups", attributes.get("group", 1)),
    )
    return result.permute(0, 2, 3, 1)


def apply(op: Desc, operands: list[torch.Tensor]) -> torch.Tensor:
    """The caller gives the value the result's shape and type."""
    name, x = op["name"], operands[0]
    if name in POINTWISE:
        return POINTWISE[name](*operands)
    if name in REDUCTIONS:
        axes = get_attributes(op).get("axis", [])
        return REDUCTIONS[name](x, list(range(x.ndim)) if axes == [] else axes)
    match name:
        case "Cast" | "Reshape":
            return x
        case "MatMul" | "BatchMatMul":
            return multiply(op, *operands)
        case "Conv2D":
            return convolve(op, *operands)
        case "GeLU":
            return functional.gelu(x, approximate="tanh")
        case "AddN":
            return functools.reduce(torch.add, operands)
        case "Select":
            return torch.where(x.bool(), operands[1], operands[2])
        case "BroadcastTo":
            return x.broadcast_to(op["output_desc"][0]["shape"])
        case "Transpose":
            return x.permute(get_attributes(op)["perm"])
    raise NotImplementedError(f"no PyTorch form of {name}")


class TorchKernel:
    """With `widen`, it computes in float32 between the casts, as Tileweld does."""

    def __init__(self, path: Path, device: str, widen: bool = False) -> None:
        desc = json.loads(path.read_text())
        self.device, self.widen, self.ops = device, widen, desc["op_desc"]
        self.contractions = [op for op in self.ops if op["name"] in CONTRACTIONS]
        self.inputs = [tensor["tensor_name"] for tensor in flatten(desc["input_desc"])]
        fake = {op["output_desc"][0]["tensor_name"] for op in self.ops if get_attributes(op).get("fake_output")}
        self.outputs = [tensor["tensor_name"] for tensor in desc["output_desc"] if tensor["tensor_name"] not in fake]

    def get_type(self, tensor: Desc) -> torch.dtype:
        dtype: torch.dtype = getattr(torch, tensor["data_type"])
        return torch.float32 if self.widen and dtype in (torch.float16, torch.bfloat16) else dtype

    def read(self, tensor: Desc, values: dict[str, torch.Tensor]) -> torch.Tensor:
        if tensor.get("value") is not None:
            value = torch.full((), tensor["value"], dtype=getattr(torch, tensor["data_type"]), device=self.device)
        else:
            value = values[tensor["tensor_name"]].reshape(tensor["shape"])
        return value.to(self.get_type(tensor))

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        """Updates inputs in place, and returns the outputs that are not fake."""
        values = dict(zip(self.inputs, inputs, strict=True))
        for op in self.ops:
            given, result = flatten(op["input_desc"]), op["output_desc"][0]
            operands = [self.read(tensor, values) for tensor in given]
            if op["name"] in ASSIGNS:
                values[given[0]["tensor_name"]] = operands[1]
                values[result["tensor_name"]] = operands[-1]
                continue
            dtype = getattr(torch, result["data_type"]) if op["name"] == "Cast" else self.get_type(result)
            values[result["tensor_name"]] = apply(op, operands).to(dtype).reshape(result["shape"])
        outputs = [values[name].contiguous() for name in self.outputs]
        for name, tensor in zip(self.inputs, inputs, strict=True):
            if values[name] is not tensor:
                tensor.copy_(values[name].reshape(tensor.shape))
        return outputs
