# RUN: %python %s %cc
"""Whatever a kernel, its tensors and its extents are called, it runs and its header is C99."""

import re
import subprocess
import sys

import numpy as np
from harness import compile_kernel

NAMES = [
    b"int",
    b"sin",
    b"GOMP_barrier",
    b"tw.task.0",
    b"llvm.sqrt",
    b"../1 two",
    b"*/\n#error escaped\n/*",
    b'"??/\\',
    "ядро".encode(),
    b"\xff\x00",
    b"x" * 5000,
]

entries = set()
for name in NAMES:
    literal = '"' + "".join(f"\\{byte:02X}" for byte in name) + '"'
    kernel = compile_kernel(
        f"""!t = tensor<?xf64, #tw.extents<()[n] -> (n)>>
        func.func @{literal}(%x: !t {{tw.name = {literal}}}) -> (!t {{tw.name = {literal}}})
            attributes {{tw.symbols = [{literal}]}} {{
          %y = tw.sin %x : !t
          return %y : !t
        }}"""
    )
    x = np.linspace(0, 3, 11)
    np.testing.assert_allclose(kernel(x)[0], np.sin(x), rtol=1e-14)

    entry = kernel.manifest["entry"]
    assert re.fullmatch(r"tw_\w+", entry, re.ASCII), entry
    entries.add(entry)
    assert kernel.manifest["name"] == kernel.arguments[0]["name"] == name.decode(errors="replace")
    program = f'#include "{kernel.library.with_suffix(".h")}"\nint main(void) {{ return {entry}(0, 0, 0); }}\n'
    compiler = [sys.argv[1], "-xc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-"]
    subprocess.run(compiler, input=program, text=True, check=True)
assert len(entries) == len(NAMES)
