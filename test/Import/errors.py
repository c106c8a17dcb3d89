# RUN: %python %s
"""A bad kernel file gets one line that names the place, the op, the tensor and the cause."""

import copy
import json
import re

import numpy as np
from harness import CompileError
from kernel_json import Graph, constant, run_tests, translate


def tensor(name, shape=(4, 8), data_type="float32", **keys):
    return {"tensor_name": name, "shape": list(shape), "data_type": data_type, **keys}


GOOD = {
    "composite": True,
    "op": "k",
    "input_desc": [[tensor("x")], [tensor("y")]],
    "output_desc": [tensor("z")],
    "op_desc": [
        {"name": "Add", "attr": None, "input_desc": [[tensor("x")], [tensor("y")]], "output_desc": [tensor("s")]},
        {"name": "Exp", "attr": None, "input_desc": [[tensor("s")]], "output_desc": [tensor("z")]},
    ],
}
REMOVED = object()


def changed(path, value):
    """GOOD with the value at a path of keys and positions replaced."""
    kernel = parent = copy.deepcopy(GOOD)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        parent = parent[step]
    if value is REMOVED:
        del parent[last]
    else:
        parent[last] = value
    return kernel


def refuse(kernel, message, at=None):
    """`at` is the text that the location must point to."""
    text = kernel if isinstance(kernel, bytes) else json.dumps(kernel, indent=1).encode()
    try:
        translate(text)
    except CompileError as error:
        found = re.fullmatch(r"/dev/stdin(?::(\d+):(\d+))?: error: (.*)\n", str(error))
        assert found and message in found[3], f"expected {message!r}, but got {error}"
        if at:
            rest = text.split(b"\n")[int(found[1]) - 1][int(found[2]) - 1 :]
            assert rest.startswith(at.encode()), f"{error} points to {rest}"
    else:
        raise AssertionError(f"accepted, in place of {message!r}")


def test_broken_json():
    text = json.dumps(GOOD, indent=1).encode()
    refuse(b" \n", "the file is empty")
    for length in (1, 30, len(text) - 1):
        refuse(text[:length], "the JSON is cut short")
    refuse(b'{"op": "k",\n  }', "invalid JSON: unexpected '}'", "}")
    refuse(text + b"\n]", "invalid JSON", "]")
    refuse(b'{"op": "caf\xe9 "}', "ill-formed UTF-8")
    refuse(text.decode().encode("utf-32"), "not text in UTF-8 or UTF-16")
    refuse(b'{"op": 1e999}', "number overflow")
    refuse(changed("op_desc.0.input_desc.1.0", constant(np.nan)), 'quotes, as do "nan" and "inf"', "NaN")
    refuse(b"[1]", "a kernel must be an object, but is a list", "[")
    refuse(b'{"op": "k", "op": "j"}', "key 'op' is given twice", '"op": "j"')


def test_keys_and_their_types():
    refuse(changed("op_desc", REMOVED), "missing key 'op_desc'", "{")
    refuse(changed("op_desc.1.name", REMOVED), "missing key 'name'", "{")
    refuse(changed("input_desc.1.0.shape", REMOVED), "input 'y': missing key 'shape'")
    refuse(
        changed("op_desc.0.input_desc.1.0.data_type", REMOVED),
        "op 'Add' giving 's': tensor 'y': missing key 'data_type'",
    )
    refuse(changed("op", 17), "'op' must be a string, but is 17", "17")
    refuse(changed("input_desc.0.0.shape", "4x8"), "tensor 'x': 'shape' must be a list", '"4x8"')
    refuse(changed("input_desc.0.0.shape.1", 8.5), "an extent must be a whole number", "8.5")
    refuse(changed("input_desc.0.0.shape", [-2]), "the rank must be known", "-2")
    refuse(changed("input_desc.0.0.symbolic_shape", ["4", "9"]), "'9' contradicts the shape's 8", '"9"')
    refuse(changed("input_desc.0.0.data_type", "flaot32"), "did you mean 'float32'?", '"flaot32"')
    refuse(changed("output_desc", []), "lists no output")
    refuse(changed("version", 3), "format version 3 is unknown", "3")


def test_names():
    refuse(changed("op_desc.1.name", "Epx"), "op 'Epx' giving 'z': unknown op; did you mean 'Exp'?", '"Epx"')
    refuse(changed("op_desc.1.name", "reducesum"), "did you mean 'ReduceSum'?")
    refuse(changed("op_desc.1.name", "Two\nLines"), "op 'Two\\x0ALines'")
    refuse(changed("op_desc.1.input_desc.0.0", tensor("t")), "op 'Exp' giving 'z': operand 't' is not defined")
    refuse(changed("op_desc.0.input_desc.0.0", tensor("z")), "'z' is used before the op that defines it")
    refuse(changed("op_desc.0.output_desc.0", tensor("x")), "'x' is defined twice")
    refuse(changed("input_desc.1.0", tensor("x")), "input 'x': listed twice")
    refuse(changed("output_desc.0", tensor("w")), "output 'w' is not defined")


