"""An array with no numbers, on which NumPy code writes a program.

An operation is lowered by running its own forward function on such arrays. The machine and the
kernels each have a subclass, which supplies a few basic moves. Whatever needs the numbers
themselves, such as an `if`, is `Unsupported`.
"""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..core.support.hints import Axis, Shape
from ..tracing.tape import Step

FLOAT, BOOL, INTEGER = np.dtype(float), np.dtype(bool), np.dtype(np.int64)
DONE, GUARD_FAILED, UNSURE = range(3)  # how native code ends

# NumPy's functions on symbolic arrays. Each gets the arguments that NumPy's own was given.
FUNCTIONS: dict[object, Callable[..., Any]] = {}


class Unsupported(Exception):
    """Native code cannot do this as NumPy would, so the step stays NumPy's."""


# What a forward function raises when it wants more of a symbolic array than that has.
REFUSALS = (Unsupported, TypeError, AttributeError, IndexError, ValueError, OverflowError)


class Symbolic(NDArrayOperatorsMixin, ABC):
    """One with no axes promotes as a Python number does, like every scalar in a program."""

    shape: Shape
    dtype: np.dtype
    ndim: int
    size: int
    longest_chain: int  # of a running sum or product, past which NumPy is quicker
    written_out: int  # rows of a matrix to solve, past which LAPACK is quicker
    __hash__ = object.__hash__

    def __init__(self, shape: Shape, dtype: np.dtype) -> None:
        self.shape, self.dtype, self.ndim, self.size = shape, dtype, len(shape), math.prod(shape)

    @abstractmethod
    def constant(self, numbers: Any, dtype: np.dtype) -> Symbolic:
        """Plain numbers as an array of the same program."""

    @abstractmethod
    def mapped(self, ufunc: np.ufunc, operands: list[Any], types: Sequence[np.dtype]) -> Symbolic:
        """An elementwise function. `types` are those of its loop, the result's last."""

    @abstractmethod
    def select(self, x: Any, y: Any, dtype: np.dtype) -> Symbolic:
        """`x` where this array is true, and `y` elsewhere."""

    @abstractmethod
    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Symbolic:
        """What a function that gives a view, or reshapes, makes of it."""

    @abstractmethod
    def joined(self, parts: list[Any], axis: int, dtype: np.dtype) -> Symbolic:
        """`np.concatenate`."""

    @abstractmethod
    def reduced(self, ufunc: np.ufunc, axes: Shape) -> Symbolic:
        """Its sum or extreme over these axes, or whether any or all are true."""

    @abstractmethod
    def times(self, other: Any) -> Symbolic:
        """The product of two matrices, or stacks of them."""

    @abstractmethod
    def by_routine(self, ufunc: np.ufunc, operands: list[Any], shapes: list[Shape]) -> list[Any]:
        """NumPy's own loop for a ufunc of stacks of matrices, whose results have `shapes`."""

    @abstractmethod
    def require(self) -> None:
        """Leave the call to NumPy unless every element is true."""

    def __getitem__(self, key: Any) -> Symbolic:
        parts = key if type(key) is tuple else (key,)
        if not all(x is None or x is ... or type(x) in (int, slice) for x in parts):
            raise Unsupported
        return self.moved(lambda x: x[parts if ... in parts else (*parts, ...)])

    def __len__(self) -> int:
        return self.shape[0]

    def reshape(self, *shape: Any) -> Symbolic:
        """As an ndarray's."""
        return self.moved(lambda x: x.reshape(*shape))

    @property
    def mT(self) -> Symbolic:
        """The transpose of each matrix."""
        return self.moved(np.matrix_transpose)

    def __bool__(self) -> NoReturn:
        raise Unsupported

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise Unsupported

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method == "reduce":
            return reduce(ufunc, *args, **options)
        if method != "__call__" or options or ufunc.nout != 1:
            raise Unsupported
        kinds = [
            type(x) if type(x) in (int, float) else np.result_type(x) for x in _promoting(args)
        ]
        types = ufunc.resolve_dtypes((*kinds, None))
        if np.dtype(object) in types:  # NumPy's way to compare with a Python integer
            types = ufunc.resolve_dtypes((*map(np.dtype, kinds), None))
        operands = list(map(self.like, args, types))
        if ufunc is np.matmul and types[-1].kind == "f":
            found = matmul(*operands)
        elif ufunc.signature:
            raise Unsupported
        elif ufunc in _REWRITTEN:
            found = _REWRITTEN[ufunc](*operands)
        else:
            found = self.mapped(ufunc, operands, types)
        if found.dtype != types[-1] or (ufunc in _BITWISE and found.dtype != BOOL):
            raise Unsupported
        return found

    def __array_function__(
        self, function: object, types: object, args: Sequence[object], options: Mapping[str, object]
    ) -> object:
        if function not in FUNCTIONS:
            raise Unsupported
        return FUNCTIONS[function](*args, **options)

    def like(self, x: Any, dtype: np.dtype) -> Any:
        """`x` if it is symbolic; or else a constant of this type, in the same program."""
        return x if isinstance(x, Symbolic) else self.constant(x, dtype)


def lowered(step: Step, operands: Sequence[object]) -> Symbolic:
    """The result of a step, some of whose operands are symbolic."""
    assert step.primitive is not None
    if step.primitive.formula is None:
        result = step.primitive.forward(*operands, **step.params)
    else:
        result, holds = step.primitive.formula(*operands, **step.params)
        if holds is not True:
            holds.require()
    if not isinstance(result, Symbolic):
        raise Unsupported
    return result


