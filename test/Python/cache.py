# RUN: %{pytest} %s
"""The cache of compiled kernels."""

import multiprocessing
import shutil

import numpy as np
import pytest

import tileweld

X = np.arange(100, dtype=np.float32)


def unary(name):
    return {"name": name, "op": "unary", "input_desc": [[{"data_type": "float32", "shape": [100]}]]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWELD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "v1"


def negate(_):
    return tileweld.compile(unary("Neg"))(X).tolist()


def test_a_hit_runs_no_compiler(monkeypatch):
    path = tileweld.compile(unary("Neg")).path
    monkeypatch.setattr("subprocess.run", None)
    assert tileweld.compile(unary("Neg")).path == path


def test_the_key_is_complete(tmp_path):
    source, db = tmp_path / "k.json", tmp_path / "db.jsonl"
    source.write_text(str(unary("Neg")).replace("'", '"'))
    db.touch()
    options = [{}, {"threads": 77}, {"fast_math": True}, {"target": "x86-64-v2"}, {"db": db}]
    options.append({"schedule": "#tw.schedule<tile = [0], vector = [4]>"})
    paths = [tileweld.compile(source, **each).path for each in options]
    db.write_text("\n")
    paths.append(tileweld.compile(source, db=db).path)
    assert len(set(paths)) == len(paths)
    source.write_text(source.read_text().replace("Neg", "Abs"))
    assert (tileweld.compile(source)(-X) == X).all()


def test_processes_may_race(folder):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map(negate, range(4), chunksize=1) == [(-X).tolist()] * 4
    assert len(list(folder.iterdir())) == 1


def test_a_damaged_entry_is_rebuilt():
    path = tileweld.compile(unary("Neg")).path
    path.write_bytes(path.read_bytes()[:700])
    assert negate(None) == (-X).tolist()


def test_a_kernel_outlives_the_folder(folder):
    kernel = tileweld.compile(unary("Neg"))
    shutil.rmtree(folder)
    assert (kernel(X) == -X).all() and kernel.manifest["name"] == "unary"


def test_a_failure_leaves_nothing(folder):
    with pytest.raises(tileweld.CompileError):
        tileweld.compile(unary("Nag"))
    assert not list(folder.iterdir())


def test_works_without_a_cache(folder):
    folder.parent.write_text("a file in the way")
    with pytest.warns(UserWarning, match="cannot write the kernel cache"):
        assert negate(None) == (-X).tolist()
