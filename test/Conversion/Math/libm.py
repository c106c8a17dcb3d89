# RUN: %python %s
"""Kernels call libm and nothing else, on every target, and move 16-bit floats unchanged."""

import platform

import numpy as np
from harness import compile_kernel
from pointwise_kernels import FLOATS, build, check, run, tensor

SIZE = 67


def test_no_runtime_helpers(target):
    """The link fails if the code calls a function of the compiler's runtime library."""
    inputs = {element: (element, np.zeros(SIZE)) for element in [*FLOATS, "i1", "i64", "ui64"]}
    results = [
        (to, f"tw.cast %{source} : {tensor(SIZE, source)} -> {tensor(SIZE, to)}")
        for source in inputs
        for to in inputs
        if "f16" in source + to
    ]
    build(inputs, results, ["--target", target])


def test_moves_keep_nan_payloads(element, target):
    given, moved = f"tensor<19x33x{element}>", f"tensor<33x19x{element}>"
    text = f"""
    func.func @kernel(%x: {given}) -> {moved} {{
      %y = tw.transpose %x [1, 0] : {given} -> {moved}
      return %y : {moved}
    }}"""
    infinity = 0x7C00 if element == "f16" else 0x7F80
    nans = (infinity + 1 + np.arange(19 * 33) % 127).astype(np.uint16).reshape(19, 33)
    (got,) = compile_kernel(text, "--target", target)(nans.view(np.float16 if element == "f16" else np.uint16))
    assert (got.view(np.uint16) == nans.T).all()


def test_kernel_named_as_its_callee():
    x = np.linspace(-3, 3, SIZE)
    (got,) = run({"x": ("f64", x)}, [("f64", f"tw.exp %x : {tensor(SIZE, 'f64')}")], [], name="exp")
    check("exp", [x], got, np.exp(x), tolerance=1e-15)


for target in ["x86-64", "x86-64-v3", "znver4", "sapphirerapids", "cortex-a53"]:
    test_no_runtime_helpers(target)
for target in ["native", "x86-64"] if platform.machine() == "x86_64" else ["native"]:
    for element in ["f16", "bf16"]:
        test_moves_keep_nan_payloads(element, target)
test_kernel_named_as_its_callee()
