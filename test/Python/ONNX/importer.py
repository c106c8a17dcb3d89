# REQUIRES: onnx, onnxruntime
# RUN: %{pytest} %s
"""Symbolic shapes, external data, refusals and the backend. node_suite.py has each op's cases."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import tileweld
from tileweld import CompileError, models
from tileweld.onnx import backend

random = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse(text, opset=18, **shapes):
    """`shapes` are those of random initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}, "my" : 1]>\n{text}')
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal(shape, np.float32), name))
    return model


def check(model, kernel, *shapes):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    inputs = [random.standard_normal(shape, np.float32) for shape in shapes]
    expected = session.run(None, {info.name: x for info, x in zip(session.get_inputs(), inputs, strict=True)})
    results = kernel(*inputs)
    for result, wanted in zip(results if isinstance(results, tuple) else [results], expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-4, strict=True)


def build(model, **options):
    return tileweld.load(models.compile(model, "model.so", **options))


def refuse(model, **options):
    with pytest.raises(CompileError) as caught:
        models.compile(model, "model.so", **options)
    return str(caught.value)


def test_shapes_are_folded_with_their_symbols():
    model = parse(
        """g (float[b, n, 12] x) => (float[b, 3, n, n] y, int64[2] sizes)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[2] heads = {3, -1}, int64 rest = {-1}, int64 unit = {1}> {
          sizes = Shape <end = 2> (x)
          n = Gather (sizes, one)
          places = Slice (table, zero, n, zero)
          placed = Add (x, places)
          split = Concat <axis = 0> (sizes, heads)
          is_rest = Equal (split, rest)
          spread = Where (is_rest, unit, split)
          scales = Expand (scale, spread)
          q = Reshape (placed, split)
          k = Mul (q, scales)
          y = Einsum <equation = "bihd,bjhd->bhij"> (q, k)
        }""",
        table=(40, 12),
        scale=(3, 1),
    )
    kernel = build(model)
    for shape in (2, 7, 12), (1, 40, 12):
        check(model, kernel, shape)
    with pytest.raises(Exception, match="extent"):
        kernel(np.zeros((1, 41, 12), np.float32))
    check(model, build(model, fixed={"n": 5, "b": "rows"}), (3, 5, 12))
    assert "the model's symbolic extents are ['b', 'n']" in refuse(model, fixed={"m": 1})


def test_layers_between_convolutions():
    model = parse(
        """g (float[b, 4, 9, 7] x) => (float[b, 3, ?, ?] y)
        <int64[8] pads = {0, 0, 1, 2, 0, 0, 2, 0}, float[4] scales = {1, 1, 2, 1.5}, int64[2] parts = {2, 4}> {
          a = Conv <group = 2, auto_pad = "SAME_UPPER", strides = [2, 1]> (x, first)
          b = Pad <mode = "reflect"> (a, pads)
          c = AveragePool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0], ceil_mode = 1> (b)
          d = InstanceNormalization (c, scale, shift)
          e = Resize <mode = "linear"> (d, "", scales)
          left, right = Split <axis = 1> (e, parts)
          gate = ReduceMean (left)
          gated = Mul (right, gate)
          f = Concat <axis = 1> (gated, left)
          g = Softmax <axis = 1> (f)
          y = ConvTranspose <strides = [2, 3], pads = [1, 0, 0, 1]> (g, second)
        }""",
        first=(6, 2, 3, 3),
        scale=(6,),
        shift=(6,),
        second=(6, 3, 3, 2),
    )
    check(model, build(model), (2, 4, 9, 7))


def test_functions_and_branches():
    model = parse(
        """g (float[3, n] x) => (float[3, n] y) <int64 six = {6}> {
          rank = Size (weight)
          is_six = Equal (rank, six)
          y = If (is_six) <
            then_branch = t () => (float[3, n] a) { a = my.Leaky <slope = 0.25> (x) },
            else_branch = e () => (float[3, n] b) { b = Neg (x) }>
        }
        <domain: "my", opset_import: ["" : 18]>
        Leaky <slope> (v) => (w) {
          u = LeakyRelu <alpha: float = @slope> (v)
          w = Mish (u)
        }""",
        weight=(2, 3),
    )
    check(model, build(model), (3, 5))


