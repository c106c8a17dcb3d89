#!/usr/bin/env python3
"""Checks prebuilt GPU kernels against PyTorch, and times them beside torch.compile, eager PyTorch and a copy.

A kernel with one matrix product or convolution is also timed beside cuBLAS or cuDNN, doing just that op as PyTorch
calls it, and beside torch.compile's max-autotune mode. Like Tileweld, no contender multiplies float32 as TF32.

FOLDER is what prepare.py wrote; this machine needs only PyTorch. Each contender is replayed from a CUDA graph, on
enough sets of tensors that they do not stay in the L2 cache. Libraries built with --emulate are checked on the host,
and not timed.
"""

import argparse
import ctypes
import json
import math
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch_kernel import CONTRACTIONS, TorchKernel, apply, flatten  # type: ignore[import-not-found]

TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 2e-2, torch.float32: 2e-4, torch.float64: 1e-10}
RIVALS = ("torch.compile", "max-autotune", "eager", "cuBLAS", "cuDNN", "copy")
LARGE_BYTES = 50e6
MAX_SETS = 256
SAMPLES = 15


def draw(argument: dict[str, Any], device: str, is_signed: bool) -> torch.Tensor:
    dtype, shape = getattr(torch, argument["type"]), argument["shape"]
    if dtype.is_floating_point:
        values = torch.randn(shape, device=device) / 4 if is_signed else torch.rand(shape, device=device) + 0.5
        return values.to(dtype)
    return torch.randint(2 if dtype == torch.bool else 8, shape, device=device).to(dtype)


class Call:
    """A library, with one set of tensors."""

    def __init__(self, library: Path, manifest: dict[str, Any], device: str) -> None:
        self.entry = getattr(ctypes.CDLL(str(library.resolve())), manifest["entry"])
        self.device = device
        self.roles = [argument["role"] for argument in manifest["arguments"]]
        # Long sums of positive products are all alike, and would hide an element in the wrong place.
        is_signed = bool(TorchKernel(library.with_suffix(".kernel"), device).contractions)
        self.tensors = [draw(argument, device, is_signed) for argument in manifest["arguments"]]
        self.workspace = torch.empty(manifest["workspace_bytes"], dtype=torch.uint8, device=device)
        pointers = [tensor.data_ptr() for tensor in (*self.tensors, self.workspace)]
        self.args = (ctypes.c_void_p * len(pointers))(*pointers)

    def select(self, *roles: str) -> list[torch.Tensor]:
        return [tensor for tensor, role in zip(self.tensors, self.roles, strict=True) if role in roles]

    def count_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.select("input", "inout") + self.select("inout", "output"))

    def run(self) -> None:
        stream = torch.cuda.current_stream().cuda_stream if self.device == "cuda" else None
        if status := self.entry(self.args, None, ctypes.c_void_p(stream)):
            raise RuntimeError(f"the kernel returned {status}")


def count_wrong(got: torch.Tensor, want: torch.Tensor, tolerance: float) -> int:
    want = want.to(got.dtype).reshape(got.shape)
    if not got.dtype.is_floating_point:
        return int((got != want).sum())
    # A sum that cancels keeps the error of its terms.
    magnitudes = want[want.isfinite() & (want != 0)].abs().float()
    typical = float(magnitudes.median()) if magnitudes.numel() else 0.0
    return int((~torch.isclose(got, want, rtol=tolerance, atol=tolerance * typical, equal_nan=True)).sum())


def check(call: Call, source: Path) -> None:
    inputs = [tensor.clone() for tensor in call.select("input", "inout")]
    outputs = TorchKernel(source, call.device, widen=True)(*inputs)
    call.run()
    results = call.select("input", "inout") + call.select("output")
    for index, (got, want) in enumerate(zip(results, inputs + outputs, strict=True)):
        if wrong := count_wrong(got, want, TOLERANCES.get(got.dtype, 0)):
            raise RuntimeError(f"{wrong} of the {got.numel()} elements of tensor {index} differ from PyTorch's")


