# REQUIRES: slow
# RUN: %{package-python} %s --samples 100 '^(?!.*conv_transpose3d)'
# RUN: %{package-python} %s --survey --samples 2 --types float32,int64 --fallbacks compare
"""Each op that the backend takes gives what PyTorch does on the samples of PyTorch's own OpInfo tests.

An OpInfo counts if one of its samples traces to lowered ops alone. The samples of one OpInfo and type are
joined into one graph, so that they cost one compilation.

The survey traces all OpInfos, also with other layouts and with mixed types. It compares the results' types and
strides with eager mode's, and the ops that are left to PyTorch with a list. After a change that is meant to alter
that list, run the survey above with `--fallbacks write`. Arguments narrow the run; see --help.
"""

import argparse
import copy
import difflib
import itertools
import re
import sys
import warnings
from pathlib import Path

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._functorch._aot_autograd.functional_utils import from_fun, to_fun
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from tileweld.torch import Report
from tileweld.torch._conforming import call_like_eager
from tileweld.torch._decompositions import get_table
from tileweld.torch._importer import get_example
from tileweld.torch._lowerings import LOWERINGS
from tileweld.torch._options import Options
from tileweld.torch._partition import Partition, is_bookkeeping
from tileweld.torch._probing import Prober
from tileweld.torch._program import compile_module
from tileweld.torch._sizes import Sizes
from tileweld.torch._tidying import tidy

# For each OpInfo and type, the ops that the survey sees PyTorch run, and that `torch.export` import refuses.
FALLBACKS = Path(__file__).with_name("opinfo-fallbacks.txt")

# Convolutions, pooling and resampling.
WINDOWS = " ".join(
    [
        *(
            f"nn.functional.{name}{rank}d"
            for name in ("adaptive_avg_pool", "adaptive_max_pool", "avg_pool", "conv", "conv_transpose", "max_pool")
            for rank in (1, 2, 3)
        ),
        "nn.functional.interpolate nn.functional.upsample_bilinear nn.functional.upsample_nearest",
    ]
)
# The OpInfos that are named after no lowered op, but reach one.
OTHER_NAMES = f"""__rmod__ __rpow__ __rsub__ floor_divide index_add index_copy index_fill rsub eye float half long char mT native_batch_norm softmax log_softmax split_with_sizes
    nn.functional.cross_entropy nn.functional.elu nn.functional.embedding nn.functional.gelu nn.functional.hardtanh
    nn.functional.leaky_relu nn.functional.relu nn.functional.silu
    nn.functional.scaled_dot_product_attention __getitem__ contiguous tril {WINDOWS}"""
# Their gradients have lowerings of their own.
WITH_GRADIENTS = f"""tanh sigmoid softmax log_softmax native_layer_norm nn.functional.gelu nn.functional.relu
    nn.functional.embedding nn.functional.scaled_dot_product_attention {WINDOWS}"""


def reaches_lowering(info):
    names = {key.split(".")[1] for key in LOWERINGS if "." in key} | set(OTHER_NAMES.split())
    return info.name in names and not info.name.startswith("empty")


def make_case(info, sample):
    """A function of the sample's tensors, and those."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    needs_gradient = [leaves[at].requires_grad for at in places]

    def function(*tensors):
        given = dict(zip(places, tensors, strict=True))
        first, args, kwargs = tree_unflatten([given.get(at, leaf) for at, leaf in enumerate(leaves)], structure)
        results = [each for each in tree_leaves(info.op(first, *args, **kwargs)) if isinstance(each, torch.Tensor)]
        # PyTorch leaves open which of several equal elements an index names.
        if info.name == "topk":
            results[1] = first.gather(args[1] if len(args) > 1 else -1, results[1])
        if info.name == "sort" and not kwargs.get("stable"):
            results[1] = first.gather(args[0] if args else kwargs.get("dim", -1), results[1])
        if not any(needs_gradient) or not results[0].requires_grad:
            return results
        seed = torch.arange(results[0].numel()).reshape(results[0].shape).to(results[0].dtype).cos()
        gradients = torch.autograd.grad(
            results[0], list(itertools.compress(tensors, needs_gradient)), seed, allow_unused=True
        )
        return [each.detach() for each in results] + [each for each in gradients if each is not None]

    return function, [leaves[at] for at in places]


class ConformAll(TorchFunctionMode):
    """Stands for Dynamo's graph, which has a node for each call."""

    def __init__(self, prober):
        super().__init__()
        self.prober = prober

    def __torch_function__(self, function, types, args=(), kwargs=None):
        return call_like_eager(self.prober, function, *args, **kwargs or {})


