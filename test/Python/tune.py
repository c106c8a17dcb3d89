# RUN: %{pytest} %s
"""`tileweld.tune` and `tileweld.tuning_space`."""

import json

import numpy as np
import pytest

import tileweld
from tileweld import Spec


def scale(x):
    return x * 3


GRAPH = tileweld.kernel(scale).trace(Spec([5000]))


def test_a_template_narrows_the_space():
    [whole] = tileweld.tuning_space(GRAPH, threads=1)
    assert whole.loop_shape == "map" and whole.loops == "5000"
    usual = whole.defaults["lanes"]
    other = next(value for value in whole.knobs["lanes"] if value != usual)
    [narrow] = tileweld.tuning_space(GRAPH, threads=1, knobs={"lanes": [other]})
    assert set(narrow.knobs["lanes"]) == {usual, other} and narrow.size == 2 < whole.size


def test_compile_finds_the_winner(tmp_path):
    db = tmp_path / "db.jsonl"
    result = tileweld.tune(GRAPH, db=db, trials=2, threads=1)
    assert result.status in ("tuned", "no_gain") and result.trials == 2 and result.best_us > 0
    kernel = tileweld.compile(GRAPH, db=db, threads=1)
    assert kernel.manifest["schedules"] == [result.schedule] and "db.jsonl" in kernel.explain()
    assert tileweld.tune(GRAPH, db=db, threads=1).status == "already_tuned"


def test_a_kernel_tunes_itself(tmp_path):
    db = tmp_path / "db.jsonl"
    tuned = tileweld.kernel(tune={"trials": 1, "knobs": ["lanes"]}, db=db, threads=1)(scale)
    assert (tuned(np.ones(5000, np.float32)) == 3).all()
    assert [json.loads(line)["kind"] for line in db.read_text().splitlines()] == ["trial", "winner"]


def test_a_bad_option_raises():
    with pytest.raises(tileweld.CompileError, match="annealing"):
        tileweld.tune(GRAPH, db=False, tuner="annealing")
