"""What Value and Tensor share: a place in the graph, and NumPy's ways of being computed with."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .modes import current, refusal_while_tracing
from .registry import FUNCTIONS, dispatch

if TYPE_CHECKING:
    from .primitive import Call

# Operands exist before their results, so the order of creation is a topological order.
tick = itertools.count(1).__next__

READ_REMEDY = "Compute with the node itself, or use ag.stop_gradient(x) to hold it constant."


def method(key: Any) -> Callable[..., Any]:
    """A method that does what the registered function `key` does."""

    def call(*args: Any, **options: Any) -> Any:
        return dispatch(key, args, options)

    call.__doc__ = f"The same as the function `{getattr(key, '__name__', key)}`."
    return call


def _comparison(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    """An operator that gives Python's bool for two scalars, as floats do."""

    def compare(self: Any, other: Any) -> Any:
        outcome = FUNCTIONS[ufunc](self, other)
        return bool(outcome) if type(outcome) is np.bool_ else outcome

    return compare


_equal = _comparison(np.equal)


def _operators(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The methods for `node <op> other` and `other <op> node`."""
    return (
        lambda self, other: FUNCTIONS[ufunc](self, other),
        lambda self, other: FUNCTIONS[ufunc](other, self),
    )


class Node:
    """A number or an array that remembers how it was computed."""

    __slots__ = ("__weakref__", "_call", "_data", "_grad", "_label", "_serial", "op", "scope")
    __pandas_priority__ = 5000  # so that `series * node` comes to us

    op: str | None
    scope: tuple[str, ...]
    _data: Any
    _grad: Any
    _label: str
    _serial: int
    _call: Call | None  # None on a leaf, and on Value's short path
    _exposed = False  # whether the user holds `_data` and may write to it

    if TYPE_CHECKING:
        shape: tuple[int, ...]
        dtype: np.dtype[Any]
        ndim: int
        size: int
        data: Any
        grad: Any

    # Value's short path replaces these with slots.
    _a: Any = None
    _b: Any = None
    _da: Any = None
    _db: Any = None

    def _become_leaf(self, data: Any, label: str = "") -> None:
        self._data = data
        self._label = label
        self._serial = tick()
        self.scope = current().scope
        self.op = self._call = self._grad = None

    @property
    def label(self) -> str:
        """A name for pictures. Can be assigned."""
        return getattr(self, "_label", "")

    @label.setter
    def label(self, label: str) -> None:
        self._label = label

    @property
    def _operands(self) -> tuple[Any, ...]:
        """What the operation was applied to, in order: nodes and constants."""
        if self._call is not None:
            return self._call.operands
        if self.op is None:
            return ()
        return (self._a,) if self._b is None else (self._a, self._b)

    @property
    def parents(self) -> tuple[Node, ...]:
        """The nodes that this one was computed from, in the order of its operands."""
        return tuple([operand for operand in self._operands if isinstance(operand, Node)])

    def item(self) -> float:
        """The one number held, as a plain float that carries no gradient."""
        if current().trace is not None:
            raise refusal_while_tracing(".item()", READ_REMEDY)
        if self.size != 1:
            raise ValueError(f".item() needs one element, but the shape is {self.shape}. Use .data")
        return float(np.asarray(self._data).item())

    def zero_grad(self) -> None:
        """Set `.grad` to zero."""
        if current().trace is not None:
            raise refusal_while_tracing("zero_grad()", "Call it outside the compiled function.")
        self._grad = None

    def backward(self, gradient: Any = None) -> None:
        """Add this node's gradient into each leaf's `.grad`, and overwrite every other node's.

        A Tensor with several elements needs `gradient`, the weight of each element.

        >>> a = ag.Value(3.0)
        >>> (a * a).backward()
        >>> a.grad
        6.0
        """
        FUNCTIONS["backward"](self, gradient)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *operands: Any, **options: Any) -> Any:
        function = FUNCTIONS.get(ufunc)
        if how != "__call__":
            return dispatch(f"numpy.{ufunc.__name__}.{how}", operands, options)
        if function is None:
            key = ufunc if hasattr(np, ufunc.__name__) else f"scipy.special.{ufunc.__name__}"
            return dispatch(key, operands, options)
        if not options:
            return function(*operands)
        if "out" in options:
            return dispatch(ufunc, operands, options)
        raise TypeError(
            f"On nodes, np.{ufunc.__name__} takes no options, but got {', '.join(options)}. "
            "Use np.where to select, and .astype to change the precision."
        )

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return dispatch(function, args, options)

    def __bool__(self) -> bool:
        outcome = bool(self._data)
        if current().trace is not None:
            FUNCTIONS["guard"](self if self.dtype == bool else self != 0, outcome)
        return outcome

    def __float__(self) -> NoReturn:
        raise TypeError(
            "Turning a node into a plain number would lose its gradient. Use np.exp(v) for "
            "math.exp(v), np.stack([...]) for `array[i] = v`, or v.item() to leave the graph."
        )

    def __int__(self) -> int:
        self.__float__()

    def __format__(self, spec: str) -> str:
        return format(self._data, spec) if spec else str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.op is not None:
            raise TypeError(
                f"Only leaves can be copied or pickled, but this node is the result of {self.op}. "
                "Copy the leaves and compute it again, or keep its .data."
            )
        state = (type(self), self._data, self._grad, self.label)
        return _restored_leaf, state, getattr(self, "__dict__", None)

    def __isub__(self, other: Any) -> Any:
        if self.op is None and self._grad is not None and not current().recording:
            raise TypeError(
                "`p -= step` would make a new node and leave the parameter as it was. "
                "Write `p.data -= step`."
            )
        return self - other

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else _equal(self, other)

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        if type(equal) is bool:
            return not equal
        return equal if equal is NotImplemented else np.logical_not(equal)

    __lt__, __gt__ = map(_comparison, (np.less, np.greater))
    __le__, __ge__ = map(_comparison, (np.less_equal, np.greater_equal))
    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __divmod__, __rdivmod__ = _operators(np.divmod)
    __pow__, __rpow__ = _operators(np.power)
    __matmul__, __rmatmul__ = _operators(np.matmul)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __neg__, __pos__, __invert__ = method(np.negative), method(np.positive), method(np.invert)
    __abs__, __round__ = method(np.absolute), method("round")

    # NumPy applies a ufunc to an array of Values by calling the method of the same name.
    sin, cos, tan = map(method, (np.sin, np.cos, np.tan))
    sinh, cosh, tanh = map(method, (np.sinh, np.cosh, np.tanh))
    arcsin, arccos, arctan, arctan2 = map(method, (np.arcsin, np.arccos, np.arctan, np.arctan2))
    arcsinh, arccosh, arctanh = map(method, (np.arcsinh, np.arccosh, np.arctanh))
    exp, exp2, expm1 = map(method, (np.exp, np.exp2, np.expm1))
    log, log2, log10, log1p = map(method, (np.log, np.log2, np.log10, np.log1p))
    sqrt, cbrt, hypot, fabs = map(method, (np.sqrt, np.cbrt, np.hypot, np.fabs))
    degrees = rad2deg = method(np.degrees)
    radians = deg2rad = method(np.radians)
    rint, fmod = map(method, (np.rint, np.fmod))
    __floor__, __ceil__, __trunc__ = map(method, (np.floor, np.ceil, np.trunc))
    conj = conjugate = copy = method(np.positive)
    relu, sigmoid = map(method, ("relu", "sigmoid"))

    # The methods of an ndarray.
    sum, mean, prod, var, std = map(method, (np.sum, np.mean, np.prod, np.var, np.std))
    max, min, argmax, argmin = map(method, (np.max, np.min, np.argmax, np.argmin))
    any, all, argsort, nonzero = map(method, (np.any, np.all, np.argsort, np.nonzero))
    cumsum, cumprod, clip, round = map(method, (np.cumsum, np.cumprod, np.clip, np.round))
    dot, trace, diagonal = map(method, (np.dot, np.trace, np.diagonal))
    take, repeat, squeeze, swapaxes = map(method, (np.take, np.repeat, np.squeeze, np.swapaxes))
    ravel = flatten = method(np.ravel)
    reshape, transpose, astype = map(method, ("reshape", "transpose", "astype"))
    T, mT = property(method(np.transpose)), property(method(np.matrix_transpose))
    real = property(method(np.positive))


def _restored_leaf(kind: type[Node], data: Any, grad: Any, label: str) -> Node:
    """Rebuild a pickled or copied leaf. Pickles refer to this function by name."""
    leaf = object.__new__(kind)
    leaf._become_leaf(data.copy() if isinstance(data, np.ndarray) else data, label)
    if grad is not None:
        leaf.grad = grad
    return leaf


def shape_of(x: Any) -> tuple[int, ...]:
    """The shape of a node, an array or a number. Several times faster than np.shape."""
    return getattr(x, "shape", ())


def data_of(x: Any) -> Any:
    """The numbers in a node, an array or a number, uncopied. For reading only."""
    return x._data if isinstance(x, Node) else x
