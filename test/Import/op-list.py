# RUN: %python %s
"""Kernels in the `op_list` form give NumPy's results, or a clear refusal."""

import numpy as np
from harness import CompileError, compile_kernel
from kernel_json import integers, run_tests, translate, uniform, wide
from op_list import ABSENT, add_relu, content, like, node, single, tensor
from scipy import special


def check(kernel, inputs, expected, tolerance=2e-6):
    for actual, wanted in zip(compile_kernel(kernel)(*inputs), expected, strict=True):
        assert actual.shape == wanted.shape
        np.testing.assert_allclose(actual, wanted, tolerance, tolerance)


def check_ops(*cases):
    """Each is a type, its operands, its result and its attributes. One kernel holds them all."""
    inputs, arrays, nodes = [], [], []
    for index, (type, operands, result, attrs) in enumerate(cases):
        descs = [like(f"x{index}_{position}", x) for position, x in enumerate(operands)]
        dtype = "float32" if result.dtype.kind == "f" else result.dtype.name
        nodes.append(node(type, descs, tensor(f"y{index}", result.shape, dtype), **attrs))
        inputs, arrays = inputs + descs, arrays + operands
    check(content(inputs, *nodes), arrays, [case[2] for case in cases])


def refusal(kernel):
    try:
        translate(kernel)
    except CompileError as error:
        return str(error)
    raise AssertionError("accepted")


def test_elementwise_types():
    x, y, positive = uniform(3, 5), uniform(3, 5), uniform(3, 5, low=0.5)
    flag = integers(3, 5, low=0, high=2, dtype=np.int8)
    gelu = 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * wide(x) ** 3)))
    check_ops(
        ("RealDiv", [x, positive], x / positive, {}),
        ("Pow", [positive, y], wide(positive) ** y, {}),
        ("Relu", [x], np.maximum(x, 0), {}),
        ("ReLU", [x], np.maximum(x, 0), {}),
        ("Gelu", [x], gelu, {}),
        ("Select", [flag, x, y], np.where(flag, x, y), {}),
        ("Less", [x, y], (x < y).astype(np.int8), {}),
        ("Exp", [x], np.exp(wide(x)), {"base": -1.0, "scale": 1.0, "shift": 0.0}),
        ("Exp", [x], 3 ** (0.5 * wide(x) - 1), {"base": 3.0, "scale": 0.5, "shift": -1.0}),
        ("Log", [positive], np.log2(3 * wide(positive) + 1), {"base": 2.0, "scale": 3.0, "shift": 1.0}),
    )


def test_types_with_attributes():
    x, bias, batch = uniform(3, 5), uniform(5), uniform(2, 5, 4)
    check_ops(
        ("ReduceSumD", [x], wide(x).sum(1, keepdims=True), {"axes": [1], "keep_dims": True}),
        ("ReduceMaxD", [x], x.max(0), {"axis": 0, "keep_dims": False}),
        ("ReduceMeanD", [x], wide(x).mean().reshape(1), {"axes": []}),
        ("SoftmaxV2", [x], special.softmax(wide(x), 0), {"axes": [0]}),
        ("TransposeD", [batch], batch.transpose(2, 0, 1), {"perm": [2, 0, 1]}),
        ("BiasAdd", [batch, bias], batch + bias[:, None], {"data_format": "NCHW"}),
        ("BiasAdd", [batch, bias[:4]], batch + bias[:4], {"format": "NHWC"}),
        ("MatMul", [x, x], wide(x).T @ x, {"transpose_x1": True, "transpose_x2": False}),
        ("BatchMatMul", [batch, batch], wide(batch) @ batch.transpose(0, 2, 1), {"adj_x1": False, "adj_x2": True}),
    )


def test_a_cast_to_bool_is_no_cast_to_int8():
    x = np.array([0, 0.5, -3, 256], np.float32)
    truth = (x != 0).astype(np.int8)
    check_ops(
        ("Cast", [x], truth, {"dst_type": "bool"}),
        ("Cast", [x], truth, {"dst_type": 12}),
        ("Cast", [x], np.array([0, 0, -3, 127], np.int8), {"dst_type": 2}),
    )


