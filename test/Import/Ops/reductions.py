# RUN: %python %s
"""Reductions and scans against NumPy."""

import numpy as np
from kernel_json import Graph, integers, run_tests, uniform, wide


def test_reductions():
    graph, x = Graph(), uniform(3, 5, 19, low=0.5, high=1.5)
    functions = {
        "ReduceSum": np.sum, "Sum": np.sum, "ReduceMax": np.max, "Max": np.max, "ReduceMin": np.min, "Min": np.min,
        "ReduceProd": np.prod, "ReduceMean": np.mean, "SquareSumV1": lambda x, **kw: np.sum(x * x, **kw),
    }  # fmt: skip
    for name, function in functions.items():
        graph.op(name, [x], function(wide(x), axis=(0, 2)), axis=[-1, 0])
    graph.op("ReduceSum", [x], wide(x).sum(1, keepdims=True), axis=1, keep_dims=True)
    graph.op("Sum", [x], wide(x).sum(1, keepdims=True), axis=[1], keepdims=True)
    graph.op("ReduceSum", [x], [wide(x).sum()], axis=[])
    graph.op("ReduceSum", [x], x, axis=[], skip_mode=True)
    y = uniform(7)
    graph.op("SquareSumAll", [x, y], ([(wide(x) ** 2).sum()], [(wide(y) ** 2).sum()]))
    graph.op("ReduceMean", [np.int8([100, 101, 104])], np.int8([101]))
    graph.check()


def test_truth():
    graph, x, y = Graph(), integers(9, 3, low=0, high=2), integers(9, 3, low=0, high=2)
    bits = x > 0
    graph.op("ReduceAnd", [bits], bits.all(1), axis=[1])
    graph.op("ReduceOr", [bits], bits.any(1), axis=[1])
    graph.op("EqualCount", [x, y], np.int32([(x == y).sum()]))
    for values, some, every in [([0, -1, 0], 0, 0), ([0, 0, 2], 1, 0), ([3, -1, 2], 1, 1)]:
        graph.op("ElemAny", [np.float32(values)], [float(some)], dst_type="float32")
        graph.op("ElemAll", [np.float32(values)], [float(every)])
    graph.op("ElemAny", [bits], np.float32([1]), dst_type="float32")
    graph.check(slack=0)


def test_positions_of_extremes_are_the_first_and_nan_wins():
    graph, x = Graph(), uniform(5, 37).round()
    x[1, [9, 30]] = np.nan
    x[2] = -np.inf
    for name, with_value, position, value in [
        ("Argmax", "ArgMaxWithValue", np.argmax, np.max),
        ("Argmin", "ArgMinWithValue", np.argmin, np.min),
    ]:
        graph.op(name, [x], position(x, 1).astype(np.int32), axis=-1)
        graph.op(name, [x], position(x, 0), axis=[0])
        expected = (position(x, 1)[:, None].astype(np.int32), value(x, 1, keepdims=True))
        graph.op(with_value, [x], expected, axis=1, keep_dims=True)
    graph.check(slack=0)


def test_scans():
    graph, x = Graph(), uniform(5, 19, low=0.5, high=1.5)
    for name, function, start in [("CumSum", np.cumsum, 0), ("CumProd", np.cumprod, 1)]:
        graph.op(name, [x], function(wide(x), 0), axis=0)
        graph.op(name, [x], function(wide(x)[:, ::-1], 1)[:, ::-1], axis=-1, reverse=True)
        graph.op(name, [x], function(np.insert(wide(x)[:, :-1], 0, start, 1), 1), axis=1, exclusive=True)
        expected = function(np.insert(wide(x)[:0:-1], 0, start, 0), 0)[::-1]
        graph.op(name, [x], expected, axis=0, exclusive=True, reverse=True)
    graph.check()


run_tests(globals())
