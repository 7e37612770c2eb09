"""Rounding, remainders and the parts of a float. A step has derivative 0, even at its jump."""

from __future__ import annotations

import operator

import numpy as np

from ..core.primitive import Primitive, declare
from ..core.support.hints import Array
from ..core.support.registry import implements
from .declaring import elementwise, ufunc

for _step in (np.sign, np.floor, np.ceil, np.rint, np.spacing):
    ufunc(_step, None)
elementwise("trunc", np.trunc, None, serves=[np.trunc, np.fix])
ufunc(np.nextafter, lambda g, out, x, y: g, None, linear=True)
ufunc(
    np.heaviside,
    None,
    lambda g, out, x, middle: g * (x == 0),
    selects="by value",
    reach=(lambda live, out, x, middle: np.logical_and(live, x == 0),) * 2,
)

_round = elementwise("round", np.round, None)
# Python rounds the exact decimal expansion, where NumPy scales first: they differ on 2.675.
_python_round = elementwise("python_round", lambda x, digits: round(float(x), digits), None)


@implements(np.round, np.around)
def around(a: Array, decimals: int = 0) -> Array:
    return _round(a, decimals=operator.index(decimals))


@implements(round)
def python_round(x: Array, ndigits: int | None = None) -> Array:
    digits = operator.index(ndigits or 0)
    return around(x, digits) if x.shape or x.dtype.kind != "f" else _python_round(x, digits=digits)


floor_divide = ufunc(np.floor_divide, None, None)
remainder = ufunc(
    np.remainder, lambda g, out, x, y: g, lambda g, out, x, y: g * -floor_divide(x, y)
)
# The quotient comes from the remainder, since x / y can round up to a whole number.
ufunc(np.fmod, lambda g, out, x, y: g, lambda g, out, x, y: g * np.rint((out - x) / y))


@implements(np.divmod)
def divmod_(x: Array, y: Array) -> tuple[Array, Array]:
    return floor_divide(x, y), remainder(x, y)


_fraction = elementwise("fraction", lambda x: np.modf(x)[0], lambda g, out, x: g, linear=True)
_exponent = declare("exponent", lambda x: np.frexp(x)[1], query=True, acts_on=0)
ldexp: Primitive = ufunc(np.ldexp, lambda g, out, x, n: ldexp(g, n), None, linear=True)


@implements(np.modf)
def modf(x: Array) -> tuple[Array, Array]:
    return _fraction(x), np.trunc(1.0 * x)


@implements(np.frexp)
def frexp(x: Array) -> tuple[Array, Array]:
    exponent = _exponent(x)
    return ldexp(x, -exponent), exponent
