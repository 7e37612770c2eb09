"""The operators and the ndarray methods of a node. Each looks up its function in the registry."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Hashable
from typing import Any, Generic, Self

import numpy as np

from .. import door
from ..node import Node
from ..support.float_errors import quietly
from ..support.hints import Operand
from ..support.messages import warn
from ..support.modes import current
from ..support.operands import FOREIGN, Foreignness, IsComplex, NotReal, holds_nodes
from ..support.reading import ElementOf, Leaf, shape_of
from ..support.registry import FUNCTIONS, dispatch, display_name
from .protocols import Protocols, apply
from .signatures import Operator, Reduction, Same, Scalar, Unbound, as_operator

# These types cannot know about nodes, so there is no point in letting them try an operator.
_PLAIN_TYPES = (str, bytes, numbers.Number, np.generic, np.ndarray, list, tuple, type(None))


def _dispatching(key: Hashable) -> Any:
    def call(*args: object, **options: object) -> object:
        return apply(key, args, options)

    call.__name__ = getattr(key, "__name__", "")  # by which Pint finds the units of the result
    call.__doc__ = f"The same as `{display_name(key)}` on an array."
    return call


def _method(key: Hashable) -> Unbound:
    return _dispatching(key)


def _function(key: Hashable) -> Callable[[Same], Same]:
    return _dispatching(key)


def _query(key: Hashable) -> Callable[..., Any]:
    return _dispatching(key)


def general(key: Hashable, *operands: object) -> Any:
    """Apply an operator to any operands. As with Python's floats, scalars give no warnings."""
    left, right = operands[0], operands[-1]
    function = FUNCTIONS[key]
    if FOREIGN[type(left)] or FOREIGN[type(right)]:
        function = lambda *operands: FUNCTIONS[Foreignness](key, operands, {}, infix=True)  # noqa: E731
    try:
        if shape_of(left) or shape_of(right):
            return function(*operands)
        if (trace := current().trace) is not None and trace.notices_errors():
            return function(*operands)
        return quietly(function, *operands)
    except IsComplex:
        return dispatch(complex, (key, operands, {}), {})
    except NotReal:
        other = right if isinstance(left, Node) else left
        if isinstance(other, _PLAIN_TYPES) or hasattr(other, "__pandas_priority__"):
            raise
        return NotImplemented  # Python now tries the other operand's reflected method


door.operator = general


def _operators(ufunc: np.ufunc) -> tuple[Operator, Operator]:
    forward = as_operator(lambda self, other: general(ufunc, self, other))
    return forward, as_operator(lambda self, other: general(ufunc, other, self))


def _comparison(ufunc: np.ufunc) -> Callable[[Node, Operand], Any]:
    """Make a comparison operator. For two scalars it returns Python's bool, as floats do."""

    def compare(self: Node, other: Operand) -> object:
        outcome = general(ufunc, self, other)
        return bool(outcome) if type(outcome) is np.bool_ else outcome

    return compare


_equal: Callable[..., object] = _comparison(np.equal)


def _augmented(combine: Callable[..., object], sign: str) -> Operator:
    def call(self: Node, other: Operand) -> object:
        if not self._operands:
            check_update(self, sign, other)
        if type(place := self._leaf) is ElementOf:
            place.array[place.key] = combine(place.array[place.key], other)
            return place.array[place.key]
        # NotImplemented makes Python compute `self <sign> other`, and bind the name to that.
        return FUNCTIONS[operator.iadd](self, combine, other) if self.shape else NotImplemented

    return as_operator(call)


def check_update(leaf: Node, sign: str, other: object) -> None:
    """Warn or raise if `leaf += other` seems meant to update a parameter, which it cannot do."""
    root = getattr(leaf._link, "root", leaf)  # a row of a parameter is a view of it
    if root._call is not None or root._leaf is Leaf.BUFFER or root._link is not None:
        return
    paused, has_gradient = not current().recording, root._grad is not None
    if not (has_gradient or (paused and root._leaf is Leaf.GIVEN)):
        return
    message = (
        f"`p {sign}= step` makes a new node and leaves the parameter as it was. "
        f"To change the parameter, write `p.data {sign}= step`."
    )
    if sign == "-" and paused and has_gradient and root is leaf:
        raise TypeError(message)
    # Under no_grad a step such as `p /= norm(p)` is a node, but one that carries no gradient.
    unrecorded = isinstance(other, Node) and other.op is None and other._leaf is Leaf.UNRECORDED
    if not holds_nodes(other) or (unrecorded and paused and has_gradient):
        warn(message)


