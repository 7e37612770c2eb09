"""The attributes that differ between Value and Tensor, such as `.data` and `.grad`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..node import Node, tick
from ..support.hints import Array, Operand
from ..support.messages import lost_gradient
from ..support.modes import current, unrepeatable
from ..support.operands import as_number, conformed
from ..support.reading import data_of, latest
from ..support.registry import FUNCTIONS
from .methods import Methods
from .protocols import WRITABLE_ARRAYS, apply
from .signatures import Method, Scalar

Item = TypeVar("Item", bound=np.generic)  # see element.py

# The tick at which any Value's .data was last assigned. Newer nodes cannot have been affected.
LAST_ASSIGNMENT = [0]
SCALAR_OPERATIONS: dict[object, Callable[..., Node]] = {}  # those whose slopes value.py stores


class Float64:
    """A Value's dtype. It acts as float64, but lets a node through the cast in `np.mean`."""

    dtype = np.dtype(float)  # NumPy accepts any object with this attribute as a dtype
    kind = "f"

    def type(self, x: Node | float) -> Node | np.float64:
        return x if isinstance(x, Node) else np.float64(x)

    def __getattr__(self, name: str) -> object:
        return getattr(self.dtype, name)

    __eq__, __hash__, __repr__ = dtype.__eq__, dtype.__hash__, dtype.__str__


class ScalarMethods(Methods[Scalar]):
    """A Value's number and derivative, and how it looks to NumPy and to micrograd."""

    __slots__ = ()
    shape, ndim, size, _exposed, _link = (), 0, 1, False, None
    dtype: Any = Float64()
    _assigned: int
    _op: str  # micrograd.py supplies these three
    _prev: Iterable[Scalar]
    _backward: Callable[[], None]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: object) -> Any:
        if ufunc in SCALAR_OPERATIONS and method == "__call__" and not options:
            return SCALAR_OPERATIONS[ufunc](*inputs)
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    @property
    def data(self) -> float:
        """The number, as a plain float. Can be assigned."""
        if not current().ordinary:
            unrepeatable("Reading .data")
        return self._numbers

    @data.setter
    def data(self, number: object) -> None:
        unrepeatable("Assigning .data")
        self._numbers = as_number(number, ".data")
        self._assigned = LAST_ASSIGNMENT[0] = tick()

    @property
    def grad(self) -> float:
        """The derivative that `backward` left here. Can be assigned; None clears it."""
        unrepeatable("Reading .grad")
        return 0.0 if self._grad is None else float(self._grad)

    @grad.setter
    def grad(self, number: object) -> None:
        unrepeatable("Assigning .grad")
        self._grad = None if number is None else as_number(number, ".grad")


class ArrayMethods(Methods[Scalar], Generic[Scalar, Item]):
    """A Tensor's attributes. Graphs share their arrays, so the user is always given a copy."""

    __slots__ = ("_shown",)
    _shown: np.ndarray  # the last gradient that the user was given
    # arrays/attributes.py supplies these.
    itemsize: int
    nbytes: int
    flat: Any
    choose: Method[Self]
    compress: Method[Self]
    partition: Callable[..., None]
    put: Callable[..., None]
    argpartition: Callable[..., np.ndarray]
    searchsorted: Callable[..., np.ndarray]

    @property
    def data(self) -> np.ndarray:
        """The numbers, as an ndarray. Can be assigned or changed in place."""
        unrepeatable("Reading .data")
        node = latest(self)
        if not node._exposed:
            node._numbers, node._exposed = node._numbers.copy("K"), True
        return node._numbers

    @data.setter
    def data(self, array: object) -> None:
        unrepeatable("Assigning .data")
        node = latest(self)
        if array is not node._numbers:  # `W.data -= step` assigns the array that it just read
            node._numbers, node._exposed = conformed(array, node, ".data"), False

    @property
    def grad(self) -> np.ndarray:
        """The gradient that `backward` left here. Can be assigned, or changed; None clears it."""
        if not current().ordinary:
            unrepeatable("Reading .grad")
        node = self if self._link is None else latest(self)
        if (g := node._grad) is None:
            node._grad = node._shown = np.zeros(node.shape, node.dtype)
        elif g is not getattr(node, "_shown", None):
            node._grad = node._shown = g.copy("K")
        return node._grad

    @grad.setter
    def grad(self, array: object) -> None:
        unrepeatable("Assigning .grad")
        node = latest(self)
        if array is not node._grad:
            node._grad = None if array is None else conformed(array, node, ".grad")

    @property
    def op(self) -> str | None:  # type: ignore[override]
        """The name of the operation that computed this Tensor, or None for a leaf."""
        call = latest(self)._call
        return call and call.primitive.name

    dtype: np.dtype = property(operator.attrgetter("_numbers.dtype"))  # type: ignore[assignment]
    ndim: int = property(operator.attrgetter("_numbers.ndim"))  # type: ignore[assignment]
    size: int = property(operator.attrgetter("_numbers.size"))  # type: ignore[assignment]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self.shape[0]))

    def __getitem__(self, key: object) -> Any:
        return FUNCTIONS[operator.getitem](self, key)

    def __setitem__(self, key: object, value: Operand) -> None:
        FUNCTIONS[operator.setitem](self, key, value)

    def fill(self, value: Array | float) -> None:
        """Write one number into every element."""
        if np.size(value) != 1:
            raise ValueError(f".fill needs one number, but got shape {np.shape(value)}.")
        self[...] = value

    def sort(self, *args: object, **options: object) -> None:
        """Sort in place."""
        self[...] = apply(np.sort, (self, *args), options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Item]:
        node = latest(self)
        if node.dtype.kind != "f" and (trace := current().trace) is not None:
            trace.guard(node, node._numbers)  # traced indices, used on a plain array
            return np.array(node._numbers, dtype)
        raise lost_gradient(
            "Turning a Tensor into a plain array",
            "Pass the Tensor itself to NumPy, or join several with np.stack([...]). For `array[i] "
            f"= t`, {WRITABLE_ARRAYS}. For `array.dot(t)`, write array @ t; for a data frame, "
            "frame.to_numpy() @ t. t.data leaves the graph.",
        )

    def __repr__(self) -> str:
        if (trace := current().trace) is not None:
            trace.show(self)
        numbers = np.array2string(data_of(self), separator=", ", prefix="Tensor(")
        dtype = "" if self.dtype == float else f", dtype={self.dtype}"
        label = f", label={self.label!r}" if self.label else ""
        return f"Tensor({numbers}{dtype}{label})"