def test_declarations():
    refuse(changed("op_desc.0.input_desc.1", []), "op 'Add' giving 's': takes 2 operands, but has 1", '"Add"')
    refuse(changed("op_desc.1.input_desc", [[tensor("s")] * 2]), "takes 1 operand, but has 2")
    refuse(changed("op_desc.1.output_desc", [tensor("z"), tensor("w")]), "declares 2 results, but has 1")
    refuse(changed("op_desc.0.output_desc.0.shape", [4, 9]), "'s' is declared with shape [4, 9], but has shape [4, 8]")
    refuse(changed("op_desc.0.input_desc.1.0.shape", [32]), "operand 'y' is declared with shape [32]")
    refuse(changed("output_desc.0.data_type", "int8"), "'z' is declared with type int8, but has type float32")
    refuse(changed("op_desc.0.input_desc.1.0", constant(None)), "the value is null", "null")
    refuse(changed("op_desc.0.input_desc.1.0", constant(300, "uint8")), "uint8 cannot hold 300", "300")


def test_limits():
    refuse(b"[" * 65 + b"]" * 65, "nested more than 64 deep")
    refuse(b" " * (64 * 2**20 + 1), "limit of 64 MB")
    refuse(json.dumps(changed("op_desc", [{}] * 100_001)).encode(), "the limit is 100,000")
    refuse(changed("input_desc.0.0.shape", [1] * 17), "rank 17 is over the limit of 16")
    refuse(changed("input_desc.0.0.shape", [2**24, 2**22 + 1]), "tensor 'x': too large")
    refuse(changed("input_desc.0.0.shape", [2**40] * 4), "tensor 'x': too large")
    refuse(changed("input_desc.0.0.shape", [2**64 + 4]), "is too large")


def test_operands_and_attributes():
    def ones(*shape, dtype=np.float32):
        return np.ones(shape, dtype)

    def check(name, operands, message, **attrs):
        graph = Graph()
        graph.op(name, operands, ones(1), **attrs)
        refuse(graph.describe(infer=True), message)

    x, image, index = ones(4, 8), ones(1, 5, 5, 2), ones(3, dtype=np.int32)
    check("Add", [x, ones(4)], "operand 't1' of shape [4] cannot be broadcast with 't0' of shape [4, 8]")
    check("Add", [x, ones(8, dtype=np.float16)], "'t1' has type float16, but 't0' has type float32")
    check("Exp", [index], "must hold floats, but has type int32")
    check("Exp", [ones(3, dtype=np.complex64)], "is complex, which this op does not take")
    check("ReduceSum", [x], "axis 2, which is out of range for rank 2", axis=[2])
    check("ReduceSum", [x], "names axis 1 twice", axis=[1, -1])
    check("ReduceSum", [x], "must hold integers, but has the string 'last'", axis="last")
    check("ReduceSum", [x, index], "operand 't1' gives 'axis', so must be a constant")
    check("Transpose", [x], "missing attribute 'perm'")
    check("Transpose", [x], "must be a permutation", perm=[0])
    check("Reshape", [x], "cannot be reshaped to [-1, 5]", shape=[-1, 5])
    check("BroadcastTo", [x], "cannot be broadcast to [4, 16]", shape=[4, 16])
    check("Tile", [x], "over the limit of 2^48 bytes", multiples=[2**40, 2**40])
    check("Gather", [ones(*[1] * 16), ones(2, 2, dtype=np.int32)], "rank 17; the limit is 16")
    check("Complex", [ones(*[1] * 16)] * 2, "rank 17; the limit is 16", result={"data_type": "complex64"})
    check("Add", [x, constant([1, 2])], "the value must be a number, but is a list")
    check("Gather", [x, x], "must hold integers, but has type float32")
    check("Concat", [x, ones(5, 8)], "must have shape [4, 8]", axis=1)
    check("StridedSlice", [x], "must not have a 0", begin=[0], end=[4], strides=[0])
    check("Slice", [x], "reaches outside", begin=[2, 0], size=[3, 8])
    check("Argmax", [ones(3, 0)], "has no element on axis 1", axis=1)
    check("MatMul", [x, x], "the contracted extents differ")
    check("Conv2D", [image, ones(1, 7, 1, 2)], "a window of 7 elements does not fit in an axis of 5")
    check("Conv2D", [image, ones(1, 1, 1, 3)], "the input has 2 channels, but the filter needs 3")
    check("LayoutTransform", [image], "unknown layout, '8'", src_format="NCHW", dst_format="8")
    check("CSRMV", [index, index, ones(3), ones(8, 1)], "must have shape [5]", dense_shape=[4, 8])
    check("Assign", [constant(1), ones(1)], "is stored into, so must be an input of the kernel")
    check("Custom", [x], "Custom op 'solve' is not supported", func_name="solve", func_source_str="def solve(): ...")


def test_a_plain_matrix_does_not_mix_with_a_blocked_one():
    graph = Graph()
    blocked = graph.input(np.ones((3, 2, 16, 16), np.float32), format="FRACTAL_NZ")
    graph.op("Add", [blocked, np.ones((32, 48), np.float32)], blocked)
    refuse(graph.describe(), "is a plain matrix, but another operand is in FRACTAL_NZ")


def test_named_extents_are_not_assumed_equal():
    graph = Graph()
    x, y = (graph.input(np.ones(4, np.float32), symbols={0: name}) for name in ("rows", "samples"))
    graph.op("Add", [x, y], x)
    refuse(graph.describe(infer=True), "of shape [samples] cannot be broadcast with 't0' of shape [rows]")


run_tests(globals())
