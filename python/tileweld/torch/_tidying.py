"""Small rewrites of an FX graph, after which a node's operands are what it really depends on."""

import contextlib
import operator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from ._importer import get_example
from ._sizes import Sizes, Unsupported


def tidy(module: GraphModule, sizes: Sizes) -> None:
    for node in list(module.graph.nodes):
        if node.op == "get_attr":
            value = operator.attrgetter(node.target)(module)
            if isinstance(value, torch.Tensor):
                node.meta.setdefault("val", value)
        elif node.target is operator.getitem and _is_absent_result(node):
            _replace_by_none(node)
        elif str(node.target).startswith("aten.sym_") and isinstance(get_example(node), torch.SymInt):
            with contextlib.suppress(Unsupported):
                _compute_from_inputs(node, sizes)


def _is_absent_result(node: Node) -> bool:
    """Such as a gradient that is not asked for."""
    results = get_example(node.args[0]) if isinstance(node.args[0], Node) else None
    return isinstance(results, list | tuple) and results[node.args[1]] is None


def _replace_by_none(node: Node) -> None:
    for user in list(node.users):
        user.args, user.kwargs = map_arg((user.args, user.kwargs), lambda each: None if each is node else each)
    node.graph.erase_node(node)


def _compute_from_inputs(node: Node, sizes: Sizes) -> None:
    """Asking an intermediate tensor for its size would make it leave the kernel."""
    name = sizes.name(get_example(node))
    sources, evaluate = sizes.make_evaluator([name])

    def compute_size(*values: Any) -> int:
        return evaluate(*values)[name]

    node.target, node.args, node.kwargs = compute_size, tuple(sources), {}
