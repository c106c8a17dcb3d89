# RUN: %python %s
"""The ops of the tensor dialect, dynamic sizes, calls, checks and constants."""

import subprocess
from pathlib import Path

import numpy as np
from harness import compile_kernel
from linalg_text import Function, uniform


def assign(whole, index, part):
    whole = whole.copy()
    whole[index] = part
    return whole


kernel = None
for n, start in (4, 2), (10, 5):
    f = Function()
    x, part, at = uniform(n, 6), uniform(2), np.array(start, np.int64)
    f.value(x, dynamic=(0,))
    f.lines += [
        "%c0 = arith.constant 0 : index",
        "%c2 = arith.constant 2 : index",
        "%n = tensor.dim %arg0, %c0 : tensor<?x6xf32>",
        "%half = arith.divui %n, %c2 : index",
        "%fewer = arith.subi %n, %c2 : index",
        f"%at64 = tensor.extract {f.value(at)}[] : tensor<i64>",
        "%at = arith.index_cast %at64 : i64 to index",
        "%shape = tensor.from_elements %c2, %half, %c2, %c2 : tensor<4xindex>",
        "%corner = tensor.extract %arg0[%fewer, %c2] : tensor<?x6xf32>",
    ]
    between = " : {0.type} to {type}"
    f.op("tensor.extract_slice {0}[1, 5] [%fewer, 3] [1, -2]" + between, x[1:-1, ::-2], x, dynamic=(0,))
    f.op("tensor.extract_slice {0}[%at, 1] [1, 4] [1, 1]" + between, x[start, 1:5], x)
    narrow = f.op("tensor.extract_slice {0}[0, 0] [%n, 4] [1, 1]" + between, x[:, :4], x, dynamic=(0,))
    into = " : {0.type} into {type}"
    f.op(
        "tensor.insert_slice {0} into {1}[%at, 1] [1, 2] [1, 3]" + into,
        assign(x, np.s_[start, 1::3], part),
        part,
        x,
        dynamic=(0,),
    )
    f.op(
        "tensor.insert_slice {0} into {1}[0, 1] [%n, 4] [1, 1]" + into,
        assign(x, np.s_[:, 1:5], narrow),
        narrow,
        x,
        dynamic=(0,),
    )
    f.op("tensor.insert %corner into {0}[%c0, %at] : {type}", assign(x, (0, start), x[-2, 2]), x, dynamic=(0,))
    f.op("tensor.collapse_shape {0} [[0, 1]]" + into, x.ravel(), x, dynamic=(0,))
    f.op(
        "tensor.expand_shape {0} [[0, 1], [2]] output_shape [%half, 2, 6]" + into, x.reshape(-1, 2, 6), x, dynamic=(0,)
    )
    f.op(
        "tensor.reshape {0}(%shape) : ({0.type}, tensor<4xindex>) -> {type}",
        narrow.reshape(2, -1, 2, 2),
        narrow,
        dynamic=(1,),
    )
    f.op("tensor.concat dim(0) {0}, {0} : ({0.type}, {0.type}) -> {type}", np.vstack([x, x]), x, dynamic=(0,))
    f.op("tensor.splat %corner[%half] : {type}", np.full(n // 2, x[-2, 2]), dynamic=(0,))
    position = "^bb0(%i: index): %j = arith.index_cast %i : index to i32\n %v = arith.sitofp %j : i32 to f32\n tensor.yield %v : f32"
    counted = np.arange(n + 3, dtype=np.float32)
    f.op("tensor.generate %n {{" + position + "}} : {type}", counted[:n], dynamic=(0,))
    f.op(
        "tensor.pad {0} low[1] high[%n] {{" + position + "}}" + between,
        assign(counted, np.s_[1:3], part),
        part,
        dynamic=(0,),
    )
    f.op("arith.constant dense<[[1.5, -2.0], [0.0, 4.0]]> : {type}", np.float32([[1.5, -2], [0, 4]]))
    f.op("arith.constant dense<[true, false, true]> : {type}", np.array([True, False, True]))
    kernel = f.check(kernel, rtol=0, atol=0)
assert kernel.call([], [5]) != 0, "5 rows are not pairs"

kernel = compile_kernel("""
module @other attributes {other.hint = 1} {
  func.func private @twice(%x: f32) -> f32 {
    %y = arith.addf %x, %x : f32
    return %y : f32
  }
  func.func @main(%n: index {tw.name = "n"}, %s: f32 {other.name = "s"}, %x: tensor<?xf32>)
      -> (tensor<?xf32> {tw.updates = 2}, f32, index) {
    %zero = arith.constant 0.0 : f32
    %positive = arith.cmpf ogt, %s, %zero : f32
    %t = scf.if %positive -> f32 {
      %u = func.call @twice(%s) : (f32) -> f32
      scf.yield %u : f32
    } else {
      scf.yield %zero : f32
    }
    %number = arith.cmpf ord, %s, %s : f32
    cf.assert %number, "s is NaN"
    %ts = tensor.splat %t[%n] : tensor<?xf32>
    %y = arith.addf %x, %ts : tensor<?xf32>
    %v = func.call @twice(%t) : (f32) -> f32
    return %y, %v, %n : tensor<?xf32>, f32, index
  }
}""")
assert kernel.manifest["dims"] == ["n"] and kernel.manifest["checks"][0]["message"] == "s is NaN"
for s, t in (3, 6), (-1, 0):
    v, n, y = kernel(np.float32(s), np.float32([1, 2]))
    assert (v, n, list(y)) == (2 * t, 2, [1 + t, 2 + t])

# Larger constants go into the weights file, also under --check and by way of tw IR.
weights, bias, mask, x = uniform(8, 20), uniform(20), uniform(20) > 0, uniform(20, 8)
text = f"""
func.func @dense(%x: tensor<20x8xf32>) -> (tensor<20x20xf32>, tensor<20xi1>) {{
  %w = arith.constant dense<"0x{weights.tobytes().hex()}"> : tensor<8x20xf32>
  %b = arith.constant dense_resource<bias> : tensor<20xf32>
  %m = arith.constant dense<{str(mask.tolist()).lower()}> : tensor<20xi1>
  %e = tensor.empty() : tensor<20x20xf32>
  %c = linalg.broadcast ins(%b : tensor<20xf32>) outs(%e : tensor<20x20xf32>) dimensions = [0]
  %y = linalg.matmul ins(%x, %w : tensor<20x8xf32>, tensor<8x20xf32>) outs(%c : tensor<20x20xf32>) -> tensor<20x20xf32>
  return %y, %m : tensor<20x20xf32>, tensor<20xi1>
}}
{{-# dialect_resources: {{builtin: {{bias: "0x04000000{bias.tobytes().hex()}"}}}} #-}}"""
translated = subprocess.check_output(["tileweld-translate", "--import-linalg"], input=text, text=True)
checking = [] if kernel.caller else ["--check"]
for source, flags in (text, checking), (translated, []):
    kernel = compile_kernel(source, *flags)
    y, m = kernel(x, np.fromfile(Path(kernel.library).with_suffix(".weights"), np.uint8))
    np.testing.assert_allclose(y, x @ weights + bias, 1e-5, 1e-5)
    np.testing.assert_array_equal(m, mask)
