# RUN: %python %s
"""--fast-math gives up special values, not accuracy on ordinary ones."""

import numpy as np
from pointwise_kernels import check, run, tensor

x = np.geomspace(1e-30, 1e30, 1003).astype(np.float32)
y = x[::-1] ** np.float32(0.25)
shape = tensor(x.size, "f32")
ops = [("f32", f"tw.{op} : {shape}") for op in ["log %x", "max %x, %y", "min %x, %y", "div %x, %y"]]
log, larger, smaller, quotient = run({"x": ("f32", x), "y": ("f32", y)}, ops, ["--fast-math"])
check("log", [x], log, np.log(x.astype(np.float64)), tolerance=5 * 2.0**-23)
check("max", [x, y], larger, np.maximum(x, y))
check("min", [x, y], smaller, np.minimum(x, y))
check("div", [x, y], quotient, x / y, tolerance=2 * 2.0**-23)
