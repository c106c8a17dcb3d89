"""Compiles pointwise `tw` ops on vectors of values, and runs them in this process."""

import numpy as np
from harness import compile_kernel

# Precision, and the exponents of the smallest and largest normal numbers.
FLOATS = {"f16": (11, -14, 15), "bf16": (8, -126, 127), "f32": (24, -126, 127), "f64": (53, -1022, 1023)}
INTEGERS = {f"{u}i{bits}": np.dtype(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)}
# How values are held outside a kernel. NumPy has no bfloat16.
DTYPES = {"i1": np.bool_, "f16": np.float16, "bf16": np.float32, "f32": np.float32, "f64": np.float64} | INTEGERS


def round_once(values, element):
    """To nearest even, through long double, which holds every value of every type."""
    precision, lowest, highest = FLOATS[element]
    exact = np.asarray(values).astype(np.longdouble)
    unit = np.ldexp(np.longdouble(1), np.maximum(np.frexp(exact)[1], lowest + 1) - precision)
    rounded = np.rint(exact / unit) * unit
    overflows = np.abs(rounded) >= np.ldexp(np.longdouble(1), highest + 1)
    return np.where(overflows, rounded * np.inf, rounded).astype(DTYPES[element])


def to_memory(values, element):
    values = np.ascontiguousarray(values, DTYPES[element])
    return (values.view(np.uint32) >> 16).astype(np.uint16) if element == "bf16" else values


def from_memory(stored, element):
    return (stored.astype(np.uint32) << 16).view(np.float32) if element == "bf16" else stored


def tensor(size, element):
    return f"tensor<{size}x{element}>"


def build(inputs, results, flags, name="kernel"):
    """`inputs` maps names to (element, values). `results` lists (element, op), and op i defines %i."""
    size = len(next(iter(inputs.values()))[1])
    arguments = ", ".join(f"%{argument}: {tensor(size, element)}" for argument, (element, _) in inputs.items())
    types = ", ".join(tensor(size, element) for element, _ in results)
    body = "".join(f"  %{i} = {op}\n" for i, (_, op) in enumerate(results))
    values = ", ".join(f"%{i}" for i in range(len(results)))
    text = f"func.func @{name}({arguments}) -> ({types}) {{\n{body}  return {values} : {types}\n}}\n"
    return compile_kernel(text, *flags)


def run(inputs, results, flags, name="kernel"):
    kernel = build(inputs, results, flags, name)
    outputs = kernel(*(to_memory(values, element) for element, values in inputs.values()))
    return [from_memory(x, element) for x, (element, _) in zip(outputs, results, strict=True)]


def check(what, operands, got, want, tolerance=0.0, signed_zeros=True):
    """`tolerance` is relative, and 0 demands the same value."""
    want = np.asarray(want).astype(got.dtype)
    right = got == want
    if got.dtype.kind == "f":
        if tolerance:
            scale = np.maximum(np.abs(want), np.finfo(got.dtype).tiny).astype(np.longdouble)
            right |= np.isfinite(want) & (np.abs(got.astype(np.longdouble) - want) <= tolerance * scale)
            right |= (got == 0) & (np.abs(want) < np.finfo(np.float32).tiny) & (got.dtype == np.float32)
        if signed_zeros:
            right &= np.signbit(got) == np.signbit(want)
        right |= np.isnan(got) & np.isnan(want)
    at = right.argmin()
    assert right[at], f"{what} of {[x[at] for x in operands]} is {got[at]}, not {want[at]} ({(~right).sum()} wrong)"
