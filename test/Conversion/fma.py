# RUN: %python %s
"""A product is fused into an FMA only where nothing else sees it."""

import numpy as np
from harness import compile_kernel

T = "tensor<67xf32>"
x = np.full(67, 1 + 2.0**-12, np.float32)
# The exact square of x exceeds the rounded one by this.
LOST = 2.0**-24


def rounding_error(negated):
    return compile_kernel(f"""
    func.func @kernel(%x: {T}, %rounded: {T}) -> ({T}, {T}) {{
      %square = tw.mul %x, %x : {T}
      %difference = tw.sub %square, %rounded : {T}
      %other = tw.neg {negated} : {T}
      return %difference, %other : {T}, {T}
    }}""")


one_user = rounding_error("%x")
target = one_user.manifest["target"]
has_fma = target["triple"].startswith("aarch64") or "fma" in target["features"]
assert (one_user(x, x * x)[0] == (LOST if has_fma else 0)).all()
assert (rounding_error("%square")(x, x * x)[0] == 0).all()
