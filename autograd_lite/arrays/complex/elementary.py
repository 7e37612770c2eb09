"""Arithmetic, elementary functions and comparisons.

A real operand enters with an imaginary part of +0, as in NumPy. That is never simplified away:
on a branch cut, the sign of a zero says which side is meant.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...core.hints import Operand, Operation
from ...core.node import Array, Node, shape_of
from ...core.operands import holds_nodes
from ...core.registry import FUNCTIONS
from ...ops.declaring import elementwise
from .pairs import COMPLEX, from_parts, full_parts, on_complex, operand, paired, parts


def _by_parts(ufunc: np.ufunc, *operands: Operand) -> Array:
    reals, imaginaries = zip(*map(parts, operands), strict=True)
    return paired(ufunc(*reals), ufunc(*imaginaries))


_ufunc: np.ufunc
for _ufunc in (np.add, np.subtract, np.negative, np.positive, np.rint):
    COMPLEX[_ufunc] = partial(_by_parts, _ufunc)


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


def _root(x: Array, y: Array) -> Array:
    return np.sqrt(paired(x, y))


def _power_by_base(z: Array, w: Array) -> Array:
    return w * np.power(z, np.where(w == 0, 1.0, w) - 1.0)


def _power_by_exponent(z: Array, w: Array) -> Array:
    return np.power(z, w) * np.log(np.where(z == 0, 1.0, z))


# The derivatives of each holomorphic function. Those with roots are written on the parts, so that
# on a cut they take the same side as the function.
SLOPES: dict[np.ufunc, tuple[Operation, ...]] = {
    np.divide: (lambda z, w: np.divide(1.0, w), lambda z, w: -np.divide(np.divide(z, w), w)),
    np.power: (_power_by_base, _power_by_exponent),
    np.sqrt: (lambda z: 0.5 / np.sqrt(z),),
    np.exp2: (lambda z: math.log(2.0) * np.exp2(z),),
    np.expm1: (np.exp,),
    np.log: (lambda z: 1.0 / z,),
    np.log2: (lambda z: 1.0 / math.log(2.0) / z,),
    np.log10: (lambda z: 1.0 / math.log(10.0) / z,),
    np.log1p: (lambda z: 1.0 / (1.0 + z),),
    np.sin: (np.cos,),
    np.cos: (lambda z: -np.sin(z),),
    np.tan: (lambda z: _sech_squared(paired(-z.imag, +z.real)),),
    np.sinh: (np.cosh,),
    np.cosh: (np.sinh,),
    np.tanh: (lambda z: _sech_squared(z),),
    np.arcsin: (lambda z: 1.0 / _root(1.0 - z.real, -z.imag) / _root(1.0 + z.real, +z.imag),),
    np.arccos: (lambda z: -1.0 / _root(1.0 - z.real, -z.imag) / _root(1.0 + z.real, +z.imag),),
    np.arctan: (lambda z: 1.0 / (z + 1j) / (z - 1j),),
    np.arcsinh: (lambda z: 1.0 / _root(1.0 - z.imag, +z.real) / _root(1.0 + z.imag, -z.real),),
    np.arccosh: (lambda z: 1.0 / _root(z.real - 1.0, +z.imag) / _root(z.real + 1.0, +z.imag),),
    np.arctanh: (lambda z: 1.0 / (1.0 - z) / (1.0 + z),),
}


def _sech_squared(z: Array) -> Array:
    """In a form that neither overflows nor cancels far from the imaginary axis."""
    decay = np.exp(np.where(z.real < 0, 2.0, -2.0) * z)
    return 4.0 * decay / np.square(1.0 + decay)


def _arguments(reals: tuple[Array, ...]) -> list[Array]:
    """Each two reals as one complex number. A rule's nodes are the graph's, so they are copied."""
    pairs = zip(reals[::2], reals[1::2], strict=True)
    return [from_parts(x, y) if holds_nodes((x, y)) else paired(x, y) for x, y in pairs]


def _part_of(*reals: Array, function: np.ufunc, imaginary: bool) -> Array:
    arguments = _arguments(reals)
    if any(map(shape_of, arguments)):  # single numbers follow the arrays' precision
        arguments = [z if shape_of(z) else complex(z) for z in arguments]  # type: ignore[misc]
    value = function(*arguments)
    return np.array(value.imag if imaginary else value.real)[()]


def _part_rule(
    g: Array, out: Array, *reals: Array, function: np.ufunc, imaginary: bool
) -> list[Array]:
    """The Cauchy-Riemann equations."""
    arguments, found = _arguments(reals), []
    for slope in SLOPES[function]:
        x, y = parts(slope(*arguments))
        found += [g * y, g * x] if imaginary else [g * x, g * -y]
    return found


# The value is NumPy's own, so branch cuts and accuracy are too.
_part = elementwise("complex_part", _part_of, joint=_part_rule)


def _holomorphic(function: np.ufunc, *operands: Operand) -> Array:
    reals = [x for z in operands for x in parts(z)]
    return paired(*[_part(*reals, function=function, imaginary=i) for i in (False, True)])


for _ufunc in SLOPES:
    COMPLEX[_ufunc] = partial(_holomorphic, _ufunc)


@on_complex(np.power, np.float_power)
def power(z: Operand, w: Operand) -> Array:
    return multiply(z, z) if type(w) is int and w == 2 else _holomorphic(np.power, z, w)


def _either_part(test: np.ufunc, join: np.ufunc, *operands: Operand) -> Array:
    reals, imaginaries = zip(*map(parts, operands), strict=True)
    return join(test(*reals), test(*imaginaries))


def _ordered(strictly: np.ufunc, ufunc: np.ufunc, z: Operand, w: Operand) -> Array:
    """NumPy orders complex numbers by their real parts first."""
    (a, b), (c, d) = parts(z), parts(w)
    return np.logical_or(strictly(a, c), np.logical_and(a == c, ufunc(b, d)))


for _ufunc in (np.equal, np.isfinite):
    COMPLEX[_ufunc] = partial(_either_part, _ufunc, np.logical_and)
for _ufunc in (np.not_equal, np.isnan, np.isinf):
    COMPLEX[_ufunc] = partial(_either_part, _ufunc, np.logical_or)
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
    return np.logical_or(z == w, abs(z - w) <= atol + rtol * abs(w))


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
    """Serve the function of `np.emath` that turns complex where the real one has no value."""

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
