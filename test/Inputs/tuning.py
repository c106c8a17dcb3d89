"""What the tests of tileweld-tune share. Importing it moves into an empty folder, the first argument."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

folder = Path(sys.argv[1]).absolute()
shutil.rmtree(folder, ignore_errors=True)
(folder / "tmp").mkdir(parents=True)
os.chdir(folder)
# Tuners with one temporary folder take turns, and other tests must not wait for these.
os.environ["TMPDIR"] = str(folder / "tmp")


def write_kernel(path, name="scale", rows=96, factor=2.0, op="mul"):
    """y = x * factor"""
    tensor = f"tensor<{rows}x1001xf32>"
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"""
      func.func @"{name}"(%x: {tensor} {{tw.name = "x"}}) -> ({tensor} {{tw.name = "y_of_{len(name)}"}}) {{
        %factor = tw.constant {factor} : f32 -> {tensor}
        %y = tw.{op} %x, %factor : {tensor}
        return %y : {tensor}
      }}""")
    return path


def run(*words, status=0, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == status, f"{words} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def tune(*words, **options):
    """Returns the finished process, with its --json as `rows`."""
    done = run("tileweld-tune", "--threads=1", "--json=rows.json", *words, **options)
    done.rows = json.loads(Path("rows.json").read_text())
    return done


def explain(kernel, *words, **options):
    return run("tileweld-compile", kernel, "-o", "out.so", "--explain", "--threads=1", *words, **options)


def read_records(path, kind=None):
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    return [record for record in records if kind in (None, record.get("kind"))]


def write_records(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
