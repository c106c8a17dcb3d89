"""Builds kernel JSON from NumPy arrays and the values expected of each op, then compiles and checks it.

    graph = Graph()
    total = graph.op("Add", [x, y], x + y)
    graph.op("ReduceSum", [total], total.sum(1), axis=[1])
    graph.check()

An array that no op has given becomes an input, and every result is an output.
"""

import json
import re
import subprocess
import traceback
from dataclasses import dataclass

import numpy as np
from harness import CompileError, compile_kernel

TOLERANCES = {
    "float16": 1e-3,
    "bfloat16": 8e-3,
    "float32": 1e-5,
    "float64": 1e-12,
    "complex64": 1e-5,
    "complex128": 1e-12,
}
rng = np.random.default_rng(0)


def uniform(*shape, low=-2.0, high=2.0, dtype=np.float32):
    return rng.uniform(low, high, shape).astype(dtype)


def integers(*shape, low=-9, high=10, dtype=np.int32):
    return rng.integers(low, high, shape, dtype=dtype)


def wide(x):
    return x.astype(np.float64)


def gradient(function, x, dy):
    """The gradient of sum(function(x) * dy), by central differences."""
    x, step = wide(x), 1e-6
    result = np.empty_like(x)
    for index in np.ndindex(x.shape):
        nudge = np.zeros_like(x)
        nudge[index] = step
        result[index] = ((function(x + nudge) - function(x - nudge)) * dy).sum() / (2 * step)
    return result


def to_bfloat16(x):
    """The bits of `x` rounded to nearest even."""
    bits = np.asarray(x, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def constant(value, data_type="float32"):
    shape = [len(value)] if isinstance(value, list) else [1]
    return {"tensor_name": "constant", "data_type": data_type, "shape": shape, "value": value}


def translate(kernel):
    """The IR for a kernel given as a dict or as bytes, without locations."""
    text = kernel if isinstance(kernel, bytes) else json.dumps(kernel, indent=1).encode()
    done = subprocess.run(["tileweld-translate", "--import-json"], input=text, capture_output=True)
    assert done.returncode in (0, 1), f"crashed with {done.returncode}: {done.stderr.decode()}"
    if done.returncode:
        raise CompileError(done.stderr.decode())
    return re.sub(r" loc\([^)]*\)", "", done.stdout.decode())


@dataclass
class Tensor:
    array: np.ndarray
    desc: dict
    label: str = ""
    needs_shape: bool = False


class Graph:
    def __init__(self):
        self.tensors, self.inputs, self.outputs, self.ops, self.updates = {}, [], [], [], {}
        self.top_level = {}

    def _add(self, array, data_type, label="", **keys):
        desc = {"tensor_name": f"t{len(self.tensors)}", "data_type": data_type, "shape": list(array.shape), **keys}
        self.tensors[id(array)] = tensor = Tensor(array, desc, label)
        return tensor

    def input(self, array, data_type=None, symbols=None, **keys):
        """`symbols` maps each symbolic axis to its name, or to None."""
        if id(array) not in self.tensors:
            self.inputs.append(self._add(array, data_type or array.dtype.name, **keys))
            desc = self.inputs[-1].desc
            if symbols and any(symbols.values()):
                desc["symbolic_shape"] = [symbols.get(axis) or str(n) for axis, n in enumerate(array.shape)]
            for axis in symbols or ():
                desc["shape"][axis] = -1
        return array

    def op(self, name, operands, expected, result=None, updates=(), **attrs):
        """`expected` is an array or a tuple of them. `result` overrides keys of the first's description.

        A result of floats has the type of the first operand of floats. `updates` pairs inputs with their new values.
        """
        descs = [x if isinstance(x, dict) else self.tensors[id(self.input(x))].desc for x in operands]
        floats = next((desc["data_type"] for desc in descs if "float" in desc["data_type"]), None)
        results = []
        for array in map(np.array, expected if isinstance(expected, tuple) else (expected,)):
            data_type = floats if floats and array.dtype.kind == "f" else array.dtype.name
            results.append(self._add(array, data_type, f"result {len(results)} of {name} {attrs}"))
        results[0].desc.update(result or {})
        results[0].needs_shape = "shape" in (result or {})
        attr = [{"name": key.rstrip("_"), "value": value} for key, value in attrs.items()]
        self.ops.append({"name": name, "input_desc": [descs], "output_desc": [t.desc for t in results], "attr": attr})
        self.outputs += results
        for target, value in updates:
            self.updates[id(target)] = Tensor(value, self.tensors[id(target)].desc, f"the input updated by {name}")
        return results[0].array

    def describe(self, infer=False):
        """With `infer`, only the inputs have shapes, and the results for which `op` was given one."""
        shaped = {t.desc["tensor_name"] for t in self.inputs}
        shaped |= {t.desc["tensor_name"] for t in self.outputs if t.needs_shape}

        def tensor(desc):
            keep = not infer or "value" in desc or desc["tensor_name"] in shaped
            return {key: value for key, value in desc.items() if keep or key != "shape"}

        def op(desc):
            operands, results = list(map(tensor, desc["input_desc"][0])), list(map(tensor, desc["output_desc"]))
            return {**desc, "input_desc": [operands], "output_desc": results}

        return {
            "composite": True,
            "op": "kernel",
            "input_desc": [[t.desc] for t in self.inputs],
            "output_desc": [tensor(t.desc) for t in self.outputs],
            "op_desc": list(map(op, self.ops)),
            **self.top_level,
        }

    def run(self, kernel, slack=1, dims=None):
        """Compares within `slack` times the type's tolerance, relative to each element or to the typical one."""
        arrays = [to_bfloat16(t.array) if t.desc["data_type"] == "bfloat16" else t.array for t in self.inputs]
        expected = self.outputs + [self.updates[id(t.array)] for t in self.inputs if id(t.array) in self.updates]
        for tensor, actual in zip(expected, kernel(*arrays, dims=dims), strict=True):
            data_type, wanted = tensor.desc["data_type"], np.atleast_1d(tensor.array)
            actual = np.atleast_1d(from_bfloat16(actual) if data_type == "bfloat16" else actual)
            assert actual.shape == wanted.shape, f"{tensor.label} has shape {actual.shape}, not {wanted.shape}"
            if data_type not in TOLERANCES or slack == 0:
                np.testing.assert_array_equal(actual, wanted, tensor.label)
                continue
            finite = np.abs(wanted[np.isfinite(wanted)])
            tolerance = TOLERANCES[data_type] * slack
            typical = float(np.median(finite)) if finite.size else 0
            np.testing.assert_allclose(actual, wanted, tolerance, tolerance * typical, err_msg=tensor.label)

    def check(self, slack=1):
        """The shapes that the importer infers must be NumPy's too."""
        translate(self.describe())
        self.run(compile_kernel(self.describe(infer=True)), slack)


def check_sizes(build, sizes):
    """`build(graph, *size)` describes a kernel with symbolic extents; one library must serve every size."""
    kernel = None
    for size in sizes:
        graph = Graph()
        build(graph, *size)
        kernel = kernel or compile_kernel(graph.describe(infer=True))
        graph.run(kernel)
    return kernel


def run_tests(namespace):
    """Calls each function whose name begins with `test_`."""
    tests = [function for name, function in namespace.items() if name.startswith("test_")]
    assert tests
    failed = []
    with np.errstate(all="ignore"):
        for test in tests:
            try:
                test()
            except (AssertionError, CompileError):
                traceback.print_exc()
                failed.append(test.__name__)
    assert not failed, failed
