# REQUIRES: onnx, onnxruntime
# RUN: %{pytest} %s
"""Recurrent layers, loops and branches give what ONNX Runtime does."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import tileweld
from tileweld import CompileError, models

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def parse(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]>\n{text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return model


@pytest.fixture
def build(tmp_path):
    return lambda model, **options: tileweld.load(models.compile(model, tmp_path / "model.so", db=False, **options))


def check(model, kernel, *inputs):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    inputs = list(map(np.asarray, inputs))
    expected = session.run(None, {info.name: x for info, x in zip(session.get_inputs(), inputs, strict=True)})
    results = kernel(*inputs)
    for result, wanted in zip(results if isinstance(results, tuple) else [results], expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-4, strict=True)


LAYERS = {
    "LSTM": (4, 2, 'direction = "bidirectional", clip = 1.5'),
    "LSTM coupled": (
        4,
        1,
        'input_forget = 1, activations = ["HardSigmoid", "Softsign", "ScaledTanh"], '
        "activation_alpha = [0.3, 0.9], activation_beta = [0.4, 0.7]",
    ),
    "GRU": (3, 1, 'direction = "reverse"'),
    "GRU linear": (3, 2, 'direction = "bidirectional", linear_before_reset = 1, clip = 2.0'),
    "RNN": (1, 2, 'direction = "bidirectional", activations = ["Relu", "Tanh"]'),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer_with_lengths(name, build):
    (gates, sides, attributes), op = LAYERS[name], name.split()[0]
    weights = {"w": normal(sides, gates * 5, 3), "r": normal(sides, gates * 5, 5) / 2, "b": normal(sides, gates * 10)}
    state = f"float[{sides}, n, 5]"
    more_results, more_names, more_inputs = (f", {state} c", ", c", ", first, p") if op == "LSTM" else ("", "", "")
    model = parse(
        f"""g (float[t, n, 3] x, int32[n] lengths, {state} first) => (float[t, {sides}, n, 5] y, {state} h{more_results}) {{
          y, h{more_names} = {op} <hidden_size = 5, {attributes}> (x, w, r, b, lengths, first{more_inputs})
        }}""",
        **weights,
        **({"p": normal(sides, 15)} if op == "LSTM" else {}),
    )
    kernel = build(model)
    check(model, kernel, normal(6, 4, 3), np.int32([6, 2, 0, 5]), normal(sides, 4, 5))
    check(model, kernel, normal(1, 1, 3), np.int32([1]), normal(sides, 1, 5))
    with pytest.raises(ValueError, match="sequence_lens is out of range"):
        kernel(normal(2, 1, 3), np.int32([3]), normal(sides, 1, 5))


def test_scan(build):
    model = parse(
        """g (float[4] first, float[4, t] x, float[t, 4] z) => (float[4] last, float[4, t] y) {
          last, y = Scan <num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
                          scan_output_axes = [1], scan_output_directions = [1],
            body = step (float[4] s, float[4] a, float[4] b) => (float[4] next, float[4] out) {
              p = MatMul (s, w)
              q = Add (p, a)
              next = Tanh (q)
              out = Mul (s, b)
            }> (first, x, z)
        }""",
        w=normal(4, 4),
    )
    kernel = build(model)
    for steps in 1, 11:
        check(model, kernel, normal(4), normal(4, steps), normal(steps, 4))


def test_loop_that_stops_early(build):
    model = parse(
        """g (int64 most, bool starts, float[n] x) => (float[n] y, int64 steps) <float limit = {50}, int64 none = {-1}> {
          y, steps = Loop <body = step (int64 i, bool given, float[n] v, int64 old) => (bool more, float[n] w, int64 at) {
            w = Add (v, v)
            top = ReduceMax <keepdims = 0> (w)
            more = Less (top, limit)
            at = Identity (i)
          }> (most, starts, x, none)
        }"""
    )
    kernel = build(model)
    for most, starts in (100, True), (2, True), (0, True), (100, False):
        check(model, kernel, np.int64(most), starts, np.float32([1, -2, 0.5]))


def test_loop_over_a_symbolic_length(build):
    model = parse(
        """g (float[t, 3] x) => (float[3] total, float[t, 3] sums) <bool yes = {1}, float[3] zeros = {0, 0, 0}> {
          shape = Shape <end = 1> (x)
          count = Squeeze (shape)
          total, sums = Loop <body = step (int64 i, bool given, float[3] v) => (bool more, float[3] w, float[3] out) {
            row = Gather (x, i)
            w = Add (v, row)
            out = Identity (w)
            more = Identity (given)
          }> (count, yes, zeros)
        }"""
    )
    check(model, build(model), normal(13, 3))


def test_branch_not_taken_fails_no_check(build):
    model = parse(
        """g (bool flag, float[n] x, float[m] z, int64[n] ids) => (float[n] y) {
          y = If (flag) <
            then_branch = t () => (float[n] a) { a = Gather (z, ids) },
            else_branch = e () => (float[n] b) { b = Neg (z) }>
        }"""
    )
    kernel = build(model)
    check(model, kernel, True, normal(2), normal(5), np.int64([4, 0]))
    check(model, kernel, False, normal(2), normal(2), np.int64([9, 0]))
    with pytest.raises(IndexError):
        kernel(np.array(True), normal(2), normal(2), np.int64([9, 0]))
    check(model, kernel, False, normal(2), normal(5), np.int64([0, 0]))


def test_data_chooses_between_shapes(build):
    """As in a decoder that has its first step and the later ones in one file."""
    model = parse(
        """g (bool[1] cached, float[b, n] x, float[b, p] past) => (float[b, ?] y, float[?, ?] kept)
        <int64[2] none = {0, 1}> {
          present, kept = If (cached) <
            then_branch = t () => (float[b, ?] a, float[0, 1] c) {
              a = Concat <axis = 1> (past, x)
              c = ConstantOfShape (none)
            },
            else_branch = e () => (float[b, n] d, float[b, n] f) { d = Identity (x) f = Neg (x) }>
          y = Softmax (present)
        }"""
    )
    kernel = build(model)
    for cached, n, p in (False, 5, 0), (True, 1, 5), (False, 2, 1):
        check(model, kernel, [cached], normal(2, n), normal(2, p))


def test_branches_agree_where_the_rest_needs_a_static_shape(build):
    model = parse(
        """g (bool flag, float[1, 1, 6] x, float[1, 1, 3] u, float[1, 1, n] v) => (float[1, 1, 4] y) {
          w = If (flag) <
            then_branch = t () => (float[1, 1, 3] a) { a = Neg (u) },
            else_branch = e () => (float[1, 1, n] b) { b = Neg (v) }>
          y = Conv (x, w)
        }"""
    )
    kernel = build(model)
    for flag in True, False:
        check(model, kernel, flag, normal(1, 1, 6), normal(1, 1, 3), normal(1, 1, 3))


def test_branches_of_other_ranks_are_refused(build):
    model = parse(
        """g (bool flag, float[2] x, float[2, 1] z) => (float[n] y) {
          y = If (flag) <
            then_branch = t () => (float[2] a) { a = Neg (x) },
            else_branch = e () => (float[2, 1] b) { b = Neg (z) }>
        }"""
    )
    with pytest.raises(CompileError, match="If node 'y': the second branch gives"):
        build(model)


@pytest.mark.parametrize("options", [{}, {"target": "sm_90", "emulate": True}], ids=["CPU", "GPU"])
def test_branch_not_taken_may_have_negative_extents(options, build):
    model = parse(
        """g (bool flag, float[1, 1, n] x, float[m] z) => (float y, float[m] kept) {
          kept = Softmax (z)
          y = If (flag) <
            then_branch = t () => (float a) {
              wide = Conv (x, w)
              pooled = MaxPool <kernel_shape = [3]> (wide)
              cut = Pad (pooled, cuts)
              soft = Softmax (cut)
              best, places = TopK (soft, two)
              a = ReduceSum <keepdims = 0> (best)
            },
            else_branch = e () => (float b) { sorted, order = TopK (kept, two) b = ReduceMin <keepdims = 0> (sorted) }>
        }""",
        w=normal(8, 1, 40),
        cuts=[0, 0, -1, 0, 0, -1],
        two=[2],
    )
    kernel = build(model, **options)
    for flag, n, m in (True, 45, 1), (True, 70, 9), (False, 44, 2), (False, 0, 300):
        check(model, kernel, flag, normal(1, 1, n), normal(m))
    for flag, n, m in (True, 44, 5), (True, 0, 5), (False, 50, 1):
        with pytest.raises(ValueError, match="the branch or loop that runs needs"):
            kernel(np.array(flag), normal(1, 1, n), normal(m))


def test_branch_guards_an_empty_selection(build):
    model = parse(
        """g (float[n] x) => (float[1] y) <float[1] zero = {0}, int64 none = {0}, int64[1] one = {1}> {
          mask = Greater (x, zero)
          picked = Compress (x, mask)
          count = Size (picked)
          any = Greater (count, none)
          y = If (any) <
            then_branch = t () => (float[1] a) { a, place = TopK (picked, one) },
            else_branch = e () => (float[1] b) { b = Identity (zero) }>
        }"""
    )
    kernel = build(model)
    for x in [1, -1, 3], [-1, -2]:
        check(model, kernel, np.float32(x))


def test_loop_of_no_steps_needs_nothing(build):
    model = parse(
        """g (int64 count, float[n] x, float[m] z) => (float y) <float zero = {0}, int64[1] two = {2}> {
          y = Loop (count, "", zero) <body = step (int64 i, bool given, float s) => (bool more, float t) {
            more = Identity (given)
            dot = MatMul (x, z)
            best, places = TopK (x, two)
            least = ReduceMin <keepdims = 0> (best)
            t = Sum (s, dot, least)
          }>
        }"""
    )
    kernel = build(model)
    for count, n, m in (0, 1, 4), (3, 5, 5):
        check(model, kernel, np.int64(count), normal(n), normal(m))
    with pytest.raises(ValueError, match="the branch or loop that runs needs"):
        kernel(np.array(1), normal(3), normal(2))


def branch_on_size(test, then, result):
    return parse(
        f"""g (float[n, 2] x) => ({result} y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[4] below = {{0, 0, 1, 0}}> {{
          size = Shape <end = 1> (x)
          {test}
          y = If (flag) <then_branch = t () => (a) {{ {then} }}, else_branch = e () => (b) {{ b = Identity (x) }}>
        }}"""
    )


def test_branch_on_a_size_selects_the_shape(build):
    model = branch_on_size("odd = Mod (size, two) flag = Equal (odd, one)", "a = Pad (x, below)", "float[?, 2]")
    kernel = build(model)
    for n in range(4):
        check(model, kernel, normal(n, 2))


@pytest.mark.parametrize("result, good, bad", [("float[2]", 1, 3), ("float[?, 2]", 3, 1)])
def test_declared_rank_chooses_the_branch(result, good, bad, build):
    kernel, x = build(branch_on_size("flag = Equal (size, one)", "a = Squeeze (x, zero)", result)), normal(good, 2)
    np.testing.assert_array_equal(kernel(x), x.squeeze(), strict=True)
    with pytest.raises((RuntimeError, ValueError), match=r"different ranks|symbolic extent"):
        kernel(normal(bad, 2))


def test_slices_of_the_step_until_a_stop(build):
    model = parse(
        """g (int64 most, bool starts, float[n] x) => (float[?, 2] y) <int64[1] one = {1}, int64[1] two = {2}, float zero = {0}> {
          y = Loop (most, starts) <body = step (int64 i, bool given) => (bool more, float[2] pair) {
            next = Add (i, one)
            begin = Mul (i, two)
            end = Mul (next, two)
            pair = Slice (x, begin, end)
            top = ReduceMax <keepdims = 0> (pair)
            more = Greater (top, zero)
          }>
        }"""
    )
    kernel, x = build(model), np.float32([1, 2, 3, 4, -5, -6, 7])
    for most, starts in (2, True), (9, True), (9, False):
        check(model, kernel, np.int64(most), starts, x)
    with pytest.raises(IndexError, match="must not be clamped"):
        kernel(np.array(4), np.array(True), abs(x))


def test_what_a_body_needs_is_forgotten_after_it(build):
    model = parse(
        """g (int64 count, float[n] x) => (float y, float[?] z) <float zero = {0}, int64[1] four = {4}> {
          size = Shape (x)
          excess = Sub (size, four)
          distance = Abs (excess)
          y = Loop (count, "", zero) <body = step (int64 i, bool given, float s) => (bool more, float t) {
            more = Identity (given)
            best, places = TopK (x, four)
            copies = Expand (s, distance)
            t = ReduceSum <keepdims = 0> (copies)
          }>
          z = Expand (y, distance)
        }"""
    )
    check(model, build(model), np.int64(0), normal(1))
