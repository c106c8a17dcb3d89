# RUN: %python %s
"""Activations, losses and normalisations against NumPy and SciPy; their gradients against finite differences."""

import numpy as np
from harness import compile_kernel
from kernel_json import Graph, constant, gradient, run_tests, uniform, wide
from scipy import special


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def hard_sigmoid(x):
    return np.clip(x + 3, 0, 6) / 6


# The function, its gradient op, and that op's operands.
ACTIVATIONS = {
    "GeLU": (gelu, "GeLUGrad", "dy x y"),
    "HSigmoid": (hard_sigmoid, "HSigmoidGrad", "dy x"),
    "HSwish": (lambda x: x * hard_sigmoid(x), "HSwishGrad", "dy x"),
    "ReLU": (lambda x: np.maximum(x, 0), "ReLUGrad", "dy y"),
    "ReLU6": (lambda x: np.clip(x, 0, 6), "ReLU6Grad", "dy x"),
    "Sigmoid": (special.expit, "SigmoidGrad", "y dy"),
    "Softplus": (lambda x: np.logaddexp(x, 0), "SoftplusGrad", "dy x"),
    "Tanh": (np.tanh, "TanhGrad", "y dy"),
}


def test_activations():
    graph, x, dy = Graph(), np.linspace(-3.95, 6.85, 37, dtype=np.float32), uniform(37)
    for name, (function, backward, operands) in ACTIVATIONS.items():
        tensors = {"x": x, "dy": dy, "y": graph.op(name, [x], function(wide(x)))}
        graph.op(backward, [tensors[key] for key in operands.split()], gradient(function, x, dy))
    graph.op("ReluGrad", [dy, x], dy * (x > 0))
    positive = uniform(37, low=0.5)
    graph.op("SqrtGrad", [np.sqrt(positive), dy], gradient(np.sqrt, positive, dy))
    graph.op("FastGeLU", [x], x * np.exp(0.851 * (wide(x) - abs(x))) / (1 + np.exp(-1.702 * abs(wide(x)))))
    graph.check(slack=5)


def test_activations_are_finite_far_out():
    graph, x, one = Graph(), np.float32([-1e30, -200, 200, 1e30]), np.ones(4, np.float32)
    for name in ("GeLU", "FastGeLU", "Softplus"):
        graph.op(name, [x], np.maximum(x, 0))
    graph.op("Sigmoid", [x], np.float32(x > 0))
    graph.op("GeLUGrad", [one, x, x], np.float32(x > 0))
    graph.op("SigmoidCrossEntropyWithLogits", [x, one], np.maximum(-x, 0))
    graph.op("LogSoftmax", [x], x - x.max())
    graph.check(slack=0)


def test_the_exact_gelu_of_the_dialect():
    x = np.linspace(-9, 4, 37, dtype=np.float32)
    kernel = compile_kernel("""func.func @gelu(%x: tensor<37xf32>) -> tensor<37xf32> {
      %y = tw.gelu %x : tensor<37xf32>
      return %y : tensor<37xf32>
    }""")
    np.testing.assert_allclose(kernel(x)[0], x * special.ndtr(wide(x)), 1e-5)


def test_losses():
    graph, x, labels, dy = Graph(), uniform(5, 7), np.float32(special.softmax(uniform(5, 7), 1)), uniform(5, 7)

    def binary(x):
        return -labels * special.log_expit(x) - (1 - wide(labels)) * special.log_expit(-x)

    def categorical(x):
        return -(labels * special.log_softmax(x, 1)).sum(1)

    graph.op("SigmoidCrossEntropyWithLogits", [x, labels], binary(wide(x)))
    graph.op("SigmoidCrossEntropyWithLogitsGrad", [x, labels, dy], gradient(binary, x, dy))
    graph.op("SoftmaxCrossEntropyWithLogits", [x, labels], (categorical(wide(x)), gradient(categorical, x, 1)))
    y = uniform(7)
    for name, function in [("MaximumGrad", np.maximum), ("MinimumGrad", np.minimum)]:
        by_x = gradient(lambda x, f=function: f(x, y), x, dy)
        by_y = gradient(lambda y, f=function: f(x, y), y, dy)
        graph.op(name, [x, y, dy], (by_x, by_y), grad_x=True, grad_y=True)
    graph.check()


