from collections.abc import Callable
from typing import Any

version: str

class Launcher:
    def __init__(self, path: bytes, allocate: Callable[[Any, tuple[int, ...], str, float], Any], /) -> None: ...
    def __call__(self, *inputs: Any, out: Any = None, dims: dict[str, int] | None = None) -> Any: ...
