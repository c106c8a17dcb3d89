"""Hands each kernel to `tileweld-serve`, which writes AKG's files.

MindSpore may run this in another Python than the one that has Tileweld, so it needs only the standard library.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

_SERVER = Path(__file__).absolute().parents[3] / "bin" / "tileweld-serve"
_TIMEOUT_SECONDS = 300


def _choose_target(kernel: dict[str, Any]) -> str:
    process = kernel.get("process", "cuda")
    if process == "cpu":
        return "native"
    if process != "cuda":
        raise ValueError(f"Tileweld compiles for 'cpu' and 'cuda', not for {process!r}")
    capability = (kernel.get("target_info") or kernel).get("compute_capability", 8)
    if float(capability) < 8:
        print(f"tileweld: warning: the code needs compute capability 8.0, not {capability}", file=sys.stderr)
    return "sm_90" if float(capability) >= 9 else "sm_80"


def _on_one_line(text: str) -> str:
    """JSON has line breaks only between its tokens."""
    return text.replace("\r", " ").replace("\n", " ").strip()


def compilewithjson(json_str: str, attrs: str | dict[str, Any] | None = None) -> bool:
    """Returns whether the kernel's files were written. Reasons go to standard error."""
    try:
        target = _choose_target(json.loads(json_str))
    except (AttributeError, TypeError, ValueError) as error:
        print(f"tileweld: cannot compile this kernel: {error}", file=sys.stderr)
        return False
    settings = _on_one_line(attrs) if isinstance(attrs, str) else json.dumps(attrs)
    lines = ["AKG/START", "1", str(_TIMEOUT_SECONDS), "AKG/ATTR", settings or "{}"]
    lines += ["AKG/DATA", _on_one_line(json_str), "AKG/WAIT"]
    done = subprocess.run(
        [_SERVER, f"--target={target}", "0", "1"], input="\n".join(lines), stdout=subprocess.PIPE, encoding="utf-8"
    )
    return done.stdout.split() == ["[~]ACK"] * (len(lines) - 1) + ["[~]True"]


def compilewithjsonname(json_file: str | os.PathLike[str], attrs: str | dict[str, Any] | None = None) -> bool:
    return compilewithjson(Path(json_file).read_text(encoding="utf-8"), attrs)