def test_all_that_is_unsupported_is_listed():
    message = refuse(
        parse("""g (float[4] x, int64[1] shape) => (float[4] y) {
          [first] a = ImageDecoder (x)
          [second] b = my.Op (a)
          [third] c = ImageDecoder (b)
          [text] d = Cast <to = 8> (x)
          [loose] e = Unsqueeze (x, shape)
          [fine] y = Relu (c)
        }""")
    )
    assert message.splitlines() == [
        "<model>: error: ImageDecoder node 'first', 'third': the op is not supported",
        "<model>: error: my.Op node 'second': the op is not supported",
        "<model>: error: Cast node 'text': the element type STRING is not supported",
        "<model>: error: Unsqueeze node 'loose': input 1 must be known when compiling, but depends on 'shape'",
    ]
    message = refuse(
        parse("""g (float[1, 1, 4] x, bool flag) => (float[?] y) <float[3] scales = {1, 1, 2}> {
          [first] a = my.Op (x)
          [fine] b = Relu (a)
          [crop] c = Resize <coordinate_transformation_mode = "tf_crop_and_resize"> (b, "", scales)
          [text] d = Cast <to = 8> (c)
          [guessed] e = Concat <axis = 5> (c, x)
          [outer] y = my.Choose (flag) <body = t () => (float[?] z) { [inner] z = my.Other (e) }>
        }""")
    )
    assert [line.split("'")[1] for line in message.splitlines()] == ["first", "crop", "text", "outer", "inner"]
    message = refuse(
        parse("""g (float[2] x, bool flag, int64 count) => (float[?] y) {
          [first] a = my.Op (x)
          [grows] b = Loop (count, "", a) <body = s (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
            d = Identity (c)
            w = Concat <axis = 0> (v, x)
          }>
          [fine] y = If (flag) <then_branch = t () => (float[?] p) { p = Concat <axis = 0> (a, a) },
                                else_branch = e () => (float[?] q) { q = Identity (a) }>
          n = Shape (a)
          [guessed] u = Unsqueeze (a, n)
        }""")
    )
    assert [line.split("'")[1] for line in message.splitlines()] == ["first", "grows"]
    assert "convert the model to 7" in refuse(parse("g (float[4] x) => (float[4] y) { y = Add (x, x) }", opset=6))
    assert "has no attribute 'beta'" in refuse(parse("g (float[4] x) => (float[4] y) { y = Elu <beta = 2.0> (x) }"))


def test_external_data_and_damaged_files(tmp_path):
    model = parse("g (float[2, 30] x) => (float[2, 20] y) { y = MatMul (x, w) }", w=(30, 20))
    whole = model.SerializeToString()
    (folder := tmp_path / "folder").mkdir()
    onnx.save(
        stored := onnx.load_from_string(whole), path := folder / "m.onnx", save_as_external_data=True, location="w"
    )
    check(model, build(path), (2, 30))
    assert "give the model's path" in refuse(stored)
    before = (tmp_path / "model.weights").read_bytes()

    (tmp_path / "outside").write_bytes(data := (folder / "w").read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "short").write_bytes(data[:-1])
    outside = "lies outside the model's folder"
    cases = {"../outside": outside, str(tmp_path / "outside"): outside, "link": outside, "short": "is truncated"}
    for location, message in (cases | {"none": "is missing"}).items():
        stored.graph.initializer[0].external_data[0].value = location
        path.write_bytes(stored.SerializeToString())
        assert f"tensor 'w': its external data, {location!r}, {message}" in refuse(path)

    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        assert refuse(path).startswith(f"{path}: error: the file is truncated")
    assert "cannot read the file" in refuse("none.onnx")
    assert (tmp_path / "model.weights").read_bytes() == before


@pytest.mark.parametrize("location", ["model.weights", "model.h", "tasks/fusion_1.mlir"])
def test_external_data_is_not_replaced(tmp_path, location):
    model = parse("g (float[2, 30] x) => (float[2, 20] y) { y = MatMul (x, w) }", w=(30, 20))
    (tmp_path / "tasks").mkdir()
    onnx.save(model, "model.onnx", save_as_external_data=True, location=location)
    before = (tmp_path / location).read_bytes()
    with pytest.raises(ValueError, match=f"cannot write '{location}': it is also an input"):
        models.extract("model.onnx", "tasks") if "tasks" in location else models.compile("model.onnx", "model.so")
    assert (tmp_path / location).read_bytes() == before


def test_malformed_nodes():
    message = refuse(
        parse("""g (float[3] x) => (float[3] y, float[3] z) <bool yes = {1}> {
          y, z = If (yes) <
            then_branch = t () => (float[3] a) { a = Neg (x) },
            else_branch = e () => (float[3] b) { b = Abs (x) }>
          c = Constant <value = 3> ()
          d = Cast (x)
        }""")
    )
    assert message.splitlines() == [
        "<model>: error: If node 'y': output 1 is not supported",
        "<model>: error: Constant node 'c': the attribute value must be of the type TENSOR",
        "<model>: error: Cast node 'd': the attribute to is missing",
    ]


def test_extents_fixed_through_a_name():
    model = parse("g (float[a] x, float[b] z) => (float[a] y) { y = Add (x, z) }")
    assert "'1.5' is neither an integer nor a name" in refuse(model, fixed={"a": "1.5"})
    kernel = build(model, fixed={"a": "b", "b": 3})
    assert not kernel.manifest["dims"]
    check(model, kernel, (3,), (3,))