def test_ports_of_a_single_op():
    x, y, z = uniform(4, 3), uniform(4, 3), uniform(3, 2)
    terms = [like(f"x_dynamic_{index}", x) for index in range(3)]
    check(content(terms, node("AddN", [terms], like("y_0", x), n=3)), [x, y, x], [x + y + x])
    ports = [like("x1_0", x), like("x2_0", z), ABSENT, ABSENT]
    check(content(ports, node("MatMul", ports, tensor("x1_0", [4, 2]))), [x, z], [wide(x) @ z])
    ports = [like("x_0", x), tensor("axes_0", [1], "int32", const_value=[0], const_value_dtype="int32")]
    check(content(ports, node("ReduceSum", ports, tensor("y_0", [3]))), [x, np.zeros(1, np.int32)], [wide(x).sum(0)])


def test_spellings_give_the_same_kernel():
    kernel = single("ReduceSumD", [4, 4], result=[4], axes=[0], keep_dims=False)
    expected = translate(kernel)
    assert translate({"source_id": 0, "job_id": 1, "job_type": "Compile", "job_content": kernel}) == expected
    kernel["op_list"][-1]["attrs"].append({"name": "axes", "valid": False})
    assert translate(kernel) == expected
    del kernel["op_list"][-1]["attrs"]
    assert translate(kernel) == expected


def test_each_use_of_an_outside_tensor_is_an_argument():
    x, y = uniform(7), uniform(7)
    a, b, total, product = (like(name, x) for name in ("a", "b", "total", "product"))
    kernel = content([a, b, a], node("Add", [a, b], total), node("Mul", [total, a], product))
    check(kernel, [x, y, x], [(x + y) * x])


def test_all_uses_of_an_assigned_tensor_are_its_first_argument():
    x = uniform(64, 64)
    v, t = like("v", x), like("t", x)
    kernel = content([v, v], node("TransposeD", [v], t, perm=[1, 0]), node("Assign", [v, t], like("y", x)))
    np.testing.assert_array_equal(compile_kernel(kernel)(x, np.full_like(x, np.nan))[-1], x.T)


def test_outputs_are_the_results_that_are_unused_or_marked():
    x, gamma, beta = uniform(3, 8), uniform(8), uniform(8)
    inputs = [like("x", x), like("gamma", gamma), like("beta", beta)]
    y = like("norm", x, output_index=0)
    extra = tensor("norm_1", [], output_index=0)
    mean, variance = tensor("norm_2", [3, 1], output_index=1), tensor("norm_3", [3, 1], output_index=2)
    norm = node("LayerNorm", inputs, y, extra, mean, variance, begin_norm_axis=1, begin_params_axis=1, epsilon=1e-3)
    shifted = node("Add", [y, tensor("norm_1", [3, 1])], like("shifted", x, output_index=0))
    center, spread = wide(x).mean(1, keepdims=True), wide(x).var(1, keepdims=True)
    normed = (x - center) / np.sqrt(spread + 1e-3) * gamma + beta
    check(content(inputs, norm, shifted), [x, gamma, beta], [normed, spread, normed + center])


def to_fractal(x):
    padded = np.pad(x, [(0, -extent % 16) for extent in x.shape])
    return np.ascontiguousarray(padded.reshape(-1, 16, padded.shape[1] // 16, 16).transpose(2, 0, 1, 3))


def to_channel_blocks(x):
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % 16), (0, 0), (0, 0)])
    return np.ascontiguousarray(padded.reshape(len(x), -1, 16, *x.shape[2:]).transpose(0, 1, 3, 4, 2))


def test_attributes_refer_to_the_logical_shape():
    x, image, bias = uniform(20, 7), uniform(2, 19, 3, 2), uniform(19)
    port = like("x", to_fractal(x), format="FRACTAL_NZ", ori_shape=[20, 7])
    softmax = node("SoftmaxV2", [port], {**port, "name": "y"}, axes=[1])
    check(content([port], softmax), [to_fractal(x)], [to_fractal(special.softmax(wide(x), 1))])

    arrays = [to_channel_blocks(image), to_channel_blocks(bias.reshape(1, -1, 1, 1))]
    ports = [
        like("x", arrays[0], format="NC1HWC0", ori_shape=list(image.shape)),
        like("bias", arrays[1], format="NC1HWC0", ori_shape=[19]),
    ]
    expected = (image + bias[:, None, None]).transpose(0, 2, 3, 1)
    result = like("y", expected, format="NHWC", ori_shape=list(image.shape))
    check(content(ports, node("BiasAdd", ports, result, data_format="NCHW")), arrays, [expected])


