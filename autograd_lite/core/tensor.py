"""The array node."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np

from .modes import current, refusal_while_tracing
from .node import READ_REMEDY, Node
from .operands import as_floats
from .registry import FUNCTIONS
from .value import Value

# glibc gives freed arrays back to the system until it has seen a larger one freed, so every sweep
# would fault its pages in again. This array is never touched, and ends that for up to 16 MB.
np.empty(2**21)


class Tensor(Node):
    """An array to differentiate with respect to, or one computed from such arrays.

    The data is copied. float32 stays float32, and other real types become float64. Data with no
    axes gives a Value.

    >>> W = ag.Tensor([[1, 2], [3, 4]], label="W")
    >>> np.sum(W**2).backward()
    >>> W.grad
    array([[2., 4.],
           [6., 8.]])
    """

    # Graphs share `_data` and `_grad` freely, so each is copied before the user first sees it.
    __slots__ = ("_exposed", "_grad_exposed", "shape")

    def __new__(cls, data: Any, label: str = "") -> Any:
        if isinstance(label, (type, np.dtype)):
            raise TypeError(
                f"A Tensor's second argument is its label, but got {label}. "
                "To choose the precision, write Tensor(np.asarray(data, dtype))."
            )
        if isinstance(data, Node) and current().trace is not None:
            leaf = FUNCTIONS["as float node"](data)  # a traced input stands for an array
            leaf.label = label
            return leaf
        array = as_floats(data, "A Tensor")
        if array.ndim == 0:
            return Value(array, label=label)
        leaf = object.__new__(cls)
        leaf._become_leaf(array, label)
        return leaf

    def __init__(self, data: Any, label: str = "") -> None:
        """`__new__` has done the work; this lets a subclass call `super().__init__`."""

    def _become_leaf(self, data: Any, label: str = "") -> None:
        Node._become_leaf(self, data, label)
        self.shape = data.shape
        self._exposed = self._grad_exposed = False

    dtype = property(attrgetter("_data.dtype"))  # type: ignore[assignment]
    ndim = property(attrgetter("_data.ndim"))  # type: ignore[assignment]
    size = property(attrgetter("_data.size"))  # type: ignore[assignment]

    @property
    def data(self) -> np.ndarray:
        """The numbers, as an ndarray. Can be assigned or changed in place."""
        if current().trace is not None:
            raise refusal_while_tracing("Reading .data", READ_REMEDY)
        if not self._exposed:
            self._data, self._exposed = self._data.copy(), True
        return self._data

    @data.setter
    def data(self, array: Any) -> None:
        if current().trace is not None:
            raise refusal_while_tracing("Assigning .data", "Update parameters outside.")
        if array is not self._data:  # `W.data -= step` assigns the array that it just read
            self._data, self._exposed = self._conformed(array, ".data"), False

    @property
    def grad(self) -> np.ndarray:
        """The gradient that `backward` left here. Can be assigned, or changed; None clears it."""
        if current().trace is not None:
            raise refusal_while_tracing("Reading .grad", "Use ag.grad inside, or read it outside.")
        if self._grad is None:
            self._grad = np.zeros(self.shape, self._data.dtype)
        elif not self._grad_exposed:
            self._grad = self._grad.copy()
        self._grad_exposed = True
        return self._grad

    @grad.setter
    def grad(self, array: Any) -> None:
        if current().trace is not None:
            raise refusal_while_tracing("Assigning .grad", "Do it outside the compiled function.")
        if array is None:
            self._grad = None
        elif array is not self._grad:
            self._grad, self._grad_exposed = self._conformed(array, ".grad"), True

    def _conformed(self, data: Any, what: str) -> np.ndarray:
        """A copy of `data` with this node's shape and dtype. One number fills the shape."""
        array = as_floats(data, what)
        if array.ndim == 0:
            return np.full(self.shape, array, self._data.dtype)
        if array.shape != self.shape:
            raise ValueError(
                f"{what} must have this Tensor's shape {self.shape}, but got {array.shape}. "
                "Reshape it, or make a new Tensor."
            )
        return array.astype(self._data.dtype, copy=False)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(self.shape[0]))

    def __getitem__(self, key: Any) -> Any:
        return FUNCTIONS["index"](self, key)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError(
            "A Tensor cannot be written into: its gradient would be wrong. Build a new one with "
            "np.where, np.stack or np.concatenate, or set a leaf's numbers with t.data[i] = x."
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self._data.dtype.kind != "f" and current().trace is not None:
            FUNCTIONS["guard"](self, self._data)  # traced indices, used on a plain array
            return np.array(self._data, dtype)
        raise TypeError(
            "Turning a Tensor into a plain array would lose its gradient. Pass the Tensor itself "
            "to NumPy, join several with np.stack([...]), write frame.to_numpy() @ t for a data "
            "frame, or use t.data to leave the graph."
        )

    def __repr__(self) -> str:
        numbers = np.array2string(self._data, separator=", ", prefix="Tensor(")
        dtype = "" if self.dtype == float else f", dtype={self.dtype}"
        label = f", label={self.label!r}" if self.label else ""
        return f"Tensor({numbers}{dtype}{label})"
