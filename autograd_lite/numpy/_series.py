"""Series in each of NumPy's six families of polynomials.

The same code handles every family. It finds the recurrence, and the matrix of each linear
operation, by applying NumPy's own functions to the basis polynomials.
"""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.support.hints import Array, Operand
from ..core.support.operands import holds_nodes
from ..mirroring import offer, sees_node, stand_in_for
from ..ops.polynomials import as_array, least_squares, real_if_possible
from ._adapting import call

Function = Callable[..., Any]


def _padded(c: Array, length: int) -> Array:
    return np.pad(c, (0, length - len(c)))


def _matrix(function: Function, n: int) -> Array:
    """The matrix of a linear function of `n` coefficients. It restores zeros that NumPy trims."""
    columns = [function(unit) for unit in np.eye(n)]
    return np.stack([_padded(column, max(map(len, columns))) for column in columns], 1)


def _series(c: Operand) -> Array:
    return 1.0 * np.atleast_1d(as_array(c))


class Family:
    """The node versions of one family's functions, named without their prefix."""

    def __init__(self, module: str, prefix: str) -> None:
        self.module, self.prefix = importlib.import_module(f"numpy.polynomial.{module}"), prefix

    def original(self, name: str) -> Function:
        return getattr(self.module, self.prefix + name)

    def _basis(self, first: Array, times_x: Callable[[Array], Array], count: int) -> list[Array]:
        """`first` times each basis polynomial, by the three-term recurrence."""
        steps, found = _matrix(self.original("mulx"), count), [first]
        for n in range(count - 1):
            term = times_x(found[n])
            for i in range(max(n - 1, 0), n + 1):
                term = term - float(steps[i, n]) * found[i] if steps[i, n] else term
            found.append(term / float(steps[n + 1, n]))
        return found

    def _at(self, x: Operand, count: int) -> list[Array]:
        points = as_array(x)
        one = np.ones(points.shape, np.result_type(points.real, 1.0))
        return self._basis(one, partial(operator.mul, points), count)

    def vander(self, x: Operand, deg: int) -> Array:
        return np.stack(self._at(_series(x), operator.index(deg) + 1), -1)

    def val(self, x: Operand, c: Operand, tensor: bool = True) -> Array:
        c = _series(c)
        if tensor and c.ndim > 1:
            c = c.reshape(c.shape + (1,) * as_array(x).ndim)
        return sum(map(operator.mul, c, self._at(x, len(c))))

    def val2d(self, x: Operand, y: Operand, c: Operand) -> Array:
        return self.val(y, self.val(x, c), tensor=False)

    def grid2d(self, x: Operand, y: Operand, c: Operand) -> Array:
        return self.val(y, self.val(x, c))

    def add(self, c1: Operand, c2: Operand) -> Array:
        a, b = _series(c1), _series(c2)
        return _padded(a, max(len(a), len(b))) + _padded(b, max(len(a), len(b)))

    def sub(self, c1: Operand, c2: Operand) -> Array:
        return self.add(c1, -_series(c2))

    def mulx(self, c: Operand) -> Array:
        return _matrix(self.original("mulx"), len(c := _series(c))) @ c

    def mul(self, c1: Operand, c2: Operand) -> Array:
        a, b = _series(c1), _series(c2)
        length = len(a) + len(b) - 1
        times_x = _matrix(self.original("mulx"), length)[:length]
        return a @ np.stack(self._basis(_padded(b, length), partial(np.matmul, times_x), len(a)))

    def pow(self, c: Operand, pow: int, maxpower: int | None = None) -> Array:
        self.original("pow")([1.0], pow, maxpower)  # NumPy checks the power
        found = np.ones(1)
        for _ in range(int(pow)):
            found = self.mul(found, c)
        return found

    def fromroots(self, roots: Operand) -> Array:
        found = np.ones(1)
        for root in _series(roots):
            found = self.sub(self.mulx(found), root * found)
        return found

    def roots(self, c: Operand) -> Array:
        c = _series(c)
        if len(c) < 2 or c[-1] == 0:
            raise ValueError(
                "To differentiate roots, the polynomial must have a degree of 1 or more, "
                "and its last coefficient must not be 0."
            )
        times_x = _matrix(self.original("mulx"), len(c) - 1)
        companion = times_x[:-1] - np.outer(c[:-1] / c[-1], times_x[-1])
        found = np.sort(np.linalg.eigvals(companion))
        # Whether real roots come as complex numbers depends on the family and on NumPy's version.
        example = self.original("roots")(self.original("fromroots")([0.0, 1.0][: len(c) - 1]))
        return found if np.iscomplexobj(example) else real_if_possible(found, c)

    def _linear(self, function: Function, c: Operand, axis: int) -> Array:
        c = np.moveaxis(_series(c), axis, 0)
        offset = function(np.zeros(len(c)))
        matrix = _matrix(lambda unit: self.add(function(unit), -offset), len(c))
        found = np.tensordot(matrix, c, 1).T + _padded(offset, len(matrix))
        return np.moveaxis(found.T, 0, axis)

    def der(self, c: Operand, m: int = 1, scl: float = 1, axis: int = 0) -> Array:
        return self._linear(lambda unit: self.original("der")(unit, m), c, axis) * scl**m

    def integral(
        self,
        c: Operand,
        m: int = 1,
        k: Sequence[float] = (),
        lbnd: float = 0,
        scl: float = 1,
        axis: int = 0,
    ) -> Array:
        if holds_nodes([k, lbnd, scl]):
            raise TypeError(
                "Only an integral's coefficients may be nodes, not k, lbnd or scl. "
                "Scale the result or add the constant afterwards."
            )
        return self._linear(lambda unit: self.original("int")(unit, m, k, lbnd, scl), c, axis)

    def fit(
        self,
        x: Operand,
        y: Operand,
        deg: int,
        rcond: float | None = None,
        full: bool = False,
        w: Operand | None = None,
    ) -> Array | tuple[Array, list[object]]:
        found, diagnostics, _ = least_squares(self.vander(x, deg), y, w, rcond)
        return (found, diagnostics) if full else found