def test_any_order_of_the_same_axes():
    for stored, original in ("NDHWC", "NCDHW"), ("NCHW", "NHWC"), ("HWCN", "NHWC"):
        x = uniform(*range(2, 2 + len(original)))
        order = [original.index(letter) for letter in stored]
        array = np.ascontiguousarray(x.transpose(order))
        port = like("x", array, format=stored, ori_format=original, ori_shape=list(x.shape))
        kernel = content([port], node("SoftmaxV2", [port], {**port, "name": "y"}, axes=[1]))
        check(kernel, [array], [special.softmax(wide(x), 1).transpose(order)])


def test_unknown_extents():
    x = tensor("x", [-1, -1], range=[[1, -1], [6, 6]])
    kernel = compile_kernel(content([x], node("ReduceSumD", [x], tensor("y", [-1]), axes=[1])))
    assert len(kernel.manifest["dims"]) == 1
    for rows in 1, 9:
        values = uniform(rows, 6)
        np.testing.assert_allclose(kernel(values)[0], wide(values).sum(1), 2e-6, 2e-6)


def test_refusals():
    x, y = tensor("x", [4]), tensor("y", [4])
    blocked = tensor("x", [1, 1, 16, 16], format="FRACTAL_Z")
    padded = tensor("x", [1, -1, 16, 16], format="FRACTAL_NZ", ori_shape=[-1, 16])
    permuted = tensor("x", [2, 4, 5, 3], format="NHWC", ori_format="ND", ori_shape=[2, 3, 4, 5])
    for kernel, message in [
        (content([padded], node("Relu", [padded], y)), "cuts into blocks must have a known extent"),
        (content([permuted], node("Relu", [permuted], y)), "the 'ori_format' 'ND' does not say how"),
        (content([x], node("LayerNorm", [x, x, x], y, ABSENT, tensor("z", [1]))), "an output follows one that is"),
        (single("Conv2D", [1, 3, 8, 8], [4, 3, 3, 3]), "op 'Conv2D': unknown op in an 'op_list'"),
        (single("Reul", [4]), "did you mean 'Relu'?"),
        (single("Add", [4], [5]), "op 'Add' giving 'y_0'"),
        (single("Relu", [-2]), "the rank must be known"),
        (single("Relu", [4], dtype="float8"), "unknown data type 'float8'"),
        (single("Exp", [4], base=-2.0), "must be positive, or -1 for e"),
        (content([blocked], node("Relu", [blocked], y)), "the format 'FRACTAL_Z' is not supported"),
        (content([], node("Relu", [x], y)), "operand 'x' is the output of no earlier node"),
        (content([x], node("Add", [ABSENT, x], y)), "an input follows one that is absent"),
        (content([x], node("Relu", [x], {**y, "output_index": 3})), "'output_index' must count from 0"),
        (content([x]), "'op_list' has no compute node"),
        ({**add_relu(), "op_list": [3]}, "a node must be an object"),
        ({"job_content": []}, "'job_content' must be an object"),
    ]:
        assert message in refusal(kernel), (message, refusal(kernel))


def test_no_key_can_crash_the_reader():
    port = tensor("x", [1, 1, 16, 16], format="FRACTAL_NZ", ori_shape=[4, 4], output_index=0)
    kernel = content([port], node("Cast", [port], {**port, "name": "y", "dtype": "int8"}, dst_type="bool"))
    translate(kernel)
    data, cast = kernel["op_list"]
    for owner in data, cast, port, cast["attrs"][0]:
        for key, value in list(owner.items()):
            owner[key] = [-3]
            for _ in range(2):
                try:
                    translate(kernel)
                except CompileError as error:
                    assert ": error: " in str(error)
                owner.pop(key, None)
            owner[key] = value


run_tests(globals())
