"""What a scalar proxy becomes when its transform ends, and later when its graph is freed."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..core.node import Node
from ..core.support.callers import asked_by_user, set_class
from ..core.support.modes import current
from ..core.support.reading import PROXY, Leaf, latest
from ..core.value import Value
from .proxies import Proxy
from .trees import tree_map


class Spent(Value):
    """An ordinary node for the backward pass. If the user kept it, it converts to a float."""

    __slots__ = ()

    def __float__(self) -> float:
        transform = current().transform
        varies = transform is not None and self._serial > transform.since
        return super().__float__() if varies else self._numbers

    def __eq__(self, other: object) -> Any:
        """A proxy gets to compare, so that it can notice a match with a stored argument."""
        return NotImplemented if isinstance(other, Proxy) else super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if isinstance(other, Proxy) else super().__ne__(other)

    __hash__ = Value.__hash__

    def __repr__(self) -> str:
        return repr(self._numbers)

    def __reduce__(self) -> tuple[object, ...]:
        return float, (float(self),)


class SpentKey(Spent):
    """A former proxy that may be left in a cache, where it must never match a later key."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        return self is other if asked_by_user() else super().__eq__(other)


class _ToNumber:
    """The `_link` by which the engine reads a Number as its plain number."""

    def latest(self, node: Node) -> float:
        return node._numbers.item()

    def is_plain(self) -> bool:
        return True


class Number(Value):
    """A former proxy with no graph, as in a history of losses. It acts as its plain number."""

    __slots__ = ()
    _link: Any = _ToNumber()
    _role, data = PROXY, property(latest)
    __class__ = property(lambda x: type(latest(x) if asked_by_user() else x))

    def __new__(cls, number: float) -> Any:  # as `statistics` converts to the type of its data
        return float(number)

    def __getattr__(self, name: str) -> object:
        return getattr(latest(self), name)

    def item(self, *index: object) -> float:
        return latest(self)

    def __reduce__(self) -> tuple[object, ...]:
        return type(latest(self)), (latest(self),)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: object, **options: Any) -> Any:
        return _on_numbers(getattr(ufunc, method))(*args, **options)

    def __array_function__(self, function: Any, _: object, args: tuple, options: dict) -> object:
        return _on_numbers(function)(*args, **options)


def _on_numbers(function: Callable[..., object]) -> Callable[..., object]:
    def call(*args: object, **options: object) -> object:
        args, options = tree_map(lambda x: latest(x) if type(x) is Number else x, (args, options))
        return function(*args, **options)

    return call


_BINARY = (operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv)
for _function in (*_BINARY, operator.mod, pow, divmod):
    setattr(Number, f"__{_function.__name__}__", _on_numbers(_function))
    setattr(Number, f"__r{_function.__name__}__", _on_numbers(lambda x, y, f=_function: f(y, x)))
_TESTS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_CONVERSIONS = (float, int, bool, hash, repr, format, round, math.floor, math.ceil, math.trunc)
for _other in (*_TESTS, *_CONVERSIONS, operator.neg, operator.pos, operator.index, abs, np.array):
    setattr(Number, f"__{_other.__name__}__", _on_numbers(_other))  # type: ignore[attr-defined]


def make_numbers(scalars: Iterable[Node]) -> None:
    """Cut these nodes from their graphs, and make each act as its plain number from now on."""
    for node in scalars:
        if type(node) is not SpentKey:
            node._become_leaf(np.array(node._numbers), Leaf.CONSTANT)  # off Value's short path
            set_class(node, Number)
