#!/usr/bin/env python3
"""Compiles kernels into a folder that compare.py checks and times on a GPU machine.

Flags that it does not know, such as --db and --emulate, go to tileweld-compile, which must be on the PATH.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path


def find_kernels(path: Path) -> list[Path]:
    if path.suffix != ".txt":
        return [path]
    names = (line.split("#")[0].strip() for line in path.read_text().splitlines())
    return [path.parent / name for name in names if name]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernels", type=Path, help="a kernel's JSON with static shapes, or a .txt list of them")
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--target", default="sm_90")
    options, flags = parser.parse_known_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists")

    options.folder.mkdir(parents=True)
    for script in ("compare.py", "torch_kernel.py"):
        shutil.copy(Path(__file__).with_name(script), options.folder)
    failures = 0
    for index, kernel in enumerate(find_kernels(options.kernels)):
        library = options.folder / f"{index:03}-{kernel.stem[:60]}.so"
        if subprocess.run(["tileweld-compile", kernel, "-o", library, "--target", options.target, *flags]).returncode:
            failures += 1
        else:
            shutil.copy(kernel, library.with_suffix(".kernel"))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
