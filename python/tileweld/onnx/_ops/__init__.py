"""One function for each op that is not left to the standard's own definition by other ops."""

from .._node import CONVERTERS
from . import elementwise, indexing, layers, reductions, resize, shaping, windows

__all__ = ["CONVERTERS", "elementwise", "indexing", "layers", "reductions", "resize", "shaping", "windows"]
