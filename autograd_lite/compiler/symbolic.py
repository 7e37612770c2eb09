"""Symbolic arrays: they hold no numbers, and running NumPy code on them writes a program.

An operation is lowered by running its own forward function on symbolic arrays. The machine and the
kernels each define a subclass with a few basic operations, from which this file builds the rest.
Anything that needs actual numbers, such as an `if`, raises `Unsupported`.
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

from ..core.detours.replay import is_built_in
from ..core.support.hints import Axis, Shape
from ..tracing.tape import GUARD, Step

FLOAT, BOOL, INTEGER = np.dtype(float), np.dtype(bool), np.dtype(np.int64)
DONE, GUARD_FAILED, FALL_BACK = range(3)  # the statuses that native code returns

# NumPy's functions on symbolic arrays. Each gets the arguments that NumPy's own was given.
FUNCTIONS: dict[object, Callable[..., Any]] = {}


class Unsupported(Exception):
    """Native code cannot match NumPy here, so NumPy will run this step."""


# The exceptions that mean that a forward function cannot run on symbolic arrays.
LOWERING_ERRORS = (Unsupported, TypeError, AttributeError, IndexError, ValueError, OverflowError)


class Symbolic(NDArrayOperatorsMixin, ABC):
    """An array without numbers. A 0-d one follows the type promotion of a Python number."""

    shape: Shape
    dtype: np.dtype
    ndim: int
    size: int
    max_unrolled_terms: int  # the longest cumulative sum or product that is unrolled
    max_unrolled_rows: int  # the largest matrix that is solved without LAPACK
    __hash__ = object.__hash__

    def __init__(self, shape: Shape, dtype: np.dtype) -> None:
        self.shape, self.dtype, self.ndim, self.size = shape, dtype, len(shape), math.prod(shape)

    @abstractmethod
    def constant(self, numbers: Any, dtype: np.dtype) -> Symbolic:
        """Plain numbers as a symbolic array in the same program."""

    @abstractmethod
    def mapped(self, ufunc: np.ufunc, operands: list[Any], types: Sequence[np.dtype]) -> Symbolic:
        """Apply an elementwise ufunc. `types` are the dtypes of its operands and its result."""

    @abstractmethod
    def select(self, x: Any, y: Any, dtype: np.dtype) -> Symbolic:
        """`x` where this array is true, and `y` elsewhere."""

    @abstractmethod
    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Symbolic:
        """Apply a NumPy function that returns a view or a reshaped array."""

    @abstractmethod
    def joined(self, parts: list[Any], axis: int, dtype: np.dtype) -> Symbolic:
        """`np.concatenate`."""

    @abstractmethod
    def require(self) -> None:
        """Make the program fall back to NumPy unless every element is true."""

    def __getitem__(self, key: Any) -> Symbolic:
        parts = key if type(key) is tuple else (key,)
        if not all(x is None or x is ... or type(x) in (int, slice) for x in parts):
            raise Unsupported
        return self.moved(lambda x: x[parts if ... in parts else (*parts, ...)])

    def __len__(self) -> int:
        return self.shape[0]

    def reshape(self, *shape: Any) -> Symbolic:
        """Like `ndarray.reshape`."""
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
        """Return `x` if it is symbolic, or else as a constant of this dtype in the same program."""
        return x if isinstance(x, Symbolic) else self.constant(x, dtype)


# Each back end registers its own version of the next three functions for its kind of array.


@functools.singledispatch
def reduce_axes(x: Any, ufunc: np.ufunc, axes: Shape) -> Any:
    """The sum, maximum, minimum, `any` or `all` over these axes. The caller restores the shape."""


@functools.singledispatch
def matrix_product(a: Any, b: Any) -> Any:
    """The product of two matrices, or of two stacks of them."""


@functools.singledispatch
def call_gufunc(x: Any, ufunc: np.ufunc, operands: list[Any], shapes: list[Shape]) -> Any:
    """Call NumPy's loop for a ufunc of stacks of matrices. `x` is the first of its operands."""


def is_library_step(step: Step) -> bool:
    """Whether a step runs only our own code. A user's primitive may do anything, at each call."""
    assert step.primitive is not None
    return step.primitive is GUARD or is_built_in(step.primitive)


def lowered(step: Step, operands: Sequence[object]) -> Symbolic:
    """Run a step on operands of which some are symbolic."""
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


def first_symbolic(operands: Sequence[Any]) -> Any:
    """The first operand that is symbolic, through which the others can be made so."""
    return next(x for x in operands if isinstance(x, Symbolic))


def alike(operands: Sequence[Any]) -> tuple[list[Any], np.dtype]:
    """All the operands as symbolic arrays, and the type that NumPy would promote them to."""
    one, dtype = first_symbolic(operands), np.result_type(*_promoting(operands))
    return [one.like(x, dtype) for x in operands], dtype


def where(condition: Any, x: Any, y: Any) -> Any:
    """`np.where`."""
    one = first_symbolic([condition, x, y])
    dtype = np.result_type(*_promoting([x, y]))
    return one.like(condition, BOOL).select(one.like(x, dtype), one.like(y, dtype), dtype)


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
        return matrix_product(a.reshape(-1, len(b)), b).reshape(*a.shape[:-1], -1)
    return matrix_product(a, b)


def outer_products(a: Any, b: Any) -> list[Any]:
    """The outer products whose sum is `a @ b`."""
    return [a[..., k, None] * b[..., None, k, :] for k in range(a.shape[-1])]


def per_matrix(ufunc: np.ufunc, operands: Sequence[Any], shapes: Sequence[Shape]) -> list[Any]:
    """Apply a ufunc to each matrix of a stack. `shapes` are the result shapes for one matrix."""
    outer = np.broadcast_shapes(*[x.shape[:-2] for x in operands])
    flat = [np.broadcast_to(x, outer + x.shape[-2:]).reshape(-1, *x.shape[-2:]) for x in operands]
    results = call_gufunc(flat[0], ufunc, flat, [(len(flat[0]), *shape) for shape in shapes])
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
        total = reduce_axes(_truth(x), ufunc, axes)
    elif ufunc is np.multiply:  # in order, since a partial product may overflow
        total = _accumulate(ufunc, terms_of(x, axes), 0)[-1]
    elif ufunc in (np.add, np.maximum, np.minimum):
        total = reduce_axes(x, ufunc, axes)
    else:
        raise Unsupported
    total = total if initial is None else ufunc(initial, total)
    return total.reshape(
        [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    )


def _accumulate(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    if x.dtype.kind != "f" or x.shape[axis] > x.max_unrolled_terms:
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
