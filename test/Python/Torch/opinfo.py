# REQUIRES: slow
# RUN: %{package-python} %s --samples 100
"""Each op that the backend takes gives what PyTorch does on the samples of PyTorch's own OpInfo tests.

An OpInfo counts if one of its samples traces to lowered ops alone. The samples of one OpInfo and type are
joined into one graph, so that they cost one compilation. Arguments narrow the run; see --help.
"""

import argparse
import itertools
import re
import sys
import warnings

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from tileweld.torch import Report
from tileweld.torch._decompositions import get_table
from tileweld.torch._lowerings import LOWERINGS
from tileweld.torch._options import Options
from tileweld.torch._partition import is_bookkeeping
from tileweld.torch._program import compile_module

# The OpInfos that are named after no lowered op, but reach one.
OTHER_NAMES = """__rmod__ __rpow__ eye float half long char mT native_batch_norm softmax log_softmax split_with_sizes
    nn.functional.avg_pool2d nn.functional.avg_pool3d nn.functional.conv1d nn.functional.conv2d
    nn.functional.cross_entropy nn.functional.elu nn.functional.embedding nn.functional.gelu nn.functional.hardtanh
    nn.functional.leaky_relu nn.functional.max_pool2d nn.functional.max_pool3d nn.functional.relu nn.functional.silu
    nn.functional.scaled_dot_product_attention __getitem__ contiguous tril"""
# Their gradients have lowerings of their own.
WITH_GRADIENTS = """tanh sigmoid softmax log_softmax native_layer_norm nn.functional.gelu nn.functional.relu
    nn.functional.embedding nn.functional.max_pool2d nn.functional.max_pool3d
    nn.functional.scaled_dot_product_attention"""


def select_infos(pattern):
    names = {key.split(".")[1] for key in LOWERINGS} | set(OTHER_NAMES.split())
    return [info for info in op_db if info.name in names and re.search(pattern, info.name)]


def make_case(info, sample):
    """A function of the sample's tensors, and those."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    needs_gradient = [leaves[at].requires_grad for at in places]

    def function(*tensors):
        given = dict(zip(places, tensors, strict=True))
        first, args, kwargs = tree_unflatten([given.get(at, leaf) for at, leaf in enumerate(leaves)], structure)
        results = [each for each in tree_leaves(info.op(first, *args, **kwargs)) if isinstance(each, torch.Tensor)]
        if not any(needs_gradient) or not results[0].requires_grad:
            return results
        seed = torch.arange(results[0].numel()).reshape(results[0].shape).to(results[0].dtype).cos()
        gradients = torch.autograd.grad(
            results[0], list(itertools.compress(tensors, needs_gradient)), seed, allow_unused=True
        )
        return [each.detach() for each in results] + [each for each in gradients if each is not None]

    return function, [leaves[at] for at in places]


def trace(function, tensors):
    """None if the sample has no functional graph without random numbers."""
    try:
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:
            fakes = [mode.from_tensor(tensor) for tensor in tensors]
            module = make_fx(function, decomposition_table=get_table())(*fakes)
            if any(getattr(getattr(node.target, "_schema", None), "is_mutable", False) for node in module.graph.nodes):
                module = make_fx(torch.func.functionalize(module), decomposition_table=get_table())(*fakes)
    except RuntimeError:
        return None
    nodes = [node for node in module.graph.nodes if not is_bookkeeping(node)]
    return module if all(str(node.target) in LOWERINGS for node in nodes) and not list(module.buffers()) else None


def join(modules):
    graph, results = torch.fx.Graph(), []
    renamed = {node: graph.node_copy(node) for m in modules for node in m.graph.find_nodes(op="placeholder")}
    for node in renamed.values():
        node.target = node.name
    for module in modules:
        results.append(graph.graph_copy(module.graph, renamed))
    graph.output(results)
    return torch.fx.GraphModule({}, graph)


def check(info, dtype, limit, seen):
    """Returns the count of samples, and the messages of those that differ."""
    wants_gradient = dtype == torch.float32 and info.name in WITH_GRADIENTS.split()
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=wants_gradient))
    cases = []
    for sample in samples[:: -(-len(samples) // limit) if limit and samples else 1]:
        function, tensors = make_case(info, sample)
        if module := trace(function, tensors):
            cases.append((sample, module, tensors, function))
    if not cases:
        return 0, []
    joined, report = join([case[1] for case in cases]), Report()
    program = compile_module(joined, "samples", Options(db=False), report)
    with torch.no_grad():
        results = program(*(tensor for case in cases for tensor in case[2]))
    left = {fallback.node for fallback in report.fallbacks}
    seen.update(str(node.target) for node in joined.graph.nodes if node.name not in left)
    for reason in {f"{fallback.op}: {fallback.reason}" for fallback in report.fallbacks}:
        print(f"  {info.name} {dtype} in PyTorch: {reason}")
    failures = []
    for (sample, _, tensors, function), actual in zip(cases, results, strict=True):
        difference = compare(actual, function(*tensors), dtype)
        if difference and dtype == torch.float32:
            # PyTorch's own rounding can exceed the tolerance, as in a gradient that is exactly 0.
            exact = function(*(each.double() if each.dtype == dtype else each for each in tensors))
            if not compare(actual, [each.float() if each.dtype == torch.float64 else each for each in exact], dtype):
                print(f"  {info.name}: a sample agrees with PyTorch only in float64")
                continue
        if difference:
            failures.append(f"{info.name} {dtype} {sample.summary()}\n{difference}")
    return len(cases), failures


def compare(actual, expected, dtype):
    """The tolerance for float32 is that of PyTorch's OpInfo test of Inductor, and otherwise the default."""
    tolerance = {"rtol": 1.3e-5, "atol": 1.5e-5} if dtype == torch.float32 else {}
    try:
        torch.testing.assert_close(list(actual), expected, equal_nan=True, **tolerance)
    except AssertionError as error:
        return str(error)
    return None


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="", help="only the OpInfos whose names match")
    parser.add_argument("--types", default="float32,int64,bool")
    parser.add_argument("--samples", type=int, default=0, help="at most this many of each, evenly spread")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", "Tileweld")
    total, failed, seen = 0, 0, set()
    for info in select_infos(options.pattern):
        for dtype in (getattr(torch, name) for name in options.types.split(",")):
            if info.supports_dtype(dtype, "cpu"):
                try:
                    count, failures = check(info, dtype, options.samples, seen)
                except Exception as error:
                    count, failures = 1, [f"{info.name} {dtype}: {error!r}"]
                total, failed = total + count, failed + len(failures)
                print(f"{info.full_name} {dtype}: {count} samples", *(f"FAILED {f}" for f in failures[:3]), sep="\n")
    print(f"{total} samples, {failed} failed")
    if not options.pattern:
        print("Not reached:", *sorted(LOWERINGS.keys() - seen))
    sys.exit(failed > 0 or total == 0)


main()
