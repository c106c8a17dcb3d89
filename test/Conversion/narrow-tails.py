# RUN: %python %s
"""Vectors of a few lanes are narrowed and stored whole, whatever their count."""

import numpy as np
from harness import compile_kernel

COUNTS = [1, 2, 3, 5, 6, 7, 19]

for source, dtype in {"i64": np.int64, "f64": np.float64, "i32": np.int32}.items():
    arguments = ", ".join(f"%x{n}: tensor<{n}x{source}>" for n in COUNTS)
    results = ", ".join(f"tensor<{n}xi8>" for n in COUNTS)
    casts = "\n".join(f"%y{n} = tw.cast %x{n} : tensor<{n}x{source}> -> tensor<{n}xi8>" for n in COUNTS)
    values = ", ".join(f"%y{n}" for n in COUNTS)
    kernel = compile_kernel(f"func.func @k({arguments}) -> ({results}) {{\n{casts}\nreturn {values} : {results} }}")
    inputs = [np.arange(10, 10 + n, dtype=dtype) for n in COUNTS]
    for actual, given in zip(kernel(*inputs), inputs, strict=True):
        np.testing.assert_array_equal(actual, given)
