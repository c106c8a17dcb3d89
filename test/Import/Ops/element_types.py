# RUN: %python %s
"""Every element type through arithmetic, reductions, rearrangement and casts."""

import numpy as np
from kernel_json import Graph, constant, from_bfloat16, integers, run_tests, to_bfloat16, uniform, wide
from scipy import special

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def test_integers():
    graph = Graph()
    for name in INTEGERS:
        limits = np.iinfo(name)
        x, y = (integers(3, 37, low=limits.min, high=limits.max, dtype=name) for _ in range(2))
        divisor = integers(37, low=max(limits.min, -9), high=10, dtype=name)
        graph.op("Mul", [graph.op("Sub", [x, y], x - y), x], (x - y) * x)
        graph.op("FloorDiv", [x, divisor], x // divisor)
        graph.op("Less", [x, y], x < y)
        graph.op("Minimum", [x, constant(limits.max, name)], x)
        graph.op("ReduceMax", [x], x.max(1), axis=1)
        graph.op("ReduceSum", [x], x.sum(1, dtype=name), axis=1)
    graph.check()


def test_floats():
    graph = Graph()
    for name in ["float16", "bfloat16", "float32", "float64"]:
        x = uniform(5, 37, dtype=np.float32 if name == "bfloat16" else name)
        x = graph.input(from_bfloat16(to_bfloat16(x)) if name == "bfloat16" else x, name)
        graph.op("Mul", [x, constant(0.75, name)], wide(x) * 0.75)
        graph.op("Exp", [x], np.exp(wide(x)))
        graph.op("Transpose", [x], x.T, perm=[1, 0])
        graph.op("ReduceMean", [x], wide(x).mean(1), axis=1)
        graph.op("Softmax", [x], special.softmax(wide(x), 1))
        graph.op("MatMul", [x, x], wide(x) @ wide(x).T, transpose_b=True)
        graph.op("GeLU", [x], x * special.expit(np.sqrt(8 / np.pi) * (wide(x) + 0.044715 * wide(x) ** 3)))
    graph.check()


def test_a_half_mean_counts_past_the_largest_half():
    graph = Graph()
    graph.op("ReduceMean", [np.full(70001, 3, np.float16)], np.float16([3]))
    graph.check(slack=0)


def test_casts():
    graph, names = Graph(), ["bool", "float16", "float32", "float64", *INTEGERS]
    for source in names:
        x = uniform(19, low=0, high=127).round(1).astype(source)
        x[0] = 0
        for target in names:
            graph.op("Cast", [x], x.astype(target), {"data_type": target}, dst_type=target)
    x = np.float32([1 + 2.0**-8, 1 + 3 * 2.0**-8, 3.4e38, -1e-3])
    rounded = graph.op("Cast", [x], from_bfloat16(to_bfloat16(x)), {"data_type": "bfloat16"})
    graph.op("Cast", [rounded], rounded, {"data_type": "float32"})
    graph.check(slack=0)


def test_complex():
    for name, real in [("complex64", np.float32), ("complex128", np.float64)]:
        graph = Graph()
        a, b = uniform(3, 19, dtype=real), uniform(3, 19, dtype=real)
        z, w = (a - 2j * b).astype(name), (b[0] + 1j * a[1]).astype(name)
        w[:2] = 1e30 + 1e30j, z[0, 1]
        graph.op("Complex", [a, b], (a + 1j * b).astype(name))
        graph.op("CReal", [z], z.real)
        graph.op("CImag", [z], z.imag)
        graph.op("Abs", [w], np.abs(w))
        for op, value in {"Add": z + w, "Sub": z - w, "Mul": z * w, "RealDiv": z / w, "Equal": z == w}.items():
            graph.op(op, [z, w], value)
        graph.op("Select", [a > 0, z, w], np.where(a > 0, z, w))
        graph.op("Transpose", [z], z.T, perm=[1, 0])
        graph.op("ReduceSum", [z], z.sum(1), axis=1)
        graph.op("Cast", [a], a.astype(name))
        graph.op("Cast", [z], z.real)
        target = np.zeros_like(z)
        graph.op("Assign", [target, z], z, updates=[(target, z)])
        graph.check()


run_tests(globals())
