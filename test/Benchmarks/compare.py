# RUN: %python %s %t %{source} %{tools}
"""benchmarks/compare.py times only right results, and chart.py draws what it wrote. No peer is needed."""

import json
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

from tuning import run

source, tools = Path(sys.argv[2]), sys.argv[3]
sys.path.append(str(source / "benchmarks"))
from kit.graph import Graph  # noqa: E402

Path("kernels").mkdir()
for path, op in [("kernels/a <b>.json", "Add"), ("other.json", "Sub")]:
    graph = Graph()
    Path(path).write_text(graph.to_json([graph.apply(op, graph.add_input([9, 31]), graph.add_input([31]))]))


def compare(*words, status=0, tools=tools):
    command = [sys.executable, source / "benchmarks/compare.py", "--rounds=1", "--json=rows.json", *words]
    run(*command, status=status, env=os.environ | {"TILEWELD_BIN": tools})
    return json.loads(Path("rows.json").read_text())


(row,) = compare("kernels", "--contenders=tileweld,untuned", "--tune-seconds=0.5")
assert row["kernel"] == "kernels/a <b>" and not row["faults"]
assert row["us"].keys() == {"tileweld", "untuned"} and row["tune_s"]["tileweld"] > 0

# A compiler that builds another kernel gets no time, and a bad file stops nothing.
Path("liar").mkdir()
Path("liar/tileweld-compile").write_text(f'#!/bin/sh\nshift\nexec "{tools}/tileweld-compile" other.json "$@"\n')
Path("liar/tileweld-compile").chmod(0o755)
Path("kernels/0.json").write_text("{")
bad, wrong = compare("kernels", "--contenders=untuned", status=1, tools="liar")
assert "cannot evaluate" in bad["faults"]["reference"]
assert "of 279 wrong" in wrong["faults"]["untuned"] and not wrong["us"]

rows = [
    {"kernel": "kernels/a <b>", "us": {"tileweld": 1, "untuned": 2, "xla": 8, "best peer": 8, "stream": 1}},
    {"kernel": "kernels/slow", "us": {"tileweld": 4, "untuned": 4, "xla": 9, "iree": 2, "best peer": 2, "stream": 1}},
    {"kernel": "kernels/failed", "us": {"xla": 1, "best peer": 1}},
]
Path("rows.json").write_text(json.dumps(rows))
Path("list.txt").write_text("# sums\nkernels/a <b>.json\n")
chart = [sys.executable, source / "benchmarks/chart.py", "rows.json"]
table = run(*chart, "--classes=list.txt", "--svg=chart.svg").stdout
for line in ["| sums | 1 | 8.00x | 4.00x | 1.00x |", "| All | 3 | 2.00x | 1.41x | 0.50x |", "| kernels/failed |"]:
    assert line in table, table
assert "| kernels/slow | - | iree | 0.50x | 0.50x |" in table
assert "kernels/a <b>" in ElementTree.parse("chart.svg").getroot().itertext()
assert "also an input" in run(*chart, "--svg=./rows.json", status=2).stderr
