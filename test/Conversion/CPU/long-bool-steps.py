# RUN: %python %s
"""A step may hold more bools than a mask register of AVX-512."""

import numpy as np
from harness import compile_kernel

random = np.random.default_rng(5)
for columns, kind, step in [
    (50, "max", "8, 16"),
    (50, "min", "8, 32"),
    (19, "max", "8, 16"),
    (201, "min", "1, 128"),
    (21, "max", "5, 21"),
]:
    source = f"""func.func @k(%x: tensor<35x{columns}xi1>) -> tensor<35xi1> {{
      %y = tw.reduce {kind} %x over [1] : tensor<35x{columns}xi1> -> tensor<35xi1>
      return %y : tensor<35xi1>
    }}"""
    schedule = f"#tw.schedule<tile = [0, 0], vector = [{step}]>"
    compile_kernel(source, "--schedule", schedule, "--target", "x86-64-v4")
    x = (random.random((35, columns)) < 0.7 / columns) ^ (kind == "min")
    np.testing.assert_array_equal(compile_kernel(source, "--schedule", schedule)(x)[0], getattr(x, kind)(axis=1))
