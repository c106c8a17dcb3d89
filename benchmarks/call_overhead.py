"""Times a call from Python of a kernel that does next to nothing, beside the array library's own op."""

import functools
import importlib
import importlib.util
import timeit
from collections.abc import Callable
from typing import Any

import tileweld


def microseconds(call: Callable[[], Any]) -> float:
    return min(timeit.repeat(call, number=20_000, repeat=9)) / 20_000 * 1e6


def main() -> None:
    add = tileweld.kernel(lambda x, y: x + y)
    static, symbolic = (add.compile(*[tileweld.Spec([size])] * 2) for size in (8, "n"))
    for name in filter(importlib.util.find_spec, ["numpy", "torch"]):
        library = importlib.import_module(name)
        x, y, out = (library.ones(8, dtype=library.float32) for _ in range(3))
        calls = {
            "into out=": functools.partial(static, x, y, out=out),
            "allocating the result": functools.partial(static, x, y),
            "with a symbolic extent": functools.partial(symbolic, x, y),
            "through @kernel": functools.partial(add, x, y),
            f"{name}.add": functools.partial(library.add, x, y),
        }
        for label, call in calls.items():
            print(f"{name:6}{label:24}{microseconds(call):6.2f} us")


if __name__ == "__main__":
    main()
