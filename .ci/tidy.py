"""Runs clang-tidy on the given files, skipping each that has passed with the same contents."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tileweld" / "clang-tidy"
TIDY = "clang-tidy-22"
PLUGIN_SOURCE = ROOT / ".ci" / "SkipSystemHeaders.cpp"
QUOTED_INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def collect_contents(path: Path, found: dict[Path, bytes]) -> dict[Path, bytes]:
    """Adds the file and, recursively, the project's headers that it includes, generated ones too."""
    found[path] = path.read_bytes()
    for name in QUOTED_INCLUDE.findall(found[path]):
        for folder in (path.parent, ROOT / "include", BUILD / "include", ROOT / "lib", ROOT / "test"):
            header = (folder / name.decode()).resolve()
            if header.is_file() and header not in found:
                collect_contents(header, found)
    return found


def compute_key(source: Path, settings: str) -> str:
    """The same in every checkout, so that a fresh clone reuses earlier results."""
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for contents in collect_contents(source, {}).values():
        digest.update(hashlib.sha256(contents).digest())
    return digest.hexdigest()


def build_plugin(version: str) -> Path:
    plugin = CACHE / f"{compute_key(PLUGIN_SOURCE, version)}.so"
    if not plugin.exists():
        headers = subprocess.check_output(["llvm-config-22", "--includedir"], text=True).strip()
        partial = plugin.with_suffix(f".{os.getpid()}")
        subprocess.check_call(["clang++-22", "-shared", "-fPIC", "-isystem", headers, PLUGIN_SOURCE, "-o", partial])
        partial.rename(plugin)
    return plugin


def check(source: Path, settings: str, plugin: Path) -> bool:
    marker = CACHE / compute_key(source, settings)
    if marker.exists():
        return True
    command = [TIDY, "--quiet", f"--load={plugin}", f"-p={BUILD}", str(source)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        marker.touch()
    else:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    sources: list[Path] = [path.resolve() for path in parser.parse_args().sources]

    commands = {entry["file"]: entry["command"] for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    version = subprocess.check_output([TIDY, "--version"], text=True)
    common = version + (ROOT / ".clang-tidy").read_text() + PLUGIN_SOURCE.read_text()
    CACHE.mkdir(parents=True, exist_ok=True)
    plugin = build_plugin(version)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: check(source, common + commands.get(str(source), ""), plugin), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
