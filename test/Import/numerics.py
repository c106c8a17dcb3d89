# RUN: %python %s
"""Kinds of fault that tensor compilers are known for, each with the right values."""

import numpy as np
from harness import compile_kernel
from kernel_json import Graph, constant, run_tests, uniform

inf, nan = np.inf, np.nan


def repeated(*values, dtype=np.float32):
    """Long enough to fill whole vectors and a tail."""
    return np.resize(np.array(values, dtype), 71)


def test_reads_see_the_value_at_their_place_in_the_file():
    graph, x = Graph(), repeated(1, 2, 3)
    graph.op("Mul", [x, constant(2)], 2 * x)
    graph.op("Assign", [x, graph.op("Add", [x, constant(1)], x + 1)], x + 1, updates=[(x, x + 1)])
    graph.op("Mul", [x, constant(10)], 10 * (x + 1))
    graph.check(slack=0)


def test_an_update_may_read_other_elements_of_its_target():
    graph, x = Graph(), uniform(259, 259)
    swapped = graph.op("Transpose", [x], x.T, perm=[1, 0])
    graph.op("InplaceAssign", [x, swapped, swapped], x.T, fake_output=True)
    kernel = graph.describe()
    del kernel["output_desc"][0]
    np.testing.assert_array_equal(compile_kernel(kernel)(x), [x.T])


def check_last_only(graph, slack=0):
    """Intermediate results stay out of memory, where they would be rounded and kept apart."""
    graph.outputs = graph.outputs[-1:]
    graph.check(slack)


def test_a_cast_there_and_back_rounds():
    graph, x = Graph(), repeated(2049, 65519, 65520, 1e-8)
    half = graph.op("Cast", [x], x, {"data_type": "float16"})
    graph.op("Cast", [half], repeated(2048, 65504, inf, 0), {"data_type": "float32"})
    check_last_only(graph)


def test_casts_to_integers_and_bools():
    graph = Graph()
    expected = repeated(-1, 2, 0, 2**31 - 1, -(2**31), dtype=np.int32)
    graph.op("Cast", [repeated(-1.9, 2.5, nan, 3e9, -inf)], expected)
    graph.op("Cast", [repeated(0.5, -0.0, nan, 256)], repeated(1, 0, 1, 1, dtype=bool))
    graph.check()


def test_functions_at_their_limits():
    for name, x, expected in [
        ("Tanh", (-inf, -100, 1e-8, 45, nan), (-1, -1, 1e-8, 1, nan)),
        ("Exp", (-inf, -104, 88.5, 88.8), (0, 0, 2.7230878e38, inf)),
        ("Log", (0, -1, 1e-40, inf), (-inf, nan, -92.10341, inf)),
    ]:
        graph = Graph()
        graph.op(name, [repeated(*x)], repeated(*expected))
        (actual,) = compile_kernel(graph.describe())(repeated(*x))
        np.testing.assert_allclose(actual, repeated(*expected), 1e-6, 1.2e-38)


def test_special_operands():
    graph = Graph()
    a, b = repeated(nan, 1, 2), repeated(1, nan, -3)
    graph.op("Maximum", [a, b], repeated(nan, nan, 2))
    graph.op("Minimum", [a, b], repeated(nan, nan, -3))
    graph.op("Maximum", [a, constant(0)], a)
    graph.op("Pow", [repeated(-2, -2, 0, nan, 1), repeated(3, 0.5, 0, 0, nan)], repeated(-8, nan, 1, 1, 1))
    index = repeated(2, 3, -1, 2**30, dtype=np.int32)
    graph.op("Gather", [np.float32([5, 6, 7]), index], repeated(7, 0, 0, 0), axis=0)
    rows = np.where(np.eye(18, 17), nan, -1).astype(np.float32)
    graph.op("ReduceMax", [rows], [nan] * 17 + [-1], axis=1)
    graph.op("ReduceSum", [np.zeros((3, 0), np.float32)], np.zeros(3), axis=1)
    graph.check(slack=0)


def test_integer_division_never_traps():
    graph, least = Graph(), -(2**31)
    x, y = repeated(-7, 7, -7, 5, least, dtype=np.int32), repeated(2, -2, -2, 0, -1, dtype=np.int32)
    for name, expected in {
        "FloorDiv": (-4, -4, 3, 0, least),
        "FloorMod": (1, -1, -1, 0, 0),
        "Div": (-3, -3, 3, 0, least),
        "Mod": (-1, 1, -1, 0, 0),
    }.items():
        graph.op(name, [x, y], repeated(*expected, dtype=np.int32))
    graph.check()