class Methods(Protocols, Generic[Scalar]):
    """The operators and methods that a node has in common with an ndarray."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else _equal(self, other)

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        if type(equal) is bool:
            return not equal
        return equal if equal is NotImplemented else np.logical_not(equal)

    __lt__, __le__ = _comparison(np.less), _comparison(np.less_equal)
    __gt__, __ge__ = _comparison(np.greater), _comparison(np.greater_equal)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __pow__, __rpow__ = _operators(np.power)
    __matmul__, __rmatmul__ = _operators(np.matmul)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __divmod__: Callable[..., tuple[Self, Self]]
    __rdivmod__: Callable[..., tuple[Self, Self]]
    __divmod__, __rdivmod__ = _operators(np.divmod)
    __iadd__, __isub__ = _augmented(operator.add, "+"), _augmented(operator.sub, "-")
    __imul__, __itruediv__ = _augmented(operator.mul, "*"), _augmented(operator.truediv, "/")
    __ifloordiv__, __imod__ = _augmented(operator.floordiv, "//"), _augmented(operator.mod, "%")
    __ipow__, __imatmul__ = _augmented(operator.pow, "**"), _augmented(operator.matmul, "@")
    __iand__, __ior__ = _augmented(operator.and_, "&"), _augmented(operator.or_, "|")
    __ixor__ = _augmented(operator.xor, "^")
    __neg__, __pos__, __invert__ = (
        _function(np.negative),
        _function(np.positive),
        _function(np.invert),
    )
    __abs__, __round__ = _function(np.absolute), _method(round)
    __floor__, __ceil__, __trunc__ = _function(np.floor), _function(np.ceil), _function(np.trunc)

    # NumPy applies a ufunc to an array of Values by calling the method of the same name.
    sin, cos, tan = _function(np.sin), _function(np.cos), _function(np.tan)
    sinh, cosh, tanh = _function(np.sinh), _function(np.cosh), _function(np.tanh)
    arcsin, arccos, arctan = _function(np.arcsin), _function(np.arccos), _function(np.arctan)
    arcsinh, arccosh, arctanh = _function(np.arcsinh), _function(np.arccosh), _function(np.arctanh)
    exp, exp2, expm1 = _function(np.exp), _function(np.exp2), _function(np.expm1)
    log, log2, log10, log1p = (
        _function(np.log),
        _function(np.log2),
        _function(np.log10),
        _function(np.log1p),
    )
    sqrt, cbrt, fabs = _function(np.sqrt), _function(np.cbrt), _function(np.fabs)
    hypot, arctan2, fmod = _method(np.hypot), _method(np.arctan2), _method(np.fmod)
    degrees = rad2deg = _function(np.degrees)
    radians = deg2rad = _function(np.radians)
    conj = conjugate = _function(np.real)  # a real array's is the array itself
    rint = _function(np.rint)

    def relu(self) -> Self:
        """Return `max(x, 0)` for each element, as `ag.relu` does."""
        return FUNCTIONS[Methods.relu](self)

    def sigmoid(self) -> Self:
        """Return `1 / (1 + exp(-x))` for each element, as `ag.sigmoid` does."""
        return FUNCTIONS[Methods.sigmoid](self)

    sum: Reduction[Scalar, Self] = _dispatching(np.sum)
    mean: Reduction[Scalar, Self] = _dispatching(np.mean)
    prod: Reduction[Scalar, Self] = _dispatching(np.prod)
    var: Reduction[Scalar, Self] = _dispatching(np.var)
    std: Reduction[Scalar, Self] = _dispatching(np.std)
    max: Reduction[Scalar, Self] = _dispatching(np.max)
    min: Reduction[Scalar, Self] = _dispatching(np.min)
    trace: Reduction[Scalar, Self] = _dispatching(np.trace)
    argmax, argmin, argsort = _query(np.argmax), _query(np.argmin), _query(np.argsort)
    any, all, nonzero = _query(np.any), _query(np.all), _query(np.nonzero)
    cumsum, cumprod = _method(np.cumsum), _method(np.cumprod)
    clip, round, dot = _method(np.clip), _method(np.round), _method(np.dot)
    take, repeat, diagonal = _method(np.take), _method(np.repeat), _method(np.diagonal)
    ravel, squeeze, swapaxes = _method(np.ravel), _method(np.squeeze), _method(np.swapaxes)
    reshape, transpose = _method(np.ndarray.reshape), _method(np.ndarray.transpose)
    copy, flatten = _method(np.ndarray.copy), _method(np.ndarray.flatten)
    astype = _method(np.ndarray.astype)

    @property
    def T(self) -> Self:
        """The transpose."""
        return apply(np.transpose, (self,), {})

    @property
    def mT(self) -> Self:
        """The transpose of each matrix in a stack."""
        return apply(np.matrix_transpose, (self,), {})

    @property
    def real(self) -> Self:
        """The real part, which equals the node itself."""
        return apply(np.real, (self,), {})

    @property
    def imag(self) -> Self:
        """The imaginary part, which is zero."""
        return apply(np.imag, (self,), {})
