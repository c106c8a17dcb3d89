"""Compiles and tunes fused tensor kernels."""

from . import ops
from ._compile import CompiledKernel, compile, load
from ._errors import CompileError
from ._graph.extent import Extent, symbol
from ._graph.tensor import Tensor
from ._native import version as __version__

__all__ = ["CompileError", "CompiledKernel", "Extent", "Tensor", "__version__", "compile", "load", "ops", "symbol"]
