# RUN: env OMP_NUM_THREADS=1 %python %s
# RUN: env OMP_NUM_THREADS=3 %python %s
# RUN: env OMP_NUM_THREADS=37 %python %s
# RUN: env OMP_NUM_THREADS=8 OMP_THREAD_LIMIT=2 %python %s
"""A kernel with a barrier is right on any number of threads, also when several callers are in it at once."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import compile_kernel

kernel = compile_kernel(Path(__file__).parents[1] / "Inputs" / "two_fusions.mlir", "--threads=4")
assert b"GOMP_barrier" in kernel.library.read_bytes()


def check(seed):
    x = np.random.default_rng(seed).random((601, 1003), np.float32)
    (first,) = kernel(x)
    np.testing.assert_allclose(first, (x * x.sum(0, np.float64)).sum(1), rtol=1e-5)
    for _ in range(3):
        np.testing.assert_array_equal(kernel(x)[0], first)


with ThreadPoolExecutor(4) as pool:
    list(pool.map(check, range(4)))
