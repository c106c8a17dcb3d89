# RUN: %{pytest} %s
"""With `cache_capacity`, an ONNX decoder's past and present are one buffer."""

import numpy as np
import onnx
import onnxruntime
import pytest

import tileweld
from tileweld import CompileError, models

DECODER = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17]>
    step (float[2, new, 8] x, float[2, past, 8] keys, float[2, past, 8] values)
        => (float[2, new, 8] y, float[2, total, 8] all_keys, float[2, total, 8] all_values) {
        k = Tanh(x)
        v = Neg(x)
        all_keys = Concat <axis = 1> (keys, k)
        all_values = Concat <axis = 1> (values, v)
        turned = Transpose <perm = [0, 2, 1]> (all_keys)
        scores = MatMul(x, turned)
        weights = Softmax(scores)
        y = MatMul(weights, all_values)
    }""")


def test_steps_agree_with_onnx_runtime(tmp_path):
    model = tileweld.load(models.compile(DECODER, tmp_path / "step.so", db=False, cache_capacity=10))
    assert [each["role"] for each in model.manifest["arguments"]] == ["input", "inout", "inout", "output"]
    session, random = onnxruntime.InferenceSession(DECODER.SerializeToString()), np.random.default_rng(0)
    keys = values = np.zeros((2, 0, 8), np.float32)
    # What lies past the position must never be read.
    buffers = [np.full((2, 10, 8), np.nan, np.float32) for _ in range(2)]
    for count in 5, 1, 1, 3:
        x = random.standard_normal((2, count, 8), np.float32)
        y = model(x, *buffers, dims={"past": keys.shape[1]})
        expected, keys, values = session.run(None, {"x": x, "keys": keys, "values": values})
        np.testing.assert_allclose(y, expected, atol=1e-5)
        np.testing.assert_array_equal(buffers[1][:, : values.shape[1]], values)
    with pytest.raises(RuntimeError, match="past = 8"):
        model(x, *buffers, dims={"past": 8})
    np.testing.assert_array_equal(buffers[1], values)


def test_a_model_without_a_cache_is_refused(tmp_path):
    plain = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 17]> f (float[n] x) => (float[n] y) {y = Neg(x)}'
    )
    with pytest.raises(CompileError, match="no output is an input with something appended"):
        models.compile(plain, tmp_path / "f.so", db=False, cache_capacity=8)


def test_two_outputs_that_append_to_one_input_are_refused(tmp_path):
    ambiguous = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17]>
        f (float[n] x, float[past] keys) => (float[a] context, float[b] present) {
            minus = Neg(x)
            context = Concat <axis = 0> (keys, minus)
            present = Concat <axis = 0> (keys, x)
        }""")
    with pytest.raises(CompileError, match="outputs 0 and 1 both append to one input"):
        models.compile(ambiguous, tmp_path / "f.so", db=False, cache_capacity=8)


def parse_grouped(past="past"):
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>
        step (float[b, new, 64] q, float[b, new, 32] k, int32[b] last, int64[b, total] mask,
              float[b, 2, {past}, 16] keys, float[b, 2, {past}, 16] values)
            => (float[b, new, 64] y, float[b, 2, ?, 16] all_keys, float[b, 2, ?, 16] all_values) {{
            length = Shape <start = 1> (mask)
            total = Cast <to = 6> (length)
            v = Neg(k)
            y, all_keys, all_values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2> (
                q, k, v, keys, values, last, total)
        }}""")


@pytest.mark.parametrize("target", ["native", "sm_80"])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_group_query_attention_with_sequences_of_two_lengths(tmp_path, target, is_fixed):
    options = {"db": False, "cache_capacity": 9, "target": target, "emulate": target != "native"}
    model = tileweld.load(models.compile(parse_grouped(9 if is_fixed else "past"), tmp_path / "step.so", **options))
    session, random = onnxruntime.InferenceSession(parse_grouped().SerializeToString()), np.random.default_rng(0)
    keys = values = np.zeros((2, 2, 0, 16), np.float32)
    buffers = [np.full((2, 2, 9, 16), np.nan, np.float32) for _ in range(2)]
    for count, last in (5, [4, 2]), (1, [5, 3]), (1, [6, 4]):
        q, k = (random.standard_normal((2, count, width), np.float32) for width in (64, 32))
        inputs = {"q": q, "k": k, "last": np.int32(last), "mask": np.ones((2, last[0] + 1), np.int64)}
        y = model(*inputs.values(), *buffers, dims={} if is_fixed else {"past": keys.shape[2]})
        expected, keys, values = session.run(None, inputs | {"keys": keys, "values": values})
        np.testing.assert_allclose(y, expected, atol=1e-5)
        np.testing.assert_array_equal(buffers[1][:, :, : values.shape[2]], values)


def test_tensor_scatter_writes_its_rows(tmp_path):
    scatter = onnx.parser.parse_model("""<ir_version: 11, opset_import: ["": 24]>
        f (float[2, 3, 6, 4] cache, float[2, 3, n, 4] rows, int64[2] starts) => (float[2, 3, 6, 4] present) {
            present = TensorScatter(cache, rows, starts)
        }""")
    model = tileweld.load(models.compile(scatter, tmp_path / "f.so", db=False, cache_capacity=6))
    cache, rows = np.arange(144, dtype=np.float32).reshape(2, 3, 6, 4), -np.ones((2, 3, 2, 4), np.float32)
    expected = cache.copy()
    expected[0, :, 4:] = expected[1, :, 1:3] = -1
    model(cache, rows, np.int64([4, 1]))
    np.testing.assert_array_equal(cache, expected)
    with pytest.raises(IndexError):
        model(cache, 2 * rows, np.int64([0, 5]))
    np.testing.assert_array_equal(cache, expected)
    with pytest.raises(CompileError, match="an axis of that capacity"):
        models.compile(scatter, tmp_path / "f.so", db=False, cache_capacity=7)
