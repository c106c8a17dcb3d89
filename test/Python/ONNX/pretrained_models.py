# REQUIRES: onnx, onnxruntime, torch, transformers, slow
# RUN: env PYTHONPATH=%{tools}/../python:%{source}/benchmarks %{pytest} %s
"""Pretrained networks, with their extents left symbolic, agree with ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from pretrained import NETWORKS

import tileweld
from tileweld import models


@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.name)
def test_agrees(network, tmp_path):
    kernel = tileweld.load(models.compile(network.locate(), tmp_path / "model.so", db=False))
    session = onnxruntime.InferenceSession(network.locate(), providers=["CPUExecutionProvider"])
    for batch, length in (1, 128), (3, 19):
        inputs = network.draw(batch, length)
        [expected] = session.run(None, inputs)
        result = kernel(*(inputs[each.name] for each in session.get_inputs()))
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
