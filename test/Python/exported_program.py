# REQUIRES: torch
# RUN: %{pytest} %s
"""A torch.export program goes through the same steps as an ONNX model."""

import pytest
import torch

import tileweld
from tileweld import models
from tileweld.__main__ import main


def test_steps(tmp_path):
    torch.manual_seed(0)
    layers = torch.nn
    module = layers.Sequential(
        layers.Conv2d(3, 8, 3), layers.BatchNorm2d(8), layers.ReLU(), layers.Conv2d(8, 4, 1), layers.Flatten()
    )
    module(torch.randn(4, 3, 6, 6))
    batch = torch.export.Dim("batch", max=8)
    program = torch.export.export(module.eval(), (torch.randn(2, 3, 6, 6),), dynamic_shapes=[{0: batch}])
    torch.export.save(program, tmp_path / "m.pt2")

    assert main(["extract", str(tmp_path / "m.pt2"), "-o", str(tmp_path / "tasks")]) == 0
    [name] = tileweld.load(models.compile(program, tmp_path / "first.so", db=False)).manifest["dims"]
    models.tune(tmp_path / "tasks", trials=1, dims={name: 2}, db=tmp_path / "db")
    kernel = tileweld.load(models.compile(program, tmp_path / "m.so", db=tmp_path / "db", require_tuned=True))
    images = torch.randn(5, 3, 6, 6)
    torch.testing.assert_close(kernel(images), module(images).detach())
    with pytest.raises(Exception, match="extent"):
        kernel(torch.randn(9, 3, 6, 6))


def test_training_is_refused(tmp_path):
    program = torch.export.export(torch.nn.BatchNorm1d(3), (torch.randn(2, 3),))
    with pytest.raises(tileweld.CompileError, match="running_mean"):
        models.compile(program, tmp_path / "m.so")
