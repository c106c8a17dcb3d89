"""Tileweld's stand-in for AKG, as far as MindSpore's graph-kernel fusion uses it."""

from . import ms

__all__ = ["ms"]