def _promoting(operands: Sequence[Any]) -> list[Any]:
    """For each operand, a number or a dtype that NumPy promotes in the same way."""
    return [
        x if not isinstance(x, Symbolic) else x.dtype if x.shape else x.dtype.type().item()
        for x in operands
    ]


def alike(operands: Sequence[Any]) -> tuple[list[Any], np.dtype]:
    """All the operands as symbolic arrays, and the type that NumPy would promote them to."""
    one, dtype = (
        next(x for x in operands if isinstance(x, Symbolic)),
        np.result_type(*_promoting(operands)),
    )
    return [one.like(x, dtype) for x in operands], dtype


def where(condition: Any, x: Any, y: Any) -> Any:
    """`np.where`."""
    one = next(z for z in (condition, x, y) if isinstance(z, Symbolic))
    dtype = np.result_type(*_promoting([x, y]))
    x, y = one.like(x, dtype), one.like(y, dtype)
    return one.like(condition, BOOL).select(x, y, dtype)


def concatenate(parts: Sequence[Any], axis: int = 0) -> Any:
    """`np.concatenate`."""
    arrays, dtype = alike(parts)
    return arrays[0].joined(arrays, axis % arrays[0].ndim, dtype)


def stack(parts: Sequence[Any], axis: int = 0) -> Any:
    """`np.stack`."""
    return concatenate([np.expand_dims(x, axis) for x in alike(parts)[0]], axis)


def _truth(x: Any) -> Any:
    return x if x.dtype == BOOL else x != 0


_BITWISE = {np.invert, np.bitwise_and, np.bitwise_or, np.bitwise_xor}
_REWRITTEN: dict[np.ufunc, Callable[..., Any]] = {
    np.positive: lambda x: x,
    np.negative: lambda x: x * -1,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1.0 / x,
    np.fabs: lambda x: abs(x * 1.0),
    np.greater: lambda x, y: y < x,
    np.greater_equal: lambda x, y: y <= x,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isnan: lambda x: x != x,
    **dict.fromkeys([np.logical_not, np.invert], lambda x: where(x, False, True)),
    **dict.fromkeys([np.logical_and, np.bitwise_and], lambda x, y: where(x, _truth(y), False)),
    **dict.fromkeys([np.logical_or, np.bitwise_or], lambda x, y: where(x, True, _truth(y))),
    **dict.fromkeys([np.logical_xor, np.bitwise_xor], lambda x, y: _truth(x) != _truth(y)),
}


def matmul(a: Any, b: Any) -> Any:
    """`np.matmul`."""
    if b.ndim == 1:
        return matmul(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    if b.ndim == 2 < a.ndim:  # one large product is quicker than many small ones
        return a.reshape(-1, len(b)).times(b).reshape(*a.shape[:-1], -1)
    return a.times(b)


def outer_products(a: Any, b: Any) -> list[Any]:
    """The terms of a matrix product."""
    return [a[..., k, None] * b[..., None, k, :] for k in range(a.shape[-1])]


def per_matrix(ufunc: np.ufunc, operands: Sequence[Any], shapes: Sequence[Shape]) -> list[Any]:
    """A ufunc of matrices, by NumPy's own loop. `shapes` are those of one matrix's results."""
    outer = np.broadcast_shapes(*[x.shape[:-2] for x in operands])
    flat = [np.broadcast_to(x, outer + x.shape[-2:]).reshape(-1, *x.shape[-2:]) for x in operands]
    results = operands[0].by_routine(ufunc, flat, [(len(flat[0]), *shape) for shape in shapes])
    return [x.reshape(outer + x.shape[1:]) for x in results]


def terms_of(x: Any, axes: Shape) -> Any:
    """`x` with these axes merged into one, which comes first."""
    kept = [i for i in range(x.ndim) if i not in axes]
    return np.transpose(x, (*axes, *kept)).reshape(-1, *[x.shape[i] for i in kept])


def reduce(
    ufunc: np.ufunc, x: Any, axis: Axis = 0, *, keepdims: bool = False, initial: Any = None
) -> Any:
    """`ufunc.reduce`."""
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if ufunc in (np.logical_and, np.logical_or):
        total = _truth(x).reduced(ufunc, axes)
    elif ufunc is np.multiply:  # in order, since a partial product may overflow
        total = _accumulate(ufunc, terms_of(x, axes), 0)[-1]
    elif ufunc in (np.add, np.maximum, np.minimum):
        total = x.reduced(ufunc, axes)
    else:
        raise Unsupported
    total = total if initial is None else ufunc(initial, total)
    return total.reshape(
        [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    )


def _accumulate(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    if x.dtype.kind != "f" or x.shape[axis] > x.longest_chain:
        raise Unsupported
    terms = np.moveaxis(x, axis, 0)
    totals = [terms[:1]]
    for k in range(1, len(terms)):
        totals.append(ufunc(totals[-1], terms[k : k + 1]))
    return np.moveaxis(concatenate(totals), 0, axis)


def _reduction(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda x, axis=None, **options: reduce(ufunc, x, axis, **options)


def _movement(function: Callable[..., np.ndarray]) -> Callable[..., Symbolic]:
    return lambda x, *args, **options: x.moved(lambda array: function(array, *args, **options))


FUNCTIONS |= {
    np.where: where,
    np.concatenate: concatenate,
    np.stack: stack,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    np.max: _reduction(np.maximum),
    np.min: _reduction(np.minimum),
    np.all: _reduction(np.logical_and),
    np.any: _reduction(np.logical_or),
    np.cumsum: functools.partial(_accumulate, np.add),
    np.cumprod: functools.partial(_accumulate, np.multiply),
}
for _move in (np.squeeze, np.expand_dims, np.transpose, np.moveaxis, np.swapaxes, np.broadcast_to):
    FUNCTIONS[_move] = _movement(_move)
