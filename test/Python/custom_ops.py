# RUN: %{pytest} %s
"""A single op whose `impl_path` names a Python file."""

import json

import numpy as np
import pytest

import tileweld

IMPLEMENTATION = """
from pathlib import Path
from tileweld import ops

Path(__file__).with_name("was-run").touch()

def Blend(x, parts, *, weight):
    return x * weight + ops.maximum(*parts)
"""
TENSOR = {"data_type": "float32", "shape": [-1, 2], "symbolic_shape": ["n", "2"]}
OP = {
    "name": "Blend",
    "op": "blend_1",
    "impl_path": "blend.py",
    "attr": [{"name": "weight", "value": 0.5}, {"name": "pri_format", "value": "NCHW"}],
    "input_desc": [[TENSOR], [TENSOR, TENSOR]],
    "output_desc": [TENSOR],
}


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        (tmp_path / "blend.py").write_text(IMPLEMENTATION)
        (tmp_path / "op.json").write_text(json.dumps(OP | changes))
        return tmp_path / "op.json"

    return write


def test_runs_only_when_allowed(write, tmp_path):
    for use in tileweld.compile, tileweld.tune, tileweld.tuning_space:
        with pytest.raises(tileweld.CompileError, match="pass allow_impl_path=True"):
            use(write())
    assert not (tmp_path / "was-run").exists()

    x, a, b = np.random.default_rng(0).standard_normal((3, 5, 2), np.float32)
    kernel = tileweld.compile(write(), allow_impl_path=True)
    np.testing.assert_allclose(kernel(x, a, b), x / 2 + np.maximum(a, b))
    assert kernel.manifest["name"] == "blend_1"

    (tmp_path / "blend.py").write_text(IMPLEMENTATION.replace("maximum", "minimum"))
    kernel = tileweld.compile(tmp_path / "op.json", allow_impl_path=True)
    np.testing.assert_allclose(kernel(x, a, b), x / 2 + np.minimum(a, b))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "Blunt"}, "defines no function 'Blunt'"),
        ({"impl_path": "gone.py"}, "there is no file"),
        ({"input_desc": [[{"shape": [2]}]]}, "not a valid single op.*data_type"),
        ({"output_desc": [TENSOR | {"data_type": "float16"}]}, "output 0 is declared as float16"),
        ({"output_desc": [TENSOR, TENSOR]}, "declares 2 outputs, but returns 1"),
    ],
)
def test_mistakes(write, changes, message):
    with pytest.raises(tileweld.CompileError, match=message):
        tileweld.compile(write(**changes), allow_impl_path=True)


def test_a_path_from_elsewhere_leaves_the_built_in_op(write):
    path = write(name="Neg", impl_path="/usr/local/Ascend/neg.py", input_desc=[[TENSOR]])
    assert tileweld.compile(path)(np.ones((1, 2), np.float32)).tolist() == [[-1, -1]]