def trace(function, tensors, prober):
    """As AOTAutograd does. None if the sample cannot be traced."""

    def functional(*fakes):
        with FunctionalTensorMode(_allow_token_discovery=True):
            inputs = list(map(to_fun, fakes))
            with ConformAll(prober):
                results = function(*inputs)
            return list(map(from_fun, results))

    try:
        with FakeTensorMode(allow_non_fake_inputs=True) as mode, enable_python_dispatcher():
            module = make_fx(functional, decomposition_table=get_table())(*map(mode.from_tensor, tensors))
    except (RuntimeError, ValueError):
        return None
    module.graph.eliminate_dead_code()
    return module


def is_lowered(module):
    nodes = [node for node in module.graph.nodes if not is_bookkeeping(node)]
    return all(str(node.target) in LOWERINGS for node in nodes) and not list(module.buffers())


def spread(samples, limit):
    samples = list(samples)
    return samples[:: -(-len(samples) // limit) if limit and samples else 1]


def rearrange(tensor, pick_order):
    """The same values, with the axes in another order in memory."""
    if tensor.layout != torch.strided or tensor.ndim < 2:
        return tensor
    return torch.empty_permuted(tensor.shape, pick_order(list(range(tensor.ndim))), dtype=tensor.dtype).copy_(tensor)


def channels_last(tensor):
    return rearrange(tensor, lambda axes: [0, *axes[2:], 1])


def transposed(tensor):
    return rearrange(tensor, lambda axes: [*axes[:-2], axes[-1], axes[-2]])


def narrowed(tensor):
    return tensor.bfloat16() if tensor.dtype == torch.float32 else tensor


def vary(tensors):
    """The tensors as they are, in other layouts, and with mixed layouts and types."""
    variants = {
        "plain": tensors,
        "channels last": list(map(channels_last, tensors)),
        "transposed": list(map(transposed, tensors)),
        "first transposed": [*map(transposed, tensors[:1]), *tensors[1:]],
        "first narrowed": [*map(narrowed, tensors[:1]), *tensors[1:]],
    }
    distinct = {str(describe(variant)): (name, variant) for name, variant in reversed(variants.items())}
    return reversed(distinct.values())


def describe(tensors):
    return [(each.dtype, each.shape, each.stride() if each.layout == torch.strided else None) for each in tensors]


def is_laid_out_like(traced, expected):
    """PyTorch makes views when the graph runs, so a traced one may differ in strides that lead to no element."""
    if expected._is_view() and (traced.dtype, traced.shape) == (expected.dtype, expected.shape):
        axes = zip(expected.shape, traced.stride(), expected.stride(), strict=True)
        return expected.numel() == 0 or all(size == 1 or a == b for size, a, b in axes)
    return describe([traced]) == describe([expected])


def survey(info, dtype, limit, prober):
    """Compiles nothing. Returns the count of cases, the messages of those that differ, and what is left to PyTorch."""
    count, failures, left = 0, [], set()
    for sample in spread(info.sample_inputs("cpu", dtype), limit):
        function, given = make_case(info, sample)
        for name, tensors in vary(given):
            try:
                expected = function(*tensors)
            except (AssertionError, RuntimeError, TypeError, ValueError):
                continue
            module = trace(function, tensors, prober)
            if module is None:
                left.add("untraceable")
                continue
            sizes = Sizes(module.graph)
            tidy(module, sizes)
            refused = Partition(module.graph, sizes, {}).refused
            left |= {str(node.target).removeprefix("aten.").removesuffix(".default") for node in refused}
            count, actual = count + 1, list(map(get_example, module.graph.output_node().args[0]))
            if len(actual) != len(expected) or not all(map(is_laid_out_like, actual, expected)):
                failures.append(f"{name}: {sample.summary()}\n{describe(actual)}, not {describe(expected)}")
    return count, failures, left


def join(modules):
    graph, results = torch.fx.Graph(), []
    renamed = {node: graph.node_copy(node) for m in modules for node in m.graph.find_nodes(op="placeholder")}
    for node in renamed.values():
        node.target = node.name
    for module in modules:
        results.append(graph.graph_copy(module.graph, renamed))
    graph.output(results)
    return torch.fx.GraphModule({}, graph)


def duplicate(tensors):
    """Samples share tensors, and eager mode updates some, such as a batch norm's statistics."""
    copies = copy.deepcopy([each.detach() for each in tensors])
    return [new.requires_grad_(old.requires_grad) for new, old in zip(copies, tensors, strict=True)]


def check(info, dtype, limit, prober, seen):
    """Returns the count of samples, and the messages of those that differ."""
    wants_gradient = dtype == torch.float32 and info.name in WITH_GRADIENTS.split()
    cases = []
    for sample in spread(info.sample_inputs("cpu", dtype, requires_grad=wants_gradient), limit):
        function, tensors = make_case(info, sample)
        if (module := trace(function, tensors, prober)) and is_lowered(module):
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
        expected = function(*duplicate(tensors))
        difference = compare(actual, expected, dtype)
        if difference and dtype == torch.float32:
            # PyTorch's own rounding can exceed the tolerance, as in a gradient that is exactly 0.
            exact = function(*(each.double() if each.dtype == dtype else each for each in duplicate(tensors)))
            if not compare(actual, [each.float() if each.dtype == torch.float64 else each for each in exact], dtype):
                print(f"  {info.name}: a sample agrees with PyTorch only in float64")
                continue
        if not difference and not all(map(is_laid_out_like, actual, expected)):
            difference = f"{describe(actual)}, not {describe(expected)}"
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


def compare_fallbacks(found, pattern):
    """Prints how the list would have to change."""
    listed = [line for line in FALLBACKS.read_text().splitlines() if re.search(pattern, line.split()[0])]
    changes = list(difflib.unified_diff(listed, found, FALLBACKS.name, "found", n=0, lineterm=""))
    print(*changes, sep="\n")
    return not changes


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="", help="only the OpInfos whose names match")
    parser.add_argument("--types", default="float32,int64,bool")
    parser.add_argument("--samples", type=int, default=0, help="at most this many of each, evenly spread")
    parser.add_argument("--survey", action="store_true", help="compare types and strides, for all OpInfos")
    parser.add_argument("--fallbacks", choices=["compare", "write"], help="what the survey does with the list")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", "Tileweld")
    total, failed, seen, fallbacks = 0, 0, set(), []
    infos = [info for info in op_db if re.search(options.pattern, info.full_name)]
    for info in infos if options.survey else filter(reaches_lowering, infos):
        for name in options.types.split(","):
            dtype, left = getattr(torch, name), None
            if not info.supports_dtype(dtype, "cpu"):
                continue
            try:
                with Prober() as prober:
                    if options.survey:
                        count, failures, left = survey(info, dtype, options.samples, prober)
                    else:
                        count, failures = check(info, dtype, options.samples, prober, seen)
            except Exception as error:
                count, failures = 1, [repr(error)]
            total, failed = total + count, failed + len(failures)
            fallbacks += [f"{info.full_name} {name}: {' '.join(sorted(left))}"] if left else []
            print(f"{info.full_name} {name}: {count} samples", *(f"FAILED {f}" for f in failures[:3]), sep="\n")
    print(f"{total} samples, {failed} failed")
    if len(infos) > len(op_db) // 2 and not options.survey:
        print("Not reached:", *sorted(LOWERINGS.keys() - seen))
    if options.fallbacks == "write":
        FALLBACKS.write_text("".join(f"{line}\n" for line in sorted(fallbacks)))
    is_as_listed = options.fallbacks != "compare" or compare_fallbacks(sorted(fallbacks), options.pattern)
    sys.exit(failed > 0 or total == 0 or not is_as_listed)


main()
