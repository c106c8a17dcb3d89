# RUN: %python %s
"""Positions and offsets past 2^31 and 2^32, in tensors that take little memory."""

import ctypes
import mmap

import numpy as np
from harness import compile_kernel

ROWS, COLUMNS = 65_537, 32_771
MAP_NORESERVE = 0x4000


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


def test_offsets_in_memory():
    whole, step = f"tensor<{ROWS}x{COLUMNS * 2}xi8>", 655
    kernel = compile_kernel(f"""
        func.func @k(%x: {whole}, %i: tensor<3xi32>) -> (tensor<101x5xi8>, tensor<3x{COLUMNS * 2}xi8>) {{
          %v = tw.view %x affine_map<(i, j) -> (i * {step} + 36, j)> fill -1 : i8 : {whole} -> tensor<101x5xi8>
          %g = tw.gather %x[%i] axis 0 : {whole}, tensor<3xi32> -> tensor<3x{COLUMNS * 2}xi8>
          return %v, %g : tensor<101x5xi8>, tensor<3x{COLUMNS * 2}xi8>
        }}""")
    # Only the pages that are written take memory.
    pages = mmap.mmap(-1, ROWS * COLUMNS * 2, mmap.MAP_PRIVATE | MAP_NORESERVE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    x = np.frombuffer(pages, np.int8).reshape(ROWS, -1)
    x[36::step, :5] = np.arange(1, 102)[:, None]
    rows = np.array([ROWS - 1, 36, 36 + 60 * step], np.int32)
    assert x.size > 2**32 and kernel.manifest["workspace_bytes"] == 0
    viewed, gathered = np.zeros((101, 5), np.int8), np.zeros((3, COLUMNS * 2), np.int8)
    args = (ctypes.c_void_p * 5)(*(array.ctypes.data for array in (x, rows, viewed, gathered)))
    assert kernel.get_function()(args, None, None) == 0
    np.testing.assert_array_equal(viewed, x[36::step, :5])
    np.testing.assert_array_equal(gathered, x[rows])


test_positions_in_a_sum()
test_one_loop_of_that_many_steps()
test_offsets_in_memory()
