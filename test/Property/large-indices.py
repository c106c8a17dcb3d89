# RUN: %python %s
"""Positions and offsets past 2^31 and 2^32, in tensors that take little memory."""

import numpy as np
from harness import compile_kernel

ROWS, COLUMNS = 65_537, 32_771


def test_positions_in_a_sum():
    whole = f"tensor<{ROWS}x{COLUMNS}xi64>"
    kernel = compile_kernel(f"""
        func.func @k(%x: tensor<1x{COLUMNS}xi64>) -> tensor<{ROWS}xi64> {{
          %i = tw.iota : {whole}
          %b = tw.broadcast %x : tensor<1x{COLUMNS}xi64> -> {whole}
          %p = tw.add %i, %b : {whole}
          %s = tw.reduce sum %p over [1] : {whole} -> tensor<{ROWS}xi64>
          return %s : tensor<{ROWS}xi64>
        }}""")
    x = np.arange(COLUMNS, dtype=np.int64)[None] % 7
    first = np.arange(ROWS, dtype=np.int64) * COLUMNS
    assert first[-1] > 2**31
    np.testing.assert_array_equal(kernel(x)[0], first * COLUMNS + np.arange(COLUMNS).sum() + x.sum())


def test_one_loop_of_that_many_steps():
    kernel = compile_kernel("""
        !long = tensor<?xi8, #tw.extents<()[n] -> (n)>>
        func.func @k(%x: tensor<1xi8>) -> tensor<i8> attributes {tw.symbols = ["n"]} {
          %b = tw.broadcast %x : tensor<1xi8> -> !long
          %s = tw.reduce sum %b over [0] : !long -> tensor<i8>
          return %s : tensor<i8>
        }""")
    # The sum wraps, which leaves the steps after the last multiple of 256.
    assert kernel(np.array([3], np.int8), dims=[2**31 + 37])[0] == 111


def test_view_into_a_reshaped_broadcast():
    count, step = ROWS * COLUMNS * 4, 85_000_003
    kernel = compile_kernel(f"""
        func.func @k(%x: tensor<{ROWS}x1xf32>) -> tensor<101xf32> {{
          %b = tw.broadcast %x : tensor<{ROWS}x1xf32> -> tensor<{ROWS}x{COLUMNS * 4}xf32>
          %r = tw.reshape %b : tensor<{ROWS}x{COLUMNS * 4}xf32> -> tensor<{count}xf32>
          %v = tw.view %r affine_map<(i) -> (i * {step})> fill -1.0 : f32 : tensor<{count}xf32> -> tensor<101xf32>
          return %v : tensor<101xf32>
        }}""")
    x = np.arange(ROWS, dtype=np.float32)[:, None]
    np.testing.assert_array_equal(kernel(x)[0], np.arange(101, dtype=np.int64) * step // (COLUMNS * 4))


test_positions_in_a_sum()
test_one_loop_of_that_many_steps()
test_view_into_a_reshaped_broadcast()
