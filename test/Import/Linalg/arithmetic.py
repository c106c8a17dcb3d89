# RUN: %python %s
"""The ops of arith and math give what MLIR defines, on all pairs of awkward values."""

import operator

import numpy as np
from linalg_text import Function

np.seterr(all="ignore")


def pair(values, dtype):
    return (grid.ravel() for grid in np.meshgrid(np.array(values, dtype), np.array(values, dtype)))


def unary(f, name, expected, x):
    f.op(name + " {0} : {0.type}", expected, x)


def binary(f, name, expected, a, b):
    f.op(name + " {0}, {1} : {0.type}", expected, a, b)


def cast(f, name, expected, x):
    f.op("arith." + name + " {0} : {0.type} to {type}", expected, x)


ORDERS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}

f = Function()
a, b = pair([np.nan, -np.inf, -89, -2.5, -0.5, -0.0, 0, 1e-5, 0.49999997, 0.5, 1, 3, 8388609, np.inf], np.float32)
for name, function in {
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.remf": np.fmod,
    "math.powf": lambda x, y: np.float32(np.float64(x) ** y),
    "math.atan2": np.arctan2,
    "math.copysign": np.copysign,
}.items():
    binary(f, name, function(a, b), a, b)
unordered = np.isnan(a) | np.isnan(b)
for name, function in (ORDERS | {"eq": operator.eq, "ne": operator.ne}).items():
    binary(f, f"arith.cmpf o{name},", function(a, b) & ~unordered, a, b)
    binary(f, f"arith.cmpf u{name},", function(a, b) | unordered, a, b)
binary(f, "arith.cmpf uno,", unordered, a, b)
binary(f, "arith.cmpf ord,", ~unordered, a, b)
for name in "ceil", "floor", "trunc", "exp2", "log2", "log10", "tan", "sinh", "cosh", "tanh", "cbrt":
    unary(f, "math." + name, np.float32(getattr(np, name)(np.float64(a))), a)
for name in "isnan", "isinf", "isfinite":
    unary(f, "math." + name, getattr(np, name)(a), a)
unary(f, "math.atanh", np.arctanh(a), a)
unary(f, "math.roundeven", np.rint(a), a)
unary(f, "math.round", np.float32(np.trunc(np.float64(a) + np.copysign(0.5, a))), a)
square = np.array([1 + 2**-12], np.float32)
f.op("math.fma {0}, {0}, {1} : {type}", np.float32([2**-24]), square, np.float32([-1 - 2**-11]))
# Not two elements: qemu 7 reads 16 bytes where cvtdq2pd takes 8, and so meets the harness's guard page.
bases, powers = np.float32([-1, 2] * 8), np.int32([2**30 + 1, -2] * 8)
f.op("math.fpowi {0}, {1} : {type}, {1.type}", np.float32([-1, 0.25] * 8), bases, powers)
cast(f, "fptoui", np.uint32([3e9, 0]), np.float32([3e9, 0.7]))
cast(f, "fptosi", np.int32([-2, 0]), np.float32([-2.7, 0.7]))
f.check(rtol=2e-6, atol=0)

f = Function()
a, b = pair([-(2**31) + 1, -7, -1, 1, 2, 7, 2**31 - 1], np.int32)
ua, ub = a.view(np.uint32), b.view(np.uint32)
for suffix, x, y in ("s", np.int64(a), np.int64(b)), ("u", np.int64(ua), np.int64(ub)):
    for name, expected in {
        "div": (x - np.fmod(x, y)) // y,
        "rem": np.fmod(x, y),
        "ceildiv": -(-x // y),
        "max": np.maximum(x, y),
        "min": np.minimum(x, y),
    }.items():
        binary(f, f"arith.{name}{suffix}i", expected.astype(np.int32), a, b)
    for name, function in ORDERS.items():
        binary(f, f"arith.cmpi {suffix}{name},", function(x, y), a, b)
    binary(f, f"arith.shr{suffix}i", (x >> 3).astype(np.int32), a, np.full_like(a, 3))
    cast(f, f"ext{suffix}i", x.copy(), a)
    cast(f, f"{suffix}itofp", np.float32(x), a)
    operand = f.value(a)
    f.lines.append(
        f"%low{suffix}, %high{suffix} = arith.mul{suffix}i_extended {operand}, {f.value(b)} : {operand.type}"
    )
    f.op(f"tensor.cast %high{suffix} : {{type}} to {{type}}", (x * y >> 32).astype(np.int32))
binary(f, "arith.floordivsi", a // b, a, b)
unary(f, "math.ctpop", np.int32([int(x).bit_count() for x in ua]), a)
unary(f, "math.ctlz", np.int32([32 - int(x).bit_length() for x in ua]), a)
unary(f, "math.cttz", np.int32([32, 0, 3]), np.int32([0, -1, 24]))
cast(f, "trunci", a % 2 == 1, a)

# As a signed number, true is -1.
p, q = pair([False, True], bool)
cast(f, "extsi", -np.int32(p), p)
cast(f, "extui", np.int32(p), p)
cast(f, "sitofp", -np.float32(p), p)
binary(f, "arith.addi", p ^ q, p, q)
binary(f, "arith.maxsi", p & q, p, q)
binary(f, "arith.cmpi slt,", p > q, p, q)
binary(f, "arith.cmpi ult,", p < q, p, q)
f.check(rtol=0, atol=0)