def test_sizes_as_exporters_spell_them():
    model = parse(
        """g (float[n, 16] x) => (float[n, 4, 4] squares, float[n] places, float[?, 16] rest, float[1] half)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] far = {1000000000}, float[1] root = {0.5},
         float start = {0}, float step = {1}> {
          shape = Shape (x)
          real = Cast <to = 1> (shape)
          rows, columns = Split <num_outputs = 2> (real)
          side = Pow (columns, root)
          sides = Concat <axis = 0> (rows, side, side)
          whole = Cast <to = 7> (sides)
          none = Slice (shape, zero, zero)
          unit = ReduceProd (none)
          sizes = Mul (whole, unit)
          squares = Reshape (x, sizes)
          limit = Squeeze (rows)
          places = Range (start, limit, step)
          rest = Slice (x, one, far, zero)
          half = Mul (rows, root)
        }"""
    )
    kernel = build(model)
    for rows in 1, 7:
        check(model, kernel, (rows, 16))


@pytest.mark.parametrize("mapping", ["asymmetric", "half_pixel", "tf_half_pixel_for_nn", "half_pixel_symmetric"])
@pytest.mark.parametrize("rounding", ["floor", "round_prefer_ceil"])
def test_nearest_neighbours_are_those_of_onnx_runtime(mapping, rounding):
    model = parse(
        f"""g (float[old] x, float[new] like) => (float[new] y) {{
          size = Shape (like)
          y = Resize <coordinate_transformation_mode = "{mapping}", nearest_mode = "{rounding}"> (x, "", "", size)
        }}""",
        opset=19,
    )
    kernel = build(model)
    for old, new in (14, 18), (24, 56), (14, 34), (28, 18), (20, 6), (30, 9):
        check(model, kernel, (old,), (new,))
    check(model, build(model, fixed={"old": 14, "new": 18}), (14,), (18,))


def test_backend_specialises_on_shapes_only():
    prepared = backend.prepare(parse("g (float[n] x, int64[2] s) => (float[?, ?] y) { y = Reshape (x, s) }"))
    for start, count, shape in (0, 6, [2, 3]), (0, 6, [3, -1]), (0, 4, [2, 2]), (5, 6, [2, 3]):
        x = np.arange(start, start + count, dtype=np.float32)
        np.testing.assert_array_equal(prepared.run({"s": np.array(shape), "x": x})["y"], x.reshape(shape), strict=True)
    assert len(prepared._variants) == 3
    with pytest.raises(TypeError, match="input 'x' must be float32"):
        prepared.run([np.zeros(6), np.array([2, 3])])
    assert backend.run_node(onnx.helper.make_node("Sub", ["a", "b"], ["c"]), [np.int32([5]), np.int32([7])]).c == -2
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")


def test_backend_refuses_masks():
    prepared = backend.prepare(parse("g (float[n, 2] x) => (float[n, 2] y) { y = Neg (x) }"))
    x = np.ma.masked_equal(np.float32([[1, 2]]), 2)
    for inputs in x, [x], {"x": x}, [list(x)]:
        with pytest.raises(TypeError, match="input 'x' is a MaskedArray"):
            prepared.run(inputs)
    with pytest.raises(TypeError, match="input 'x' is a MaskedArray"):
        backend.run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [x])


def test_backend_needs_neither_files_nor_the_callers_model(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model = parse("g (float[300] x) => (float[300] y) { y = Add (x, w) }", w=(300,))
    prepared, weights = backend.prepare(model), onnx.numpy_helper.to_array(model.graph.initializer[0])
    model.graph.node[0].op_type = "Sub"
    np.testing.assert_array_equal(prepared.run([np.zeros(300, np.float32)]).y, weights)
    assert not list(tmp_path.iterdir())


def test_statistics_in_double_precision():
    text = """g (float[1, 1, 2] x, float[1] s) => (float[1, 1, 2] y) {
      y = GroupNormalization <num_groups = 1, stash_type = 11> (x, s, s)
    }"""
    assert build(parse(text, opset=21))(np.float32([[[-1e30, 1e30]]]), np.float32([1])).tolist() == [[[0, 2]]]


def test_a_long_chain():
    body = " ".join(f"v{k + 1} = Neg (v{k})" for k in range(5000))
    assert build(parse(f"g (float[n] v0) => (float[n] v5000) {{ {body} }}"))(np.float32([3])) == 3


def test_small_log_probabilities_survive():
    model = parse("""g (float[3] x) => (float[3] y, float z) {
      y = LogSoftmax (x)
      e = Exp (x)
      total = ReduceSum <keepdims = 0> (e)
      z = Log (total)
    }""")
    kernel, tiny = build(model), 2 * np.exp(-20.0)
    y, z = kernel(np.float32([0, -20, -20]))
    np.testing.assert_allclose([y[0], z], [-tiny, tiny], rtol=1e-5)
    assert kernel(np.float32([100, 0, 0]))[1] == np.inf
