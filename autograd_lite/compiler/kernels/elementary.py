"""SIMD versions of exp, log, sin and related functions, accurate to about one ulp.

Each reduces its argument to a short interval, and evaluates a polynomial there. NumPy has SIMD
versions for only a few processors, and calling them would spill every register.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ..symbolic import FLOAT, INTEGER
from . import jit
from .emitter import IN_LANES, Emitter, Variable
from .registers import POINTER, Register

_LOG_2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")
_LARGEST_ANGLE = 2.0**20  # range reduction is exact up to this angle


def _parts(number: Fraction, bits: int, count: int) -> list[float]:
    """Split a number into floats. All but the last have few bits, so their multiples are exact."""
    parts: list[float] = []
    for _ in range(count - 1):
        scale = 2 ** (bits - math.frexp(number)[1])
        parts.append(round(number * scale) / scale)
        number -= Fraction(parts[-1])
    return [*parts, float(number)]


def _multiply_add(*operands: Any) -> Any:
    emitter = next(x.emitter for x in operands if isinstance(x, Register))
    return emitter.intrinsic("fmuladd", *emitter.alike(operands))


@functools.cache
def _economised(taylor: tuple[float, ...], low: float, high: float, count: int) -> list[float]:
    """Shorten a Taylor series to `count` terms on an interval, by Chebyshev economisation."""
    whole = Polynomial(taylor).convert([low, high], Chebyshev)
    dropped = (whole - whole.truncate(count)).convert(kind=Polynomial)
    return (Polynomial(taylor) - dropped).coef[:count].tolist()


def _series(x: Any, taylor: Iterable[float], low: float, high: float, count: int) -> Any:
    """A series from `count` coefficients, or from half as many in float32."""
    count = count if x.dtype == FLOAT else math.ceil(count / 2)
    coefficients = _economised(tuple(taylor), low, high, count)
    halves = []
    for own in (coefficients[::2], coefficients[1::2]):  # two independent chains run in parallel
        total = own[-1]
        for coefficient in own[-2::-1]:
            total = _multiply_add(total, x * x, coefficient)
        halves.append(total)
    return _multiply_add(halves[1], x, halves[0])


def _bits(x: Any) -> Any:
    return x.converted("bitcast", np.dtype(f"i{x.dtype.itemsize}"))


def _rounder(x: Any) -> float:
    """A constant which, added to x, leaves round(x) in the lowest bits of the sum."""
    return 1.5 * 2.0 ** np.finfo(x.dtype).nmant


def _reduced(x: Any, period: Fraction, parts: list[float]) -> tuple[Any, Any]:
    """Range reduction. Returns round(x / period) plus the rounder, and the remainder."""
    rounded = _multiply_add(x, float(1 / period), _rounder(x))
    for part in parts:
        x = _multiply_add(rounded - _rounder(x), -part, x)
    return rounded, x


def _two_to_the(biased: Any, dtype: np.dtype) -> Any:
    """The power of two whose biased exponent is in the lowest bits of an integer."""
    return biased.binary("shl", np.finfo(dtype).nmant).converted("bitcast", dtype)


def _log_2_parts(x: Any) -> list[float]:
    return _parts(_LOG_2, np.finfo(x.dtype).nmant - 11, 2)


def _exponential(x: Any, lowest: float) -> tuple[Any, Any]:
    """Return k + rounder and p, where exp(x) = 2**k * (1 + p). It clips k at `lowest`."""
    low, high = lowest * math.log(2), (np.finfo(x.dtype).maxexp + 0.25) * math.log(2)
    x = np.where(x < low, low, x)
    k, r = _reduced(np.where(x > high, high, x), _LOG_2, _log_2_parts(x))
    taylor = (1 / math.factorial(n) for n in range(2, 18))
    return k, _multiply_add(r * r, _series(r, taylor, -0.35, 0.35, 10), r)


def _exp(x: Any) -> Any:
    info = np.finfo(x.dtype)
    k, p = _exponential(x, info.minexp - info.nmant - 2)
    twice_biased = _bits(k) + 2 * (info.maxexp - 1)
    half = twice_biased.binary("lshr", 1)  # 2**k itself may be out of range
    scale = _two_to_the(half, x.dtype)
    return _multiply_add(p, scale, scale) * _two_to_the(twice_biased - half, x.dtype)


def _expm1(x: Any) -> Any:
    info = np.finfo(x.dtype)
    k, p = _exponential(x, -info.nmant - 8)
    half = _two_to_the(_bits(k) + (info.maxexp - 2), x.dtype)
    return np.where(k == _rounder(x), np.copysign(p, x), 2.0 * _multiply_add(p, half, half - 0.5))


def _cosh(x: Any) -> Any:
    root = np.exp(0.5 * abs(x))  # exp(x) itself would overflow too soon
    return 0.5 * root * root + 0.5 / (root * root)


def _tail(x: Any) -> tuple[Any, Any]:
    """exp(2|x|) - 1, and (1 - |tanh(x)|) / 2."""
    growth = np.expm1(2.0 * abs(x))
    return growth, 1.0 / (growth + 2.0)


def tanh(x: Any) -> Any:
    """tanh of a register or a lazy array. It shares most of its work with its derivative."""
    growth, tail = _tail(x)
    return np.copysign(np.where(tail < 0.25, 1.0 - 2.0 * tail, growth * tail), x)


def sech_squared(x: Any) -> Any:
    """The derivative of tanh."""
    tail = _tail(x)[1]
    return 4.0 * tail * (1.0 - tail)


def _log(x: Any) -> Any:
    info, literal = np.finfo(x.dtype), functools.partial(x.emitter.literal, dtype=x.dtype)
    tiny = x < info.tiny
    bits = _bits(np.where(tiny, x * 2.0**info.nmant, x))
    # So that the fraction falls between the square root of a half and that of two.
    root, one = (np.array(y, x.dtype).view(bits.dtype).item() for y in (0.5**0.5, 1.0))
    bits = bits + (one - root)
    f = ((bits & (2**info.nmant - 1)) + root).converted("bitcast", x.dtype) - 1.0
    exponent = bits.binary("lshr", info.nmant) | _bits(literal(_rounder(x)))
    bias = _rounder(x) + info.maxexp - 1
    k = exponent.converted("bitcast", x.dtype) - np.where(tiny, bias + info.nmant, literal(bias))
    # log(1 + f) is 2 * atanh(s), in which 2 * s is written as f - s * f to keep the digits of f.
    s = f / (f + 2.0)
    rest = s * s * _series(s * s, (2 / n for n in range(3, 29, 2)), 0.0, 0.03, 7)
    high, low = _log_2_parts(x)
    found = _multiply_add(k, high, f + _multiply_add(s, rest - f, k * low))
    outside = np.where(x == 0, -np.inf, np.where(x < 0, np.nan, x))
    return np.where((x > 0) & (x < np.inf), found, outside)


def _log1p(x: Any) -> Any:
    rounded = x + 1.0
    lost = (x - (rounded - 1.0)) / rounded
    return np.where(x == 0, x, _log(rounded) + np.where(lost == lost, lost, 0.0))


def _circular(ufunc: np.ufunc, x: Any) -> Any:
    if x.dtype != FLOAT:
        return _circular(ufunc, x.astype(FLOAT)).astype(x.dtype)
    turns, r = _reduced(x, _HALF_PI, _parts(_HALF_PI, 32, 4))
    square, taylor = r * r, [(-1) ** (n // 2) / math.factorial(n) for n in range(22)]
    sine = _multiply_add(r * square, _series(square, taylor[3::2], 0.0, 0.62, 7), r)
    bend = _multiply_add(square, _series(square, taylor[4::2], 0.0, 0.62, 6), -0.5)
    quarter = _bits(turns) + int(ufunc is np.cos)
    size = np.where(quarter & 1 == 0, sine, _multiply_add(square, bend, 1.0))
    signed = np.where(quarter & 2 == 0, size, size * -1.0)
    found = Variable(x.emitter, FLOAT, x.lanes)
    found.set(np.where(x == 0, x, signed) if ufunc is np.sin else signed)
    large = abs(x) > _LARGEST_ANGLE
    with x.emitter.when(large.reduced(np.logical_or)):
        found.set(large.select(x.emitter.by_routine(ufunc, [x]), found.get()))
    return found.get()


IN_LANES |= {np.exp: _exp, np.expm1: _expm1, np.log: _log, np.log1p: _log1p}
IN_LANES |= {np.cosh: _cosh, np.tanh: tanh}
IN_LANES |= {ufunc: functools.partial(_circular, ufunc) for ufunc in (np.sin, np.cos)}
# Programs hold only their addresses. If two threads compile one, the cache keeps just the first.
_LOOPS: list[jit.Function] = []


@functools.cache
def inner_loop(ufunc: np.ufunc, lanes: int) -> jit.Function:
    """Compile one of these with the signature of a NumPy loop, for at least `lanes` numbers."""
    emitter = Emitter("context", "arrays", "lengths", "strides", "data")
    _, arrays, lengths, _, _ = emitter.parameters
    source, target = (emitter.load(arrays.offset(i, POINTER), POINTER) for i in (0, 1))
    last = emitter.load(lengths, INTEGER) - lanes
    with emitter.loop((last + (2 * lanes - 1)).binary("udiv", lanes)) as i:
        at = (i * lanes < last).select(i * lanes, last)
        x = emitter.load(source.offset(at, FLOAT), FLOAT, lanes)
        emitter.store(target.offset(at, FLOAT), ufunc(x))
    _LOOPS.append(function := jit.Function(emitter.text()))
    return function
