"""Builds kernels in the `op_list` form, as compile jobs carry them.

x = tensor("x", [4, 8])
content([x], node("Relu", [x], tensor("y", [4, 8])))
"""

import re

ABSENT = {"name": "absent", "shape": "NULL", "data_type": 0, "valid": False}


def tensor(name, shape, dtype="float32", **keys):
    plain = {"ori_shape": list(shape), "format": "ND", "ori_format": "NCHW"}
    return {"name": name, "shape": list(shape), "dtype": dtype, "data_type": dtype, **plain, **keys}


def like(name, array, **keys):
    return tensor(name, array.shape, array.dtype.name, **keys)


def node(type, inputs, *outputs, **attrs):
    desc = {
        "type": type,
        "func_name": re.sub("(?<=.)(?=[A-Z])", "_", type).lower(),
        "name": outputs[0]["name"],
        "input_desc": inputs,
        "output_desc": list(outputs),
    }
    if attrs:
        desc["attrs"] = [{"name": name, "value": value, "valid": True} for name, value in attrs.items()]
        desc["attr_desc"] = list(attrs.values())
    return desc


def content(inputs, *nodes, name="kernel", **keys):
    data = [{"type": "Data", "name": desc["name"], "output_desc": [desc]} for desc in inputs]
    return {"fusion_op_name": name, "full_name": f"net/{name}", "op_list": [*data, *nodes], **keys}


def single(type, *shapes, name="kernel", result=None, dtype="float32", **attrs):
    inputs = [tensor(f"x{index + 1}_0", shape, dtype) for index, shape in enumerate(shapes)]
    return content(inputs, node(type, inputs, tensor("y_0", result or shapes[0], dtype), **attrs), name=name)


def add_relu(name="kernel", shape=(8,), **keys):
    a, b, total, y = (tensor(label, shape) for label in ("a", "b", "total", "y"))
    return content([a, b], node("Add", [a, b], total), node("Relu", [total], y), name=name, **keys)
