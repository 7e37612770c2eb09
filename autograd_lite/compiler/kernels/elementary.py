"""exp, log, sin and their kin in SIMD lanes, to about one unit in the last place.

Each reduces its argument to a short interval, and sums a shortened Taylor series there. NumPy has
such code for few processors, and a call would have to spill every register.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ..symbolic import FLOAT
from .emitter import IN_LANES, Register, Variable

_LOG_2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")
_LARGEST_ANGLE = 2.0**20  # whose count of quarter turns times a part of _HALF_PI is exact


def _parts(number: Fraction, bits: int, count: int) -> list[float]:
    """Floats that add up to a number. All but the last have so few bits that multiples are exact."""
    parts: list[float] = []
    for _ in range(count - 1):
        scale = 2 ** (bits - math.frexp(number)[1])
        parts.append(round(number * scale) / scale)
        number -= Fraction(parts[-1])
    return [*parts, float(number)]


def _multiply_add(x: Any, y: Any, z: Any) -> Register:
    one = next(r for r in (x, y, z) if isinstance(r, Register))
    return one.emitter.intrinsic("fmuladd", *one.emitter.alike([x, y, z]))


@functools.cache
def _economised(taylor: tuple[float, ...], low: float, high: float, count: int) -> list[float]:
    """Fewer coefficients that are as good on an interval, by dropping Chebyshev terms."""
    whole = Polynomial(taylor).convert([low, high], Chebyshev)
    dropped = (whole - whole.truncate(count)).convert(kind=Polynomial)
    return (Polynomial(taylor) - dropped).coef[:count].tolist()


def _series(x: Register, taylor: Iterable[float], low: float, high: float, count: int) -> Register:
    """A series from `count` coefficients, or half as many in float32.

    Its odd and even terms do not wait for each other.
    """
    coefficients = _economised(
        tuple(taylor), low, high, count if x.dtype == FLOAT else -(-count // 2)
    )
    square, halves = x * x, []
    for own in (coefficients[::2], coefficients[1::2]):
        total: Any = own[-1]
        for coefficient in own[-2::-1]:
            total = _multiply_add(total, square, coefficient)
        halves.append(total)
    return _multiply_add(halves[1], x, halves[0])


def _bits(x: Register) -> Register:
    return x.converted("bitcast", np.dtype(f"i{x.dtype.itemsize}"))


def _rounder(x: Register) -> float:
    """Adding this rounds to a whole number, which then stands in the lowest bits."""
    return 1.5 * 2.0 ** np.finfo(x.dtype).nmant


def _reduced(x: Register, period: Fraction, parts: list[float]) -> tuple[Register, Register]:
    """The nearest whole count of periods, with the rounder still added; and what is left."""
    rounded = _multiply_add(x, float(1 / period), _rounder(x))
    for part in parts:
        x = _multiply_add(rounded - _rounder(x), -part, x)
    return rounded, x


def _two_to_the(biased: Register, dtype: np.dtype) -> Register:
    """The float whose exponent stands in the lowest bits of an integer."""
    return biased.binary("shl", np.finfo(dtype).nmant).converted("bitcast", dtype)


def _log_2_parts(x: Register) -> list[float]:
    return _parts(_LOG_2, np.finfo(x.dtype).nmant - 11, 2)


def _exponential(x: Register, lowest: float) -> tuple[Register, Register]:
    """`k` plus the rounder, and `p`, such that exp(x) is 2**k * (1 + p), or below 2**lowest."""
    low, high = lowest * math.log(2), (np.finfo(x.dtype).maxexp + 0.25) * math.log(2)
    x = (x < low).select(low, x)
    k, r = _reduced((x > high).select(high, x), _LOG_2, _log_2_parts(x))
    terms = (1 / math.factorial(n) for n in range(2, 18))
    return k, _multiply_add(r * r, _series(r, terms, -0.35, 0.35, 10), r)


def exp(x: Register) -> Register:
    info = np.finfo(x.dtype)
    k, p = _exponential(x, info.minexp - info.nmant - 2)
    twice_biased = _bits(k) + 2 * (info.maxexp - 1)
    half = twice_biased.binary("lshr", 1)  # 2**k itself may be out of range
    scale = _two_to_the(half, x.dtype)
    return _multiply_add(p, scale, scale) * _two_to_the(twice_biased - half, x.dtype)


def expm1(x: Register) -> Register:
    info = np.finfo(x.dtype)
    k, p = _exponential(x, -info.nmant - 8)
    half = _two_to_the(_bits(k) + (info.maxexp - 2), x.dtype)
    return (k == _rounder(x)).select(np.copysign(p, x), 2.0 * _multiply_add(p, half, half - 0.5))


def log(x: Register) -> Register:
    info = np.finfo(x.dtype)
    tiny = x < info.tiny
    bits = _bits(tiny.select(x * 2.0**info.nmant, x))
    # So that the fraction falls between the square root of a half and that of two.
    root, one = (np.array(y, x.dtype).view(bits.dtype).item() for y in (0.5**0.5, 1.0))
    bits = bits + (one - root)
    f = ((bits & (2**info.nmant - 1)) + root).converted("bitcast", x.dtype) - 1.0
    exponent = bits.binary("lshr", info.nmant) | _bits(x.emitter.literal(_rounder(x), x.dtype))
    bias = x.emitter.literal(_rounder(x) + info.maxexp - 1, x.dtype)
    k = exponent.converted("bitcast", x.dtype) - tiny.select(bias + info.nmant, bias)
    # log(1 + f) is 2 * atanh(s), in which 2 * s is written as f - s * f to keep the digits of f.
    s = f / (f + 2.0)
    square = s * s
    rest = square * _series(square, (2 / n for n in range(3, 29, 2)), 0.0, 0.03, 7)
    high, low = _log_2_parts(x)
    found = _multiply_add(k, high, f + _multiply_add(s, rest - f, k * low))
    odd = (x == 0).select(-np.inf, (x < 0).select(np.nan, x))
    return ((x > 0) & (x < np.inf)).select(found, odd)


def log1p(x: Register) -> Register:
    rounded = x + 1.0
    lost = (x - (rounded - 1.0)) / rounded
    found = (lost == lost).select(log(rounded) + lost, log(rounded))
    return (x == 0).select(x, found)


def _circular(ufunc: np.ufunc, x: Register) -> Register:
    if x.dtype != FLOAT:
        return _circular(ufunc, x.astype(FLOAT)).astype(x.dtype)
    turns, r = _reduced(x, _HALF_PI, _parts(_HALF_PI, 32, 4))
    square, signed = r * r, [(-1) ** (n // 2) / math.factorial(n) for n in range(22)]
    sine = np.copysign(_multiply_add(r * square, _series(square, signed[3::2], 0.0, 0.62, 7), r), r)
    cosine = _multiply_add(
        square, _multiply_add(square, _series(square, signed[4::2], 0.0, 0.62, 6), -0.5), 1.0
    )
    quarter = _bits(turns) + int(ufunc is np.cos)
    size = (quarter & 1 == 0).select(sine, cosine)
    found = Variable(x.emitter, FLOAT, x.lanes)
    found.set(
        (x == 0).select(
            x if ufunc is np.sin else x + 1.0, (quarter & 2 == 0).select(size, size * -1.0)
        )
    )
    large = abs(x) > _LARGEST_ANGLE
    with x.emitter.when(large.reduced(np.logical_or)):
        found.set(large.select(x.emitter.by_routine(ufunc, [x]), found.get()))
    return found.get()


IN_LANES |= {np.exp: exp, np.expm1: expm1, np.log: log, np.log1p: log1p}
IN_LANES |= {np.sin: lambda x: _circular(np.sin, x), np.cos: lambda x: _circular(np.cos, x)}
