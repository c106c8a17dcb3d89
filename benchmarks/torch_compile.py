"""Compares the torch.compile backend with Inductor: the time of a step, and of a compilation from nothing.

Both get the same module, inputs and threads, and take turns in each round. Tuning times kernels, so it is a
step of its own: run once with --tune, then measure with the same --db.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

Step = Callable[[], list[Any]]
Wrap = Callable[[Any], Any]

BATCH, LENGTH, WIDTH, HEADS = 4, 128, 512, 8


def make_block() -> Any:
    return torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, "gelu", batch_first=True, norm_first=True)


def transformer_training(wrap: Wrap) -> Step:
    """The loss and the gradients of one block."""
    block, x, target = make_block(), torch.randn(BATCH, LENGTH, WIDTH), torch.randn(BATCH, LENGTH, WIDTH)
    x.requires_grad_()
    compute_loss = wrap(lambda x: F.mse_loss(block(x), target))

    def step() -> list[Any]:
        loss = compute_loss(x)
        return [loss, *torch.autograd.grad(loss, [x, *block.parameters()])]

    return step


def adam(wrap: Wrap) -> Step:
    """`torch.optim.Adam` on the parameters of that block."""
    parameters = list(make_block().parameters())
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    optimizer = torch.optim.Adam(parameters)
    update = wrap(lambda: optimizer.step())

    def step() -> list[Any]:
        update()
        return parameters

    return step


def distilgpt2(wrap: Wrap) -> Step:
    """The logits for one sequence."""
    import transformers

    model = wrap(transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval())
    tokens = torch.randint(50257, (1, LENGTH))

    def step() -> list[Any]:
        with torch.no_grad():
            return [model(tokens, use_cache=False).logits]

    return step


WORKLOADS = {each.__name__: each for each in (transformer_training, adam, distilgpt2)}


def make_step(workload: str, backend: str, options: dict[str, Any]) -> Step:
    def wrap(function: Any) -> Any:
        if backend == "eager":
            return function
        return torch.compile(function, backend=backend, options=options if backend == "tileweld" else None)

    torch.manual_seed(0)
    return WORKLOADS[workload](wrap)


def check(actual: list[Any], expected: list[Any], label: str) -> None:
    error = max(((a - b).norm() / b.norm()).item() for a, b in zip(actual, expected, strict=True))
    if not error < 1e-4:
        sys.exit(f"{label} differs from eager PyTorch by {error:.1e}")


def time_steps(workload: str, options: dict[str, Any], seconds: float) -> dict[str, float]:
    """The median seconds of a step."""
    steps = {backend: make_step(workload, backend, options) for backend in ("eager", "inductor", "tileweld")}
    expected = steps["eager"]()
    for backend in "inductor", "tileweld":
        check(steps[backend](), expected, f"{workload} with {backend}")
    times: dict[str, list[float]] = {backend: [] for backend in steps}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or not times["eager"]:
        for backend, step in steps.items():
            # The first call takes the caches over from the backend before.
            step()
            for _ in range(3):
                started = time.perf_counter()
                step()
                times[backend].append(time.perf_counter() - started)
    return {backend: statistics.median(values) for backend, values in times.items()}


def time_cold_compile(workload: str, backend: str, db: str | None) -> float:
    """The first step in a new process with empty caches, PyTorch's tracing included."""
    command = [sys.executable, __file__, workload, f"--first-step={backend}", *([f"--db={db}"] if db else [])]
    with tempfile.TemporaryDirectory() as folder:
        # Inductor keeps its precompiled headers below TMPDIR.
        caches = {"TMPDIR": folder, "TORCHINDUCTOR_CACHE_DIR": f"{folder}/i", "TILEWELD_CACHE": f"{folder}/t"}
        return float(subprocess.check_output(command, env=os.environ | caches).split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--db", help="the tuning database; without it, the default schedules")
    parser.add_argument("--tune", type=float, metavar="SECONDS", help="only tune, for this long a kernel")
    parser.add_argument("--cold", action="store_true", help="time compiling instead of running")
    parser.add_argument("--seconds", type=float, default=10, help="of timing for each workload")
    parser.add_argument("--first-step", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    options = {"db": flags.db or False}

    ratios = []
    for workload in flags.workloads:
        if flags.tune:
            make_step(workload, "tileweld", options | {"tune": {"time": flags.tune}})()
        elif flags.first_step:
            step, started = make_step(workload, flags.first_step, options), time.perf_counter()
            step()
            print(time.perf_counter() - started)
        else:
            if flags.cold:
                times = {name: time_cold_compile(workload, name, flags.db) for name in ("inductor", "tileweld")}
            else:
                times = time_steps(workload, options, flags.seconds)
            ratios.append(times["inductor"] / times["tileweld"])
            cells = "".join(f"  {name} {seconds * 1e3:8.2f} ms" for name, seconds in times.items())
            print(f"{workload:20}{cells}  {ratios[-1]:.2f}x", flush=True)
    if ratios:
        print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}x as fast as Inductor")


if __name__ == "__main__":
    main()