def test_softmax():
    graph, x, dy = Graph(), uniform(2, 3, 19) + 1000, uniform(2, 3, 19)
    y = graph.op("Softmax", [x], special.softmax(wide(x), -1))
    graph.op("Softmax", [x], special.softmax(wide(x), (0, 1)), axis=[0, 1])
    graph.op("SoftmaxGradExt", [dy, y, constant(3)], gradient(lambda x: special.softmax(x, -1), x, 3 * dy), axis=-1)
    y = graph.op("LogSoftmax", [x], special.log_softmax(wide(x), 1), axis=1)
    graph.op("LogSoftmaxGrad", [y, dy], gradient(lambda x: special.log_softmax(x, 1), x, dy), axis=1)
    graph.check()


def standardize(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-3)


def test_layer_norm():
    graph, x, dy, scale, offset = Graph(), uniform(2, 3, 19), uniform(2, 3, 19), uniform(19), uniform(19)

    def forward(x=x, scale=scale, offset=offset):
        return standardize(wide(x), (1, 2)) * scale + offset

    attrs = {"begin_norm_axis": 1, "begin_params_axis": -1, "epsilon": 1e-3}
    mean, variance = wide(x).mean((1, 2), keepdims=True), wide(x).var((1, 2), keepdims=True)
    graph.op("LayerNorm", [x, scale, offset], (forward(), mean, variance), **attrs)
    gradients = (
        gradient(forward, x, dy),
        gradient(lambda scale: forward(scale=scale), scale, dy),
        gradient(lambda offset: forward(offset=offset), offset, dy),
    )
    graph.op("LayerNormGrad", [x, dy, np.float32(variance), np.float32(mean), scale], gradients, **attrs)
    half = x.astype(np.float16)
    graph.op("LayerNorm", [half, scale, offset], forward(half), **attrs)
    graph.check()


def check_batch_norm(layout, axes):
    graph = Graph()
    x, dy = (graph.input(uniform(2, 3, 4, 3), format=layout) for _ in range(2))
    scale, offset, old_mean, old_variance = uniform(3), uniform(3), uniform(3), uniform(3, low=0.5)

    def spread(vector):
        return np.expand_dims(vector, axes)

    def trained(x=x, scale=scale):
        return standardize(wide(x), axes) * spread(scale) + spread(offset)

    def frozen(x=x, scale=scale):
        return (wide(x) - spread(old_mean)) / np.sqrt(spread(old_variance) + 1e-3) * spread(scale) + spread(offset)

    def gradients(forward):
        return gradient(forward, x, dy), gradient(lambda scale: forward(scale=scale), scale, dy), wide(dy).sum(axes)

    graph.op("BiasAdd", [x, offset], x + spread(offset))
    graph.op("BiasAddGrad", [dy], wide(dy).sum(axes))
    operands = [x, scale, offset, old_mean, old_variance]
    graph.op("BatchNorm", operands, frozen(), is_training=False, epsilon=1e-3)
    graph.op("BatchNormGrad", [dy, x, scale, old_mean, old_variance], gradients(frozen), epsilon=1e-3)

    mean, inverse = wide(x).mean(axes), 1 / np.sqrt(wide(x).var(axes) + 1e-3)
    new_mean, new_variance = 0.75 * old_mean + 0.25 * mean, 0.75 * old_variance + 0.25 * wide(x).var(axes, ddof=1)
    results = (trained(), new_mean, new_variance, mean, inverse)
    updates = [(old_mean, new_mean), (old_variance, new_variance)]
    graph.op("BatchNorm", operands, results, updates=updates, is_training=True, epsilon=1e-3, momentum=0.25)
    saved = [np.float32(mean), np.float32(inverse)]
    graph.op("BatchNormGrad", [dy, x, scale, *saved, offset], gradients(trained), is_training=True)
    graph.check()


def test_batch_norm_and_biases():
    check_batch_norm("NCHW", (0, 2, 3))
    check_batch_norm("NHWC", (0, 1, 2))


run_tests(globals())
