"""Arithmetic, elementary functions and comparisons.

A real operand enters with an imaginary part of +0, as in NumPy. That is never simplified away:
on a branch cut, the sign of a zero says which side is meant.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core.node import Node
from ...core.primitive import declare
from ...core.support.hints import Array, Operand, Operation
from ...core.support.registry import FUNCTIONS, PRIMITIVES
from . import formulas
from .packing import packed, unpacked
from .pairs import COMPLEX, full_parts, on_complex, operand, paired, parts


def _by_parts(ufunc: np.ufunc, join: Operation, *operands: Operand) -> Array:
    reals, imaginaries = zip(*map(parts, operands), strict=True)
    return join(ufunc(*reals), ufunc(*imaginaries))


_JOINED_BY: dict[Operation, tuple[np.ufunc, ...]] = {
    paired: (np.add, np.subtract, np.negative, np.positive, np.rint),
    np.logical_and: (np.equal, np.isfinite),
    np.logical_or: (np.not_equal, np.isnan, np.isinf),
}
for _join, _ufuncs in _JOINED_BY.items():
    for _ufunc in _ufuncs:
        COMPLEX[_ufunc] = partial(_by_parts, _ufunc, _join)


@on_complex(np.multiply)
def multiply(z: Operand, w: Operand) -> Array:
    (a, b), (c, d) = parts(z), parts(w)
    return paired(a * c - b * d, a * d + b * c)


@on_complex(np.conjugate)
def conjugate(z: Operand) -> Array:
    x, y = parts(z)
    return paired(+x, -y)


@on_complex(np.exp)
def exp(z: Operand) -> Array:
    x, y = parts(z)
    length = np.exp(x)
    return paired(length * np.cos(y), length * np.sin(y))


@on_complex(np.angle)
def angle(z: Operand, deg: bool = False) -> Array:
    radians = np.arctan2(*parts(z)[::-1])
    return np.degrees(radians) if deg else radians


@on_complex(np.sign)
def sign(z: Operand) -> Array:
    length = np.hypot(*parts(z))
    return np.where(length == 0, 0j, operand(z) / length)


COMPLEX[np.absolute] = lambda z: np.hypot(*parts(z))
COMPLEX[np.square] = lambda z: multiply(z, z)
COMPLEX[np.reciprocal] = lambda z: np.divide(1.0, z)


def _times_i(z: Array) -> Array:
    """`1j * z`, with the signs of its zeros kept."""
    return paired(-z.imag, +z.real)


def _arcsin_rule(g: Array, out: Array, z: Array) -> Array:
    # Subtracting a real number keeps the sign of an imaginary zero, and so the side of a cut.
    return g / np.sqrt(-(z - 1.0)) / np.sqrt(z - -1.0)


def _tanh_rule(g: Array, out: Array, z: Array) -> Array:
    """The rule for tanh, in a form that stays accurate far from the imaginary axis."""
    decay = np.exp(np.where(z.real < 0, 2.0, -2.0) * z)
    return g * (4.0 * decay / np.square(1.0 + decay))


# One rule for each operand, written as that of a real function would be.
RULES: dict[np.ufunc, tuple[Operation, ...]] = {
    np.power: (
        lambda g, out, z, w: g * (w * np.power(z, np.where(w == 0, 1.0, w) - 1.0)),
        lambda g, out, z, w: g * (out * np.log(np.where(z == 0, 1.0, z))),
    ),
    np.sqrt: (lambda g, out, z: g / (2.0 * out),),  # at 0 a product would turn inf into NaN
    np.log: (lambda g, out, z: g / z,),
    np.log2: (lambda g, out, z: g / math.log(2.0) / z,),
    np.log10: (lambda g, out, z: g / math.log(10.0) / z,),
    np.log1p: (lambda g, out, z: g / (1.0 + z),),
    np.tan: (lambda g, out, z: _tanh_rule(g, out, _times_i(z)),),
    np.tanh: (_tanh_rule,),
    np.arcsin: (_arcsin_rule,),
    np.arccos: (lambda g, out, z: _arcsin_rule(-g, out, z),),
    np.arctan: (lambda g, out, z: g / (z + 1j) / (z - 1j),),
    np.arcsinh: (lambda g, out, z: _arcsin_rule(g, out, _times_i(z)),),
    np.arccosh: (lambda g, out, z: g / np.sqrt(z - 1.0) / np.sqrt(z - -1.0),),
    np.arctanh: (lambda g, out, z: g / (1.0 - z) / (1.0 + z),),
}
# The rules of these real operations hold as they are.
for _ufunc in (np.divide, np.exp2, np.expm1, np.sin, np.cos, np.sinh, np.cosh):
    RULES[_ufunc] = PRIMITIVES[_ufunc.__name__].rules


def _value(*arrays: Array, ufunc: np.ufunc) -> Array:
    """Compute with NumPy, for its branch cuts and accuracy. Scalars take the arrays' precision."""
    operands = [unpacked(x) if x.ndim > 1 else complex(*x) for x in arrays]
    return packed(np.asarray(ufunc(*operands)))


