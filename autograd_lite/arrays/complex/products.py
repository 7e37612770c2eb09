"""Products, and reductions that are not linear. A product of two factors is four real ones."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.support.hints import Array, Axis, Operand, Operation
from ...core.support.registry import FUNCTIONS, unsupported
from ...ops.cumulative import along_last
from ...ops.reductions import gathered, with_kept_axes
from ...ops.ufunc_methods import accumulated
from .linear import Function, positional_names, real_dtype
from .pairs import COMPLEX, full_parts, is_complex, on_complex, operand, paired, parts


def multilinear(function: Operation, *factors: Operand) -> Array:
    """A function that is linear in each factor, as a sum over every choice of their parts."""
    choices = [list(enumerate(parts(z)))[: 1 + is_complex(z)] for z in factors]
    sums: dict[int, Array] = {}
    for choice in itertools.product(*choices):
        powers_of_i, chosen = zip(*choice, strict=True)
        negative, imaginary = divmod(sum(powers_of_i) % 4, 2)
        term = function(*chosen)
        if imaginary in sums:  # the first term of each part is positive
            term = sums[imaginary] - term if negative else sums[imaginary] + term
        sums[imaginary] = term
    return paired(sums[0], sums.get(1, 0.0))


def _bilinear(key: Function, conjugated: int | None = None) -> None:
    names = ["x1", "x2"] if isinstance(key, np.ufunc) else list(positional_names(key))[:2]

    def product(*args: Operand, **options: Any) -> Array:
        factors = [*args[:2], *[options.pop(name) for name in names[len(args) :]]]
        if conjugated is not None:
            factors[conjugated] = np.conjugate(operand(factors[conjugated]))
        return multilinear(lambda a, b: key(a, b, *args[2:], **options), *factors)

    COMPLEX[key] = product


_BILINEAR = "matmul dot inner outer tensordot kron cross convolve matvec"
for _name, _module in itertools.product(_BILINEAR.split(), (np, np.linalg)):
    if hasattr(_module, _name):
        _bilinear(getattr(_module, _name))
for _key in (np.vdot, np.vecdot, np.linalg.vecdot, getattr(np, "vecmat", np.vdot)):
    _bilinear(_key, conjugated=0)
_bilinear(np.correlate, conjugated=1)


@on_complex(np.einsum)
def einsum(*operands: Any, dtype: DTypeLike | None = None, **options: Any) -> Array:
    given = list(operands)
    arrays = slice(1, None) if isinstance(given[0], str) else slice(0, len(given) // 2 * 2, 2)

    def real(*factors: Array) -> Array:
        given[arrays] = factors
        return np.einsum(*given, dtype=real_dtype(dtype, np.einsum), **options)  # type: ignore[arg-type]

    return multilinear(real, *operands[arrays])


@on_complex(np.trapezoid)
def trapezoid(y: Operand, x: Operand | None = None, dx: Operand = 1.0, axis: int = -1) -> Array:
    if x is None:
        return multilinear(lambda y, dx: np.trapezoid(y, None, dx, axis), y, dx)
    return multilinear(lambda y, x: np.trapezoid(y, x, axis=axis), y, x)


@on_complex(np.average)
def average(
    a: Operand, axis: Axis = None, weights: Array | None = None, *, keepdims: bool = False
) -> Array:
    if is_complex(weights):
        raise unsupported("With complex weights, np.average")
    return multilinear(partial(np.average, axis=axis, weights=weights, keepdims=keepdims), a)


@on_complex(np.var)
def var(a: Operand, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Array:
    x, y = (np.var(part, axis, ddof=ddof, keepdims=keepdims) for part in full_parts(a))
    return x + y


COMPLEX[np.std] = lambda *args, **options: np.sqrt(var(*args, **options))


@on_complex(np.prod)
def prod(a: Operand, axis: Axis = None, *, keepdims: bool = False) -> Array:
    x, y = full_parts(a)
    z = paired(+gathered(x, axis), +gathered(y, axis))
    while z.shape[-1] != 1:  # by halves, with no division, so that zeros are exact
        if z.shape[-1] % 2 or not z.shape[-1]:
            z = np.concatenate([z, np.ones((*z.shape[:-1], 1), z.dtype)], -1)
        else:
            z = z[..., ::2] * z[..., 1::2]
    return paired(*[+with_kept_axes(part[..., 0], x, axis, keepdims) for part in parts(z)])


@on_complex(np.cumprod)
def cumprod(a: Array, axis: int | None = None) -> Array:
    products = partial(accumulated, np.multiply)
    return +along_last(products, np.ravel(a) if axis is None else a, axis or 0)


def _ufunc_method(function: Operation, array: Array, axis: Axis = 0, **options: Any) -> Array:
    return function(array, axis, **options)


_UFUNC_METHODS: dict[str, Operation] = {
    "numpy.add.reduce": np.sum,
    "numpy.add.accumulate": np.cumsum,
    "numpy.multiply.reduce": prod,
    "numpy.multiply.accumulate": cumprod,
}
for _name, _function in _UFUNC_METHODS.items():
    COMPLEX[_name] = partial(_ufunc_method, _function)


@on_complex(np.argsort)
def argsort(a: Array, axis: int | None = -1, kind: str | None = None) -> Array:
    x, y = parts(np.ravel(a) if axis is None else a)
    return np.lexsort(np.stack([y, x]), -1 if axis is None else axis)


@on_complex(np.sort)
def sort(a: Array, axis: int | None = -1, kind: str | None = None) -> Array:
    return np.take_along_axis(a, argsort(a, axis), axis)


FUNCTIONS[np.sort_complex] = COMPLEX[np.sort_complex] = lambda a: np.sort(a) + 0j


def _least(a: Array, axis: int | None = None) -> Array:
    """The position of the first element that is least; or, as in NumPy, of the first NaN."""
    missing = np.isnan(a)
    least = np.take(argsort(a, axis), 0, axis)
    return np.where(np.any(missing, axis), np.argmax(missing, axis), least)[()]


def _at_extreme(position: Operation, a: Array, axis: int | None = None) -> Array:
    if axis is None:
        return np.ravel(a)[position(a)]
    found = np.take_along_axis(a, np.expand_dims(position(a, axis), axis), axis)
    return np.take(found, 0, axis)


COMPLEX[np.argmin], COMPLEX[np.argmax] = _least, lambda a, axis=None: _least(-a, axis)
COMPLEX[np.min] = COMPLEX[np.amin] = partial(_at_extreme, _least)
COMPLEX[np.max] = COMPLEX[np.amax] = partial(_at_extreme, COMPLEX[np.argmax])
