# REQUIRES: jax, torch
# RUN: %{package-python} %s
"""The package shares a process with the LLVMs of JAX, PyTorch and Triton, and never writes a JAX array."""

import contextlib

import jax
import pytest
import torch

import tileweld

with contextlib.suppress(ImportError):
    import triton  # noqa: F401

square = tileweld.kernel(lambda x: x * x)
for dtype in "float32", "bfloat16":
    x = jax.jit(lambda x: x + 1)(jax.numpy.arange(3, dtype=dtype))
    assert square(x).tolist() == jax.jit(lambda x: x * x)(x).tolist() == [1, 4, 9]
    with pytest.raises(ValueError, match="read-only"):
        square(x, out=x + 1)
assert square(torch.ones(1 << 20)).sum() == 1 << 20