def test_no_unsafe_rewrites():
    graph, x, y = Graph(), repeated(inf, nan, -1), repeated(100, -200)
    graph.op("Mul", [x, constant(0)], repeated(nan, nan, 0))
    graph.op("Sub", [x, x], repeated(nan, nan, 0))
    graph.op("Log", [graph.op("Exp", [y], repeated(inf, 0))], repeated(inf, -inf))
    graph.op("RealDiv", [repeated(41, 82), constant(41)], repeated(1, 2))
    graph.check(slack=0)


def test_sums_keep_their_accuracy():
    graph = Graph()
    graph.op("ReduceSum", [np.ones((2, 4099), np.float16)], np.float16([4100, 4100]), axis=1)
    graph.op("ReduceSum", [np.full(3_000_017, 0.1, np.float32)], [300001.7], axis=0)
    graph.check()


def test_lanes_past_the_end_add_nothing():
    graph, x = Graph(), np.full((3, 1181), -3, np.float32)
    shifted = graph.op("Add", [x, constant(3)], x + 3)
    graph.op("ReduceSum", [graph.op("Exp", [shifted], x + 4)], np.full(3, 1181.0), axis=1)
    graph.outputs = graph.outputs[-1:]
    graph.op("ReduceMax", [x], x[:, 0], axis=1)
    graph.check(slack=0)


def test_an_unused_input_a_returned_input_and_a_repeated_output():
    graph, x = Graph(), repeated(1, 2)
    graph.op("Neg", [x], -x)
    graph.input(uniform(5))
    graph.outputs += [graph.inputs[0], graph.outputs[0]]
    graph.check(slack=0)


def test_a_broadcast_through_a_reshape_that_splits_no_axis():
    graph, x, row, column = Graph(), uniform(35, 39), uniform(39), uniform(39, 1)
    total = graph.op("Add", [x, row], x + row)
    reshaped = graph.op("Reshape", [total], total.reshape(39, 35), shape=[39, 35])
    graph.op("Mul", [reshaped, column], reshaped * column)
    check_last_only(graph)


def add_softmax(graph, x, expected):
    greatest = graph.op("ReduceMax", [x], x[:, :1], axis=1, keep_dims=True)
    weights = graph.op("Exp", [graph.op("Sub", [x, greatest], x)], x)
    total = graph.op("ReduceSum", [weights], x[:, :1], axis=1, keep_dims=True)
    graph.op("RealDiv", [weights, total], np.float32(expected))


def test_a_product_with_two_users_is_rounded_alike_for_both():
    graph, x = Graph(), np.float32([[0.1, 0.3, 0.7]] * 5)
    add_softmax(graph, graph.op("Mul", [x, constant(1.7e7)], x), [[0, 0, 1]] * 5)
    check_last_only(graph)


def test_softmax_of_masked_rows():
    graph, x = Graph(), np.float32([[0, -inf, -inf], [1000, 1000, -inf], [-inf, -inf, -inf]])
    expected = [[1, 0, 0], [0.5, 0.5, 0], [nan, nan, nan]]
    add_softmax(graph, x, expected)
    graph.outputs = graph.outputs[-1:]
    graph.op("Softmax", [x], np.float32(expected))
    graph.check(slack=0)


def test_a_variance_is_taken_of_centred_values():
    graph, x, one = Graph(), np.float32([[80000, 80001, 80002, 80003]] * 6), np.ones(4, np.float32)
    mean = graph.op("ReduceMean", [x], x[:, :1], axis=1, keep_dims=True)
    centred = graph.op("Sub", [x, mean], x)
    graph.op("ReduceMean", [graph.op("Mul", [centred, centred], x)], np.full(6, 1.25), axis=1)
    graph.outputs = graph.outputs[-1:]
    expected = ((x - 80001.5) / np.sqrt(1.25) + 1, np.full((6, 1), 80001.5), np.full((6, 1), 1.25))
    graph.op("LayerNorm", [x, one, one], expected)
    graph.check()


run_tests(globals())
