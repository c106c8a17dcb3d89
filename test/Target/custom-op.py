# RUN: %python %s
"""`ENTRY_aot` takes tensors as MindSpore's `ops.Custom` hands them over, and refuses wrong ones."""

import ctypes

import numpy as np
from harness import GuardedArray, compile_kernel
from kernel_json import Graph, run_tests, uniform, wide

WRONG_TENSORS, NO_WORKSPACE = 6, 7


def call(kernel, *arrays):
    def pack(element, values):
        return (element * len(values))(*values)

    shapes = [pack(ctypes.c_int64, x.shape) for x in arrays]
    return kernel.get_function("_aot")(
        len(arrays),
        pack(ctypes.c_void_p, [x.ctypes.data for x in arrays]),
        pack(ctypes.c_int, [x.ndim for x in arrays]),
        pack(ctypes.c_void_p, [ctypes.addressof(shape) for shape in shapes]),
        pack(ctypes.c_char_p, [x.dtype.name.encode() for x in arrays]),
        None,
        None,
    )


def test_only_the_right_tensors_are_taken():
    graph, x, z = Graph(), uniform(4, 8), np.ones(1, np.complex64)
    graph.op("Mul", [x, graph.op("CReal", [z], z.real, result={"data_type": "float32"})], x)
    kernel = compile_kernel(graph.describe())
    one, y = np.zeros(1, np.float32), np.zeros_like(x)
    for wrong in [
        (z, x, one),
        (z, x, one, y, y, y),
        (z, x.reshape(8, 4), one, y),
        (z, x.view(np.int32), one, y),
        (z, x, one, y[:3]),
        (x, z, one, y),
    ]:
        assert call(kernel, *wrong) == WRONG_TENSORS
    assert not y.any()
    assert call(kernel, z.reshape(()), x.reshape(4, 1, 8), one, y) == 0
    np.testing.assert_array_equal(y, x)


def test_extents_come_from_the_shapes_and_the_workspace_from_either_side():
    graph, x = Graph(), uniform(6, 10)
    graph.input(x, symbols={0: "rows"})
    picks = graph.input(np.array([2, 0, 1], np.int32))
    graph.op("Gather", [graph.op("CumSum", [x], x, axis=0), picks], x[:3], axis=0)
    del graph.outputs[0]
    for flags in [], ["--target=sm_80", "--emulate"]:
        kernel = compile_kernel(graph.describe(infer=True), *flags)
        for rows in 3, 70:
            x = uniform(rows, 10)
            needed = kernel.get_function("_workspace_bytes", ctypes.c_int64)((ctypes.c_int64 * 1)(rows)) + 63
            assert needed > x.nbytes
            workspace = GuardedArray((needed,), np.dtype(np.uint8)).array
            for extra in [], [workspace]:
                y = np.zeros((3, 10), np.float32)
                assert call(kernel, x, picks, y, *extra) == 0
                np.testing.assert_allclose(y, wide(x).cumsum(0)[picks], 1e-5, 1e-6)
            assert call(kernel, x, picks, y, workspace[1:]) == NO_WORKSPACE
            assert call(kernel, x[:, :9], picks, y) == WRONG_TENSORS
            assert call(kernel, np.ones((), np.float32), picks, y) == WRONG_TENSORS


run_tests(globals())