def _packed_rule(position: int, g: Array, *arrays: Array, ufunc: np.ufunc) -> Array:
    """Apply a complex rule. By the Cauchy-Riemann equations, transposing it means conjugating."""
    gradient = RULES[ufunc][position](np.conjugate(unpacked(g)), *map(unpacked, arrays))
    return packed(np.conjugate(gradient))


_on_packed = declare(
    "complex_ufunc",
    _value,
    partial(_packed_rule, 0),
    partial(_packed_rule, 1),
    reach=(lambda live, *arrays, ufunc: np.any(live, axis=-1, keepdims=True),) * 2,
    acts_on=1,
)
_on_packed.formula = formulas.on_packed


def _holomorphic(ufunc: np.ufunc, *operands: Operand) -> Array:
    return unpacked(_on_packed(*map(packed, operands), ufunc=ufunc))


for _ufunc in RULES:
    COMPLEX[_ufunc] = partial(_holomorphic, _ufunc)


@on_complex(np.power, np.float_power)
def power(z: Operand, w: Any) -> Array:
    """A small whole exponent means repeated squaring, as it does in NumPy."""
    if type(w) not in (int, float) or not 2 <= abs(w) < 100 or w % 1:
        return _holomorphic(np.power, z, w)
    if w < 0:
        return np.divide(1.0, power(z, -w))
    square = multiply(z, z)
    even = square if w < 4 else power(square, w // 2)
    return multiply(z, even) if w % 2 else even


def _ordered(strictly: np.ufunc, ufunc: np.ufunc, z: Operand, w: Operand) -> Array:
    """NumPy orders complex numbers by their real parts first."""
    (a, b), (c, d) = parts(z), parts(w)
    return np.logical_or(strictly(a, c), np.logical_and(a == c, ufunc(b, d)))


for _strictly, _or_equal in ((np.less, np.less_equal), (np.greater, np.greater_equal)):
    COMPLEX.update({f: partial(_ordered, _strictly, f) for f in (_strictly, _or_equal)})
COMPLEX[np.isreal] = lambda x: full_parts(x)[1] == 0
COMPLEX[np.iscomplex] = lambda x: full_parts(x)[1] != 0


def _of_nonzero(function: Operation, a: Operand, *args: object, **options: object) -> Array:
    return function(np.not_equal(a, 0), *args, **options)  # type: ignore[arg-type]


for _query in (np.any, np.all, np.nonzero, np.count_nonzero, np.flatnonzero, np.argwhere):
    COMPLEX[_query] = partial(_of_nonzero, _query)  # type: ignore[arg-type]


@on_complex(np.isclose)
def isclose(a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8) -> Array:
    z, w = operand(a), operand(b)
    return np.logical_or(z == w, np.isfinite(w) & (abs(z - w) <= atol + rtol * abs(w)))


@on_complex(np.allclose)
def allclose(a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8) -> Array | bool:
    close = np.all(isclose(a, b, rtol, atol))
    return close if isinstance(close, Node) else bool(close)


@on_complex(np.real_if_close)
def real_if_close(a: Array, tol: float = 100) -> Array:
    limit = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return a.real if np.all(abs(a.imag) < limit) else a


def _outer(ufunc: np.ufunc, a: Operand, b: Operand) -> Array:
    z, w = operand(a), operand(b)
    return ufunc(np.reshape(z, np.shape(z) + (1,) * np.ndim(w)), w)


for _ufunc in (np.add, np.subtract, np.multiply, np.divide, np.power):
    COMPLEX[f"numpy.{_ufunc.__name__}.outer"] = partial(_outer, _ufunc)


def _continued(ufunc: np.ufunc, outside: Callable[[Array], Array]) -> None:
    """Register the `np.emath` version of a ufunc, which is complex `outside` the real domain."""

    def continued(x: Operand, *others: Operand) -> Array:
        z = operand(x)
        leaves_reals = not np.iscomplexobj(z) and np.any(outside(z))
        return ufunc(z + 0j if leaves_reals else z, *others)

    key = getattr(np.emath, ufunc.__name__)
    FUNCTIONS[key] = COMPLEX[key] = continued


for _ufunc in (np.sqrt, np.log, np.log2, np.log10, np.power):
    _continued(_ufunc, lambda x: x < 0)
for _ufunc in (np.arcsin, np.arccos, np.arctanh):
    _continued(_ufunc, lambda x: abs(x) > 1)
