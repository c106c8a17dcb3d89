# RUN: %python %s
"""Ops that store into their inputs, against NumPy."""

import numpy as np
from harness import compile_kernel
from kernel_json import Graph, constant, run_tests, uniform, wide


def scalars(*values):
    return [np.float32([value]) for value in values]


def test_assignments():
    graph = Graph()
    a, b, c, d, value = (uniform(3, 19) for _ in range(5))
    graph.op("Assign", [a, value], value, updates=[(a, value)])
    graph.op("Assign", [d, constant(0)], 0 * d, updates=[(d, 0 * d)])
    other = uniform(5)
    graph.op("InplaceAssign", [b, value, other], other, updates=[(b, value)], fake_output=False)
    graph.op("AssignAdd", [c, value], c + value)
    graph.op("AssignAdd", [c, value], c + value + value, updates=[(c, c + value + value)])
    graph.check(slack=0)


def test_a_fake_output_keeps_its_slot_and_an_atomic_sum_overwrites():
    graph, x, total = Graph(), uniform(3, 19).round(), np.float32([7, 7, 7])
    sums = graph.op("ReduceSum", [x], x.sum(1), axis=[1], enable_atomic_add=True)
    graph.op("InplaceAssign", [total, sums, sums], sums, fake_output=True)
    kernel = compile_kernel(graph.describe())
    assert len(kernel.arguments) == 4
    np.testing.assert_array_equal(kernel(x, total), [sums, sums])


def test_adam():
    graph, g = Graph(), uniform(3, 19)
    beta1_power, beta2_power, rate, beta1, beta2, epsilon, decay = scalars(0.81, 0.5, 0.1, 0.9, 0.75, 1e-3, 0.2)
    for variant in ("plain", "nesterov", "decay"):
        w, m, v = uniform(3, 19), uniform(3, 19), uniform(3, 19, low=0)
        new_m, new_v = m + (wide(g) - m) * (1 - beta1), v + (wide(g) ** 2 - v) * (1 - beta2)
        direction = new_m * beta1 + g * (1 - beta1) if variant == "nesterov" else new_m
        direction = direction / (np.sqrt(new_v) + epsilon)
        if variant == "decay":
            name, rest, new_w = (
                "AdamWeightDecay",
                [rate, beta1, beta2, epsilon, decay],
                w - rate * (direction + decay * w),
            )
        else:
            name, rest = "Adam", [beta1_power, beta2_power, rate, beta1, beta2, epsilon]
            new_w = w - rate * np.sqrt(1 - beta2_power) / (1 - beta1_power) * direction
        updates = [(w, new_w), (m, new_m), (v, new_v)]
        graph.op(name, [w, m, v, *rest, g], (new_w, new_m, new_v), updates=updates, use_nesterov=variant == "nesterov")
    graph.check()


def test_lamb():
    graph, g, m, v, w = Graph(), uniform(3, 19), uniform(3, 19), uniform(3, 19, low=0), uniform(3, 19)
    new_m, new_v = 0.5 * wide(m) + 0.5 * g, 0.75 * wide(v) + 0.25 * wide(g) ** 2
    step = new_m / (1 - 0.5**3) / (np.sqrt(new_v / (1 - 0.75**3)) + 1e-3) + 0.2 * w
    operands = [g, v, m, w, *scalars(0.5, 0.5, 0.75, 0.25, 1e-3, 3, 1, 0.2)]
    graph.op("LambApplyOptimizerAssign", operands, (step, new_v, new_m), updates=[(v, new_v), (m, new_m)])
    for weight_norm, step_norm, trust in [(3, 4, 0.75), (0, 4, 1), (3, 0, 1)]:
        w = uniform(3, 19)
        new_w = w - trust * 0.1 * wide(g)
        graph.op("LambApplyWeightAssign", [*scalars(weight_norm, step_norm, 0.1), g, w], new_w, updates=[(w, new_w)])
    graph.op("ClipByNormNoDivSum", [np.float32([9, 0.16, 0, -1]), *scalars(0, 1, 0.5)], [3, 0.5, 0.5, 0.5])
    graph.check()


run_tests(globals())
