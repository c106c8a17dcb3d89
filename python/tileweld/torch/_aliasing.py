"""Keeps a graph that mutates its inputs from running on inputs that share memory in a new way.

AOTAutograd orders reads and writes for the sharing that it saw while tracing, and Dynamo does not guard on it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch


def guard_aliasing(
    compiled: Callable[..., Any], eager: Callable[..., Any], examples: Sequence[Any], mutated: Sequence[int]
) -> Callable[..., Any]:
    plain = (torch.Tensor, torch.nn.Parameter)
    tensors = [at for at, value in enumerate(examples) if type(value) in plain and value.layout == torch.strided]
    written = [number for number, at in enumerate(tensors) if at in mutated]

    def describe_sharing(values: Sequence[Any]) -> list[tuple[int, int, int]]:
        """Each tensor in a storage that is written and shared, with the first in that storage and its offset."""
        storages = [values[at].untyped_storage().data_ptr() for at in tensors]
        if len(set(storages)) == len(storages):
            return []
        groups: dict[int, list[int]] = {storages[number]: [] for number in written if storages[number]}
        for at, storage in zip(tensors, storages, strict=True):
            groups.get(storage, []).append(at)
        return [(at, g[0], values[at].storage_offset()) for g in groups.values() if len(g) > 1 for at in g]

    traced = describe_sharing(examples)

    def run(*values: Any) -> Any:
        return (compiled if describe_sharing(values) == traced else eager)(*values)

    return run
