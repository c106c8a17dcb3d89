# RUN: %python %s %{source}
"""Each op that the importer knows is in the manual and in a numeric test, and the manual's examples import."""

import re
import sys
from pathlib import Path

from kernel_json import translate

root = Path(sys.argv[1])
tables = "".join(path.read_text() for path in (root / "lib/Import/Ops").glob("*.cpp"))
names = set(re.findall(r'\{"([A-Z]\w+)",\s+[\d{k]', tables.replace('{"NCHWc",', "")))
assert len(names) > 100

manual = (root / "docs/input-formats.md").read_text()
assert not names - set(re.findall(r"\w+", manual)), names - set(re.findall(r"\w+", manual))
for example in re.findall(r"```json\n(.*?)```", manual, re.DOTALL):
    translate(example.encode())

tested = set(re.findall(r'"(\w+)"', "".join(path.read_text() for path in Path(__file__).parent.glob("Ops/*.py"))))
assert not names - tested, names - tested
