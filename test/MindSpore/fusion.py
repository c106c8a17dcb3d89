# RUN: rm -rf %t && mkdir %t && cd %t && %{mindspore-python} %s
"""MindSpore trains a network with its fused kernels compiled by Tileweld, and calls kernels as custom ops."""

import json
from pathlib import Path

import mindspore as ms
import numpy as np
from kernel_json import Graph, run_tests, uniform, wide
from mindspore import nn, ops

import tileweld
import tileweld.mindspore

tileweld.mindspore.replace_akg()
ms.set_device("CPU")


class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(0)

        def dense(inputs, outputs):
            weights = ms.Tensor(rng.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32))
            return nn.Dense(inputs, outputs, weight_init=weights, bias_init="zeros")

        self.first, self.norm, self.second, self.last = dense(20, 48), nn.LayerNorm([48]), dense(48, 48), dense(48, 5)
        self.gelu = ops.GeLU()

    def construct(self, x, labels):
        hidden = self.gelu(self.norm(self.first(x)))
        hidden = hidden + ops.tanh(self.second(hidden)) * 0.5
        return -(ops.log(ops.softmax(self.last(hidden))) * labels).sum() / 32


def train():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(32, 20)).astype(np.float32)
    labels = np.eye(5, dtype=np.float32)[(x @ rng.normal(size=(20, 5))).argmax(1)]
    # Keeps the loss away from 0, where it would be mostly the rounding of probabilities near 1.
    labels = labels * np.float32(0.99) + np.float32(0.002)
    network = Network()
    step = nn.TrainOneStepCell(network, nn.AdamWeightDecay(network.trainable_params(), 0.01, weight_decay=0.01))
    losses = [float(step(ms.Tensor(x), ms.Tensor(labels)).asnumpy()) for _ in range(20)]
    return losses, network.first.weight.asnumpy()


def test_training_matches_mindspores_own_kernels():
    ms.set_context(mode=ms.GRAPH_MODE)
    expected_losses, expected_weights = train()
    assert not Path("akg_kernel_meta").exists()
    ms.set_context(enable_graph_kernel=True)
    losses, weights = train()
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-3)
    np.testing.assert_allclose(weights, expected_weights, atol=1e-3)
    assert losses[-1] < losses[0] / 10

    kernels = [json.loads(path.read_text()) for path in Path("akg_kernel_meta").glob("*.info")]
    assert len(kernels) >= 5
    for kernel in kernels:
        assert f"tw_{kernel['op']}".encode() in Path("akg_kernel_meta", kernel["op"] + ".so").read_bytes()
    names = sorted({op["name"] for kernel in kernels for op in kernel["op_desc"]})
    print(f"MindSpore {ms.__version__}: {len(kernels)} kernels of", *names)
    print(
        f"loss {losses[0]:.4f} -> {losses[-1]:.4f}, off by {np.abs(np.divide(losses, expected_losses) - 1).max():.1e}"
    )


def test_custom_ops():
    graph, x, picks = Graph(), uniform(6, 10), np.array([2, 0, 1], np.int32)
    graph.op("Gather", [graph.op("CumSum", [graph.input(x, symbols={0: "n"})], x, axis=0), picks], x[:3], axis=0)
    graph.op("Neg", [x], -x)
    del graph.outputs[0]
    staged = tileweld.compile(graph.describe(infer=True))
    assert staged.manifest["workspace_bytes"] != 0
    graph = Graph()
    graph.op("Greater", [x, x[:1]], x > x[:1])
    simple = tileweld.compile(graph.describe())

    for mode in ms.GRAPH_MODE, ms.PYNATIVE_MODE:
        ms.set_context(mode=mode)
        greater = tileweld.mindspore.custom_op(simple)(ms.Tensor(x), ms.Tensor(x[:1]))
        np.testing.assert_array_equal(greater.asnumpy(), x > x[:1])
        cell = tileweld.mindspore.custom_op(staged)
        for values in x, uniform(33, 10):
            sums, negated = cell(ms.Tensor(values), ms.Tensor(picks))
            np.testing.assert_allclose(sums.asnumpy(), wide(values).cumsum(0)[picks], 1e-5, 1e-6)
            np.testing.assert_array_equal(negated.asnumpy(), -values)

    bare = ops.Custom(f"{staged.path}:{staged.manifest['entry']}_aot", ([3, 10], [6, 10]), (ms.float32,) * 2, "aot")
    np.testing.assert_allclose(bare(ms.Tensor(x), ms.Tensor(picks))[0].asnumpy(), wide(x).cumsum(0)[picks], 1e-5, 1e-6)
    with np.testing.assert_raises_regex(RuntimeError, r"\b6\b"):
        bare(ms.Tensor(wide(x)), ms.Tensor(picks))[0].asnumpy()


run_tests(globals())
