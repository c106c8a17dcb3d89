"""Makes the arrays that a kernel returns, in the library of its arguments."""

import sys
from typing import Any

import numpy as np

_CACHE_LINE = 64
# Below this, aligning costs more than it saves.
_ALIGNED_FROM_BYTES = 1 << 16


def allocate(like: Any, shape: tuple[int, ...], dtype: str, nbytes: float) -> Any:
    if type(like) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch and isinstance(like, torch.Tensor):
            return like.new_empty(shape, dtype=getattr(torch, dtype))
        if _is_on_gpu(like):
            return like.__array_namespace__().empty(shape, dtype=dtype, device=like.device)
    if dtype == "bfloat16":
        import ml_dtypes  # noqa: F401 (teaches NumPy the name)
    if nbytes < _ALIGNED_FROM_BYTES:
        return np.empty(shape, dtype)
    memory = np.empty(int(nbytes) + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % _CACHE_LINE)


def _is_on_gpu(array: Any) -> bool:
    cuda = 2
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == cuda
