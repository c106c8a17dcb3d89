# REQUIRES: slow
# RUN: %cc --target=aarch64-linux-gnu -fuse-ld=lld -O1 %{source}/test/Inputs/call_kernel.c -o %t.aarch64
# RUN: %python %s neoverse-n1 'qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu %t.aarch64'
# RUN: %if x86_64 %{ %cc -O1 %{source}/test/Inputs/call_kernel.c -o %t.x86 %}
# RUN: %if x86_64 %{ %python %s x86-64-v2 'qemu-x86_64 -cpu Nehalem %t.x86' %}
"""Runs each numeric test that takes no arguments again, compiled for another processor and emulated."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

target, caller = sys.argv[1:]
environment = os.environ | {"TILEWELD_TEST_TARGET": target, "TILEWELD_TEST_CALLER": caller}
PLAIN_RUN = re.compile(r"^# RUN[:] %python %s$", re.MULTILINE)
ROOT = Path(__file__).parents[1]
tests = [
    path
    for folder in ("Conversion", "Import")
    for path in (ROOT / folder).rglob("*.py")
    if PLAIN_RUN.search(path.read_text())
]
assert tests

with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    results = pool.map(lambda test: subprocess.run([sys.executable, test], env=environment).returncode, tests)
    failures = [str(test) for test, result in zip(tests, results, strict=True) if result != 0]
assert not failures, f"failed for {target}: {failures}"