def time_us(run: Callable[[Call], object], calls: list[Call]) -> float:
    for call in calls:
        run(call)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # Were the results freed, the next call would write to the same, cached memory.
        results = [run(call) for call in calls]
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    samples = []
    for _ in range(SAMPLES):
        graph.replay()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        samples.append(start.elapsed_time(stop) * 1e3 / len(results))
    return float(statistics.median(samples))


def time_contraction(kernel: TorchKernel, calls: list[Call]) -> dict[str, float]:
    if len(kernel.contractions) != 1:
        return {}
    (op,) = kernel.contractions
    factors = [{"type": x["data_type"], "shape": x["shape"]} for x in flatten(op["input_desc"])[:2]]
    operands = {call: [draw(factor, "cuda", is_signed=True) for factor in factors] for call in calls}
    torch.compiler.reset()
    tuned = torch.compile(kernel, fullgraph=True, dynamic=False, mode="max-autotune-no-cudagraphs")
    return {
        CONTRACTIONS[op["name"]]: time_us(lambda call: apply(op, operands[call]), calls),
        "max-autotune": time_us(lambda call: tuned(*call.select("input", "inout")), calls),
    }


def time_all(make_call: Callable[[], Call], source: Path, moved: int) -> dict[str, float]:
    cache = torch.cuda.get_device_properties(0).L2_cache_size
    calls = [make_call() for _ in range(min(math.ceil(2 * cache / moved) + 1, MAX_SETS))]
    eager = TorchKernel(source, "cuda")
    torch.compiler.reset()
    compiled = torch.compile(eager, fullgraph=True, dynamic=False)
    halves = {call: torch.empty((2, moved // 32 * 16), dtype=torch.uint8, device="cuda") for call in calls}
    return {
        "tileweld": time_us(Call.run, calls),
        "torch.compile": time_us(lambda call: compiled(*call.select("input", "inout")), calls),
        "eager": time_us(lambda call: eager(*call.select("input", "inout")), calls),
        "copy": time_us(lambda call: halves[call][0].copy_(halves[call][1]), calls),
    } | time_contraction(eager, calls)


def measure(library: Path) -> dict[str, Any]:
    manifest = json.loads(library.with_suffix(".manifest.json").read_text())
    source = library.with_suffix(".kernel")
    device = "cpu" if manifest["target"]["emulated"] else "cuda"
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU; libraries built with --emulate can be checked without one")
    call = Call(library, manifest, device)
    check(call, source)
    moved = call.count_bytes()
    times = time_all(lambda: Call(library, manifest, device), source, moved) if device == "cuda" else {}
    return {"kernel": library.stem, "bytes": moved, "us": times}


def summarize(rows: list[dict[str, Any]]) -> None:
    large = [row for row in rows if row["bytes"] > LARGE_BYTES]
    for rival, title, chosen in [
        *((rival, "kernels", rows) for rival in RIVALS),
        ("copy", "kernels over 50 MB", large),
    ]:
        if ratios := [row["us"][rival] / row["us"]["tileweld"] for row in chosen if rival in row["us"]]:
            mean = statistics.geometric_mean(ratios)
            print(f"speed against {rival}: {mean:.2f}x geomean, {min(ratios):.2f}x worst, {len(ratios)} {title}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--json", type=Path, help="write every figure here")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    libraries = sorted(options.folder.glob("*.so"))
    rows = []
    for library in libraries:
        try:
            rows.append(row := measure(library))
        except RuntimeError as error:
            print(f"{library.stem}: FAILED: {error}", flush=True)
            continue
        print(
            f"{library.stem}: right", *(f"{name} {us:.1f} us" for name, us in row["us"].items()), sep=", ", flush=True
        )
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    summarize(rows)
    print(f"{len(rows)} of {len(libraries)} kernels are right")
    return 0 if rows and len(rows) == len(libraries) else 1


if __name__ == "__main__":
    sys.exit(main())
