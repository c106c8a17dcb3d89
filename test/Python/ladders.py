# RUN: %{pytest} %s
"""Tuning for several sizes gives one library, which is right at these and at all others."""

import json

import numpy as np
import onnx
import pytest

import tileweld
from tileweld import CompileError, models
from tileweld.__main__ import main

WEIGHT = np.random.default_rng(0).standard_normal((64, 64), np.float32) / 8


def make_model():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17]>
        layers (float[n, 64] x) => (float[n, 64] y) {
            a = MatMul(x, w)
            b = Relu(a)
            c = MatMul(b, w)
            d = Relu(c)
            y = Softmax(d)
        }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT, "w"))
    return model


def check(library):
    model = tileweld.load(library)
    for size in 1, 2, 8, 9, 200, 201:
        x = np.random.default_rng(size).standard_normal((size, 64), np.float32)
        powers = np.exp(np.maximum(np.maximum(x @ WEIGHT, 0) @ WEIGHT, 0))
        np.testing.assert_allclose(model(x), powers / powers.sum(1, keepdims=True), rtol=1e-4)


def read_winners(db):
    return [record for record in map(json.loads, db.read_text().splitlines()) if record["kind"] == "winner"]


def test_a_model_is_tuned_in_place_for_its_sizes(tmp_path, capsys):
    db, options = tmp_path / "db.jsonl", {"trials": 2, "sizes": [({"n": 8}, 3), {"n": 200}]}
    result = models.tune(make_model(), db=db, report=tmp_path / "report.html", **options)
    assert {(task["sizes"], task["frequency"]) for task in result.tasks} == {("n=8", 0.75), ("n=200", 0.25)}
    assert all(task["trials"] == 2 for task in result.tasks)
    assert min(task["bytes"] for task in result.tasks) == 2 * 8 * 64 * 4
    assert result.estimated_us == pytest.approx(
        sum(t["best_us"] * t["count"] * t["frequency"] for t in result.tasks), rel=1e-3
    )
    assert "Where the time goes" in (tmp_path / "report.html").read_text()
    # No candidate is kept unchecked.
    assert all(task["error"] is not None for task in result.tasks if task["status"] == "tuned")
    check(models.compile(make_model(), tmp_path / "m.so", db=db, require_tuned=True, explain=True))
    assert "tuned at 2 sizes" in capsys.readouterr().out
    assert {task["status"] for task in models.tune(make_model(), db=db, **options).tasks} == {"already_tuned"}


def test_a_killed_run_keeps_its_trials(tmp_path):
    db, options = tmp_path / "db.jsonl", {"trials": 2, "fixed": {"n": 8}}
    models.tune(make_model(), db=db, **options)
    db.write_text("".join(line for line in db.read_text().splitlines(keepends=True) if '"winner"' not in line))
    assert all(
        task["resumed_trials"] == task["trials"] == 2 for task in models.tune(make_model(), db=db, **options).tasks
    )


def test_one_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(make_model(), "layers.onnx")
    assert main(["compile", "layers.onnx", "--tune=2", "--sizes=n=8@2", "--no-db", "--require-tuned"]) == 0
    check(tmp_path / "layers.so")


def test_a_kernel_gets_the_default_ladder(tmp_path):
    graph = tileweld.kernel(lambda x: x * 2).trace(tileweld.Spec(("n", 8), "float32"))
    result = tileweld.tune(graph, db=tmp_path / "db.jsonl", trials=1)
    assert result.schedule is None
    assert sorted(record["dims"] for record in read_winners(tmp_path / "db.jsonl")) == [[1], [16], [128], [1024]]
    kernel = tileweld.compile(graph, db=tmp_path / "db.jsonl")
    assert "up_to = [1024]" in kernel.manifest["schedules"][0]
    for size in 0, 1, 17, 1025:
        x = np.arange(size * 8, dtype=np.float32).reshape(size, 8)
        np.testing.assert_array_equal(kernel(x), x * 2)


def test_a_winner_for_one_size_keeps_the_case_of_one_row(tmp_path):
    graph = tileweld.kernel(lambda x, w: x @ w).trace(tileweld.Spec(("n", 64), "float32"), WEIGHT)
    db = tmp_path / "db.jsonl"
    tileweld.tune(graph, db=db, trials=1, dims={"n": 200})
    kernel = tileweld.compile(graph, db=db)
    assert kernel.manifest["schedules"] == [read_winners(db)[0]["fusions"][0]["schedule"]]
    assert "up_to = [1]" in kernel.manifest["schedules"][0]
    for size in 1, 200:
        x = np.ones((size, 64), np.float32)
        np.testing.assert_allclose(kernel(x, WEIGHT), x @ WEIGHT, atol=1e-5)


@pytest.mark.parametrize(
    "sizes, message",
    [
        ([{"n": 4, "m": 4}], "no symbolic extent 'm'"),
        ([{"n": 0}], "'n' needs a positive size"),
        ([({"n": 4}, 0)], "no positive number"),
    ],
)
def test_bad_sizes(sizes, message):
    with pytest.raises(CompileError, match=message):
        models.tune(make_model(), db=False, sizes=sizes)
