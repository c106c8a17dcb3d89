# RUN: %python %s
# RUN: %if x86_64 %{ %python %s --target x86-64-v2 %}
"""Casts between all types: at the limits of each, and on both sides of rounding boundaries."""

import sys

import numpy as np
from pointwise_kernels import DTYPES, FLOATS, INTEGERS, check, from_memory, round_once, run, tensor

EVERY_16_BITS = np.arange(1 << 16, dtype=np.uint16)
HALVES = {"f16": EVERY_16_BITS.view(np.float16), "bf16": from_memory(EVERY_16_BITS, "bf16")}


def hard_integers(dtype):
    """Powers of two, ties of each float type above them, and the neighbours of both."""
    centres = [1 << k for k in range(65)] + [65504, 65520]
    for precision, _, _ in FLOATS.values():
        centres += [(1 << k) + (odd << (k - precision)) for k in range(precision, 64) for odd in (1, 3)]
    values = [sign * (centre + step) for centre in centres for step in (-1, 0, 1) for sign in (1, -1)]
    return np.array([value % (1 << 64) for value in values], np.uint64).astype(dtype)


def hard_floats(dtype):
    """Ties of the 16-bit types, limits of the integer types, and the neighbours of both."""
    centres = [2.0 ** np.arange(-150, 130), [65520, 255 * 2.0**120 + 2.0**119, 0, 1.5, 2.5, 1e300, np.inf, np.nan]]
    for every in HALVES.values():
        positive = every[: 1 << 15].astype(np.float64)
        centres.append(((positive[:-1] + positive[1:]) / 2)[::7])
    values = np.concatenate(centres).astype(dtype)
    values = np.concatenate([values, np.nextafter(values, dtype(0)), np.nextafter(values, dtype(np.inf))])
    return np.concatenate([values, -values])


def hard_values(element):
    if element in HALVES:
        return HALVES[element]
    if element in FLOATS:
        return hard_floats(DTYPES[element])
    return hard_integers(INTEGERS[element]) if element in INTEGERS else np.arange(67) % 3 == 0


def expect(x, element):
    if element == "i1":
        return x != 0
    if element in FLOATS:
        return round_once(x, element)
    if x.dtype.kind != "f":
        return x.astype(INTEGERS[element])
    limits = np.iinfo(INTEGERS[element])
    whole = np.trunc(np.where(np.isnan(x), 0, x).astype(np.longdouble))
    return np.clip(whole, np.longdouble(limits.min), np.longdouble(limits.max)).astype(INTEGERS[element])


with np.errstate(all="ignore"):
    for source in DTYPES:
        x = hard_values(source)
        casts = [(to, f"tw.cast %x : {tensor(x.size, source)} -> {tensor(x.size, to)}") for to in DTYPES]
        for to, got in zip(DTYPES, run({"x": (source, x)}, casts, sys.argv[1:]), strict=True):
            check(f"cast from {source} to {to}", [x], got, expect(x, to))
