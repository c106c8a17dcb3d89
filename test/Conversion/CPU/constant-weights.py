# RUN: %python %s %t
"""Weights that were packed when compiling are read where they lie, and give the same results."""

from pathlib import Path

import numpy as np
from harness import Kernel
from tuning import run

random = np.random.default_rng(3)
x, filters, weights = (
    random.integers(-2, 3, shape).astype(np.float32) for shape in [(1, 9, 7, 20), (256, 3, 3, 20), (96, 256)]
)
np.save("filters", filters)
np.save("weights", weights)
Path("k.mlir").write_text("""
func.func @k(%x: tensor<1x9x7x20xf32>, %f: tensor<256x3x3x20xf32> {tw.name = "f"}, %w: tensor<96x256xf32> {tw.name = "w"})
    -> tensor<12x96xf32> {
  %sums = tw.conv %x, %f strides [2, 2] dilations [1, 1] padding [0, 0, 0, 0] {groups = 1}
      : tensor<1x9x7x20xf32>, tensor<256x3x3x20xf32> -> tensor<1x4x3x256xf32>
  %rows = tw.reshape %sums : tensor<1x4x3x256xf32> -> tensor<12x256xf32>
  %y = tw.matmul %rows, %w {transpose_rhs} : tensor<12x256xf32>, tensor<96x256xf32> -> tensor<12x96xf32>
  return %y : tensor<12x96xf32>
}""")
run("tileweld-compile", "k.mlir", "-o", "k.so", "--no-db", "--constant", "f=filters.npy", "--constant", "w=weights.npy")
kernel = Kernel(Path("k.so").absolute())
assert ["direct_columns = true" in schedule for schedule in kernel.manifest["schedules"]] == [True, True]

windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2]
expected = np.einsum("nhwcij,oijc->nhwo", windows, filters).reshape(12, 256) @ weights.T
np.save("x", x)
run("tileweld-run", "k.so", "--samples=0", "-o", ".", f"--input={kernel.arguments[0]['name']}=x.npy")
np.testing.assert_array_equal(np.load(kernel.arguments[-1]["name"] + ".npy"), expected)

# No fusion rearranges a depthwise filter.
depthwise = random.integers(-2, 3, (20, 3, 3, 1)).astype(np.float32)
x = random.integers(-2, 3, (1, 34, 34, 20)).astype(np.float32)
np.save("depthwise", depthwise)
np.save("x", x)
Path("d.mlir").write_text("""
func.func @d(%x: tensor<1x34x34x20xf32> {tw.name = "x"}, %f: tensor<20x3x3x1xf32> {tw.name = "f"})
    -> (tensor<1x32x32x20xf32> {tw.name = "y"}) {
  %y = tw.conv %x, %f strides [1, 1] dilations [1, 1] padding [0, 0, 0, 0] {groups = 20}
      : tensor<1x34x34x20xf32>, tensor<20x3x3x1xf32> -> tensor<1x32x32x20xf32>
  return %y : tensor<1x32x32x20xf32>
}""")
run("tileweld-compile", "d.mlir", "-o", "d.so", "--no-db", "--constant", "f=depthwise.npy")
assert len(Kernel(Path("d.so").absolute()).manifest["schedules"]) == 1
run("tileweld-run", "d.so", "--samples=0", "-o", ".", "--input=x=x.npy")
windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
np.testing.assert_array_equal(np.load("y.npy"), np.einsum("nhwcij,cij->nhwc", windows, depthwise[..., 0]))

# A vocabulary is padded to whole panels, which the result does not show.
table, x = (random.integers(-2, 3, shape).astype(np.float32) for shape in [(2051, 130), (2, 7, 130)])
np.save("table", table[None])
np.save("x", x)
Path("v.mlir").write_text("""
func.func @v(%x: tensor<2x7x130xf32> {tw.name = "x"}, %t: tensor<1x2051x130xf32> {tw.name = "t"})
    -> (tensor<2x7x2051xf32> {tw.name = "y"}) {
  %both = tw.broadcast %t : tensor<1x2051x130xf32> -> tensor<2x2051x130xf32>
  %y = tw.matmul %x, %both {transpose_rhs} : tensor<2x7x130xf32>, tensor<2x2051x130xf32> -> tensor<2x7x2051xf32>
  return %y : tensor<2x7x2051xf32>
}""")
run("tileweld-compile", "v.mlir", "-o", "v.so", "--no-db", "--constant", "t=table.npy")
assert "direct_columns = true" in Kernel(Path("v.so").absolute()).manifest["schedules"][0]
run("tileweld-run", "v.so", "--samples=0", "-o", ".", "--input=x=x.npy")
np.testing.assert_array_equal(np.load("y.npy"), x @ table.T)
