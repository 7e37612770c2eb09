"""Derivatives taken at a model's current weights, which are constants but look like penalties.

Such an array serves wherever a plain one does. It only remembers where it came from, so that one
slip can be caught: adding a number made from it to that model's loss, and calling `backward()`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partialmethod
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np

from ..core.graph import Graph
from ..core.kinds import Insistent
from ..core.modes import current
from ..core.value import Value
from ..transforms.custom import primitive
from .models import Model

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
            and current().transform is None
        ):
            marked = x.view(ConstantArray)
        elif isinstance(x, np.float64):
            marked = ConstantNumber(x)
        else:
            return x
        marked.origin = self
        return cast(Kind, marked)

    def refuse(self, *rule_arguments: object) -> NoReturn:
        raise TypeError(
            f"This loss has a term from nn.{self.function}, which gives plain numbers, so that "
            "term's gradient would be lost. Build it from nn.input_jacobian(model, X, "
            "model.parameters()), or from ag.jacobian and ag.hessian of model(X, w). If it is "
            "meant as a constant, add float(term)."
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

    def _through(self, function: Callable[..., object], *args: object, **options: object) -> object:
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


class ConstantNumber(np.float64, _Constant, Insistent):  # type: ignore[misc]
    __repr__, __reduce_ex__ = _Constant.__repr__, _Constant.__reduce_ex__

    def __neg__(self) -> object:  # type: ignore[override]
        return self._through(operator.neg, self)

    def __add__(self, other: object) -> object:  # type: ignore[override]
        origin, mode = self.origin, current()
        if origin and isinstance(other, Value) and mode.recording and mode.transform is None:
            graph = Graph([other])
            if not {*graph.order, *graph.boundary}.isdisjoint(origin.model.parameters()):
                return primitive(np.positive, origin.refuse)(Value(float(self))) + other
        return self._through(operator.add, self, other)

    __radd__ = __add__  # type: ignore[assignment]


def _operators(operation: Callable[..., object]) -> dict[str, Callable[..., object]]:
    return {
        f"__{operation.__name__}__": lambda self, other: self._through(operation, self, other),
        f"__r{operation.__name__}__": lambda self, other: self._through(operation, other, self),
    }


for _operation in (operator.sub, operator.mul, operator.truediv, operator.pow):
    for _name, _method in _operators(_operation).items():
        setattr(ConstantNumber, _name, _method)
