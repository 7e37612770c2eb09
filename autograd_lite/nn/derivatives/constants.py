"""Catching a penalty that is built from plain derivatives, and so would not train.

Functions such as `nn.input_jacobian(model, X)` return constants, taken at the model's current
weights. The arrays here behave as plain ones, but remember where they came from. If one becomes a
term of that model's loss, `backward()` raises instead of silently dropping its gradient.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partialmethod
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ...core.detours.nodes import new_node
from ...core.node import Node
from ...core.primitive import Primitive
from ...core.support.modes import current, unrepeatable
from ...core.support.operands import holds_nodes
from ..models import Model

Kind = TypeVar("Kind")


class Origin(NamedTuple):
    """The function that made a constant, and the model that it describes."""

    function: str
    model: Model

    def mark(self, x: Kind) -> Kind:
        """`x`, remembering this origin if it is a plain float or an array of them."""
        marked: _Constant
        if (
            isinstance(x, np.ndarray)
            and (type(x), x.dtype) == (np.ndarray, float)
            and not current().differentiating
        ):
            marked = x.view(ConstantArray)
        elif isinstance(x, np.float64):
            marked = ConstantNumber(x)
        else:
            return x
        marked.origin = self
        return cast(Kind, marked)

    def __call__(self, leaves: Sequence[Node]) -> None:
        """Refuse a backward pass that reaches both this constant and the model's parameters."""
        if not set(leaves).isdisjoint(self.model.parameters()):
            raise TypeError(
                f"This loss has a term from nn.{self.function}, which gives plain numbers, so that "
                "term's gradient would be lost. Build it from nn.input_jacobian(model, X, "
                "model.parameters()), or from ag.jacobian and ag.hessian of model(X, w). If it is "
                "meant as a constant, write float(term) or np.asarray(term)."
            )


def _plain(x: object) -> Any:
    if isinstance(x, tuple | list) and type(x) in (tuple, list):
        return type(x)(map(_plain, x))
    if isinstance(x, ConstantNumber):
        return np.float64(float(x))
    return x.view(np.ndarray) if isinstance(x, ConstantArray) else x


class _Constant:
    """Whatever NumPy computes from one of these is marked in turn."""

    origin: Origin | None = None

    def _beside_nodes(self, primitive: Primitive, operands: Sequence[object]) -> object:
        """The operand to use beside nodes: a marked leaf if it looks like a term of a loss."""
        numbers, mode = _plain(self), current()
        if self.origin is None or mode.differentiating or not mode.recording:
            return numbers
        is_input_jacobian = self.origin.function == "input_jacobian"
        is_term = is_input_jacobian if numbers.ndim else primitive.name in ("add", "subtract")
        if not (is_term and holds_nodes(operands)):
            return numbers
        unrepeatable(f"A term from nn.{self.origin.function}")
        return new_node(numbers.copy(), None, self.origin)  # type: ignore[arg-type]

    def _through(self, function: Callable[..., object], *args: object, **options: object) -> object:
        if any(isinstance(x, Node) for x in args):
            return NotImplemented  # the node's own method then asks `_beside_nodes`
        result = function(*_plain(args), **{name: _plain(x) for name, x in options.items()})
        if (out := options.get("out")) is not None:
            return out[0] if isinstance(out, tuple) and len(out) == 1 else out
        return result if self.origin is None else self.origin.mark(result)

    def __array_ufunc__(
        self, ufunc: np.ufunc, how: str, *args: object, **options: object
    ) -> object:
        return self._through(getattr(ufunc, how), *args, **options)

    def __array_function__(
        self, function: Callable[..., object], types: object, args: tuple, options: dict
    ) -> object:
        return self._through(function, *args, **options)

    def __repr__(self) -> str:
        return repr(_plain(self))

    def __reduce_ex__(self, protocol: object) -> str | tuple[object, ...]:
        return _plain(self).__reduce__()


class ConstantArray(_Constant, np.ndarray):  # type: ignore[misc]
    mean, var, std = map(partialmethod, (np.mean, np.var, np.std))  # type: ignore[var-annotated]

    def __array_finalize__(self, source: object) -> None:
        self.origin = getattr(source, "origin", None)

    def __getitem__(self, key: object) -> object:  # type: ignore[override]
        return self._through(np.ndarray.__getitem__, self, key)


class ConstantNumber(np.float64, _Constant):  # type: ignore[misc]
    __repr__, __reduce_ex__ = _Constant.__repr__, _Constant.__reduce_ex__

    def __neg__(self) -> object:  # type: ignore[override]
        return self._through(operator.neg, self)


def _operators(operation: Callable[..., object]) -> dict[str, Callable[..., object]]:
    return {
        f"__{operation.__name__}__": lambda self, other: self._through(operation, self, other),
        f"__r{operation.__name__}__": lambda self, other: self._through(operation, other, self),
    }


for _operation in (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow):
    for _name, _method in _operators(_operation).items():
        setattr(ConstantNumber, _name, _method)
