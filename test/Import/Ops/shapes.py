# RUN: %python %s
"""Ops that rearrange, cut, pad and join, against NumPy."""

import numpy as np
from kernel_json import Graph, constant, run_tests, uniform


def test_reshapes():
    graph, x, thin = Graph(), uniform(3, 4, 5), uniform(1, 7, 1)
    graph.op("Reshape", [x], x.reshape(6, 10), shape=[-1, 10])
    graph.op("Reshape", [x], x.reshape(60), {"shape": [60]})
    graph.op("EquivFormat", [x], x.reshape(12, 5), shape=[12, 5])
    graph.op("ExpandDims", [x], x[:, None, :, :, None], axis=[1, -1])
    graph.op("Squeeze", [thin], thin.squeeze())
    graph.op("Squeeze", [thin], thin.squeeze(2), axis=[-1])
    graph.op("SqueezeGrad", [uniform(7) * 0], thin * 0, x_shape=[1, 7, 1])
    graph.op("Transpose", [x], x.transpose(2, 0, 1), perm=[-1, 0, 1])
    graph.op("BroadcastTo", [thin], np.broadcast_to(thin, (2, 3, 7, 5)), shape=[2, 3, -1, 5])
    graph.op("BroadcastTo", [constant(0.5)], np.full((3, 9), 0.5), shape=[3, 9])
    graph.op("Tile", [x], np.tile(x, (2, 1, 1, 3)), multiples=[2, 1, 1, 3])
    graph.op("Tile", [x], np.tile(x, 2), multiples=[2])
    graph.check(slack=0)


def test_rank_16():
    graph, x = Graph(), uniform(2, *[1] * 13, 3, 2).round()
    graph.op("Tile", [x], np.tile(x, (2, 3)), multiples=[2, 3])
    graph.op("BatchMatMul", [x, x], x @ x.swapaxes(-1, -2), transpose_b=True)
    graph.check(slack=0)


def test_pads_and_joins():
    graph, x, y, empty = Graph(), uniform(3, 19), uniform(3, 2), uniform(3, 0)
    graph.op("PadAkg", [x], np.pad(x, [(1, 0), (2, 3)], constant_values=7), head=[1, 2], tail=[0, 3], pad_val=7)
    graph.op("UnPadAkg", [x], x[:2, :15], tail=[1, 4])
    graph.op("Slice", [x], x[1:, 3:14], begin=[1, 3], size=[-1, 11])
    graph.op("Concat", [y, x, empty, y], np.concatenate([y, x, y], 1), axis=-1)
    graph.op("Concat", [x, x], np.concatenate([x, x]), axis=0)
    graph.check(slack=0)


def test_strided_slices():
    graph, x = Graph(), uniform(4, 5, 19)

    def check(expected, begin, end, strides, **masks):
        graph.op("StridedSlice", [x], expected, begin=begin, end=end, strides=strides, **masks)

    check(x[1:3, -4:99, 2:-1:3], [1, -4, 2], [3, 99, -1], [1, 1, 3])
    check(x[3:0:-2, 99:-99:-1], [3, 99], [0, -99], [-2, -1])
    check(x[:2, 1:, ::-1], [1, 1, 1], [2, 2, 2], [1, 1, -1], begin_mask=5, end_mask=6)
    check(x[-1, None, 1:4], [-1, 0, 1], [0, 0, 4], [1, 1, 1], shrink_axis_mask=1, new_axis_mask=2)
    check(x[..., 7], [0, 7], [0, 8], [1, 1], ellipsis_mask=1, shrink_axis_mask=2)
    check(x[2:1], [2], [1], [1])
    check(x[1 :: 2**63 - 1], [1], [2**63 - 1], [2**63 - 1])
    graph.check(slack=0)


def test_version_2_gives_attributes_as_operands():
    graph, x = Graph(), uniform(3, 4).round()
    index = np.int32([2, 0, 2])
    graph.top_level["version"] = 2

    def check(name, operands, expected, **attrs):
        operands = [v if isinstance(v, np.ndarray | dict) else constant(v, "int64") for v in operands]
        return graph.op(name, operands, expected, **attrs)

    check("Reshape", [x, [2, -1]], x.reshape(2, 6))
    check("BroadcastTo", [x, [2, 3, 4]], np.stack([x, x]))
    check("Cast", [x, 34], x.astype(np.int32))
    check("ReduceSum", [x, 1], x.sum(1, keepdims=True), keep_dims=True, axis=[0])
    check("ReduceMax", [x, [0]], x.max(0))
    total = check("ReduceMin", [x, {**constant(123456789, "int64"), "shape": [0]}], [x.min()])
    check("Reshape", [total, {**constant(123456789, "int64"), "shape": [0]}], x.min())
    check("ExpandDims", [x, 1], x[:, None])
    check("CumSum", [x, 1], x.cumsum(1))
    check("Transpose", [x, [1, 0]], x.T)
    check("Tile", [x, [2, 1]], np.tile(x, (2, 1)))
    check("StridedSlice", [x, [0, 1], [3, 4], [2, 1]], x[::2, 1:])
    check("OneHot", [index, 4, constant(1), constant(0)], np.eye(4)[index], axis=-1)
    check("Gather", [x, index, 1], x[:, index])
    check("UnsortedSegmentSum", [x, index, 3], np.stack([x[1], 0 * x[0], x[0] + x[2]]))
    graph.check(slack=0)


run_tests(globals())