def _register(family: Family, name: str) -> Function:
    original = family.original(name)
    version = getattr(family, "integral" if name == "int" else name)
    path = f"{family.module.__name__}.{family.prefix}{name}"

    def either(*args: object, **options: object) -> object:
        if sees_node(args, options):
            return version(*args, **options)
        return call(path, original, *args, **options)

    return offer(path, either)


class _Series:
    """A mixin that lets a polynomial class take nodes. Its other methods use `Family`."""

    coef: Array
    mapparms: Callable[[], tuple[float, float]]
    _val: Function
    _roots: Function
    domain: Array
    window: Array

    def __init__(self, coef: Operand, *args: object, **options: object) -> None:
        varies = holds_nodes(coef)
        super().__init__(np.ones(_series(coef).shape) if varies else coef, *args, **options)  # type: ignore[call-arg]
        if varies:
            self.coef = _series(coef)

    def __call__(self, arg: Operand) -> Array:
        if not holds_nodes(arg):
            return super().__call__(arg)  # type: ignore[misc]
        offset, scale = self.mapparms()
        return self._val(offset + scale * as_array(arg), self.coef)

    def roots(self) -> Array:
        """The roots, in the series' domain."""
        offset, scale = np.polynomial.polyutils.mapparms(self.window, self.domain)
        return offset + scale * self._roots(self.coef)


_FUNCTIONS = "vander val val2d grid2d add sub mulx mul pow fromroots roots der int fit"
for _module, _prefix, _class in (
    ("polynomial", "poly", "Polynomial"),
    ("chebyshev", "cheb", "Chebyshev"),
    ("legendre", "leg", "Legendre"),
    ("laguerre", "lag", "Laguerre"),
    ("hermite", "herm", "Hermite"),
    ("hermite_e", "herme", "HermiteE"),
):
    _family = Family(_module, _prefix)
    _members = {f"_{x}": staticmethod(_register(_family, x)) for x in _FUNCTIONS.split()}
    _original = getattr(_family.module, _class)
    _members |= {"__module__": "autograd_lite.numpy.polynomial", "__doc__": _original.__doc__}  # type: ignore[dict-item]
    _ours = type(_original)(_class, (_Series, _original), _members)
    stand_in_for(f"numpy.polynomial.{_class}", _ours)
