"""The types of a node's methods and operators. Only type checkers need this file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar, overload

import numpy as np

from ..node import Node
from ..support.hints import Operand

Same = TypeVar("Same", bound=Node)
WithAxes = TypeVar("WithAxes", bound="_HasAxes")
Result = TypeVar("Result", covariant=True)
Scalar = TypeVar("Scalar", covariant=True)  # the class of a result with no axes


class _HasAxes(Protocol):
    def __len__(self) -> int: ...
    def backward(self) -> None: ...


class Method(Protocol[Same]):  # type: ignore[misc]
    """The type of a bound method that gives a node."""

    def __call__(self, *args: object, **options: object) -> Same: ...


class Unbound(Protocol):
    @overload
    def __get__(self, node: None, kind: type[Same]) -> Method[Same]: ...
    @overload
    def __get__(self, node: Same, kind: type[Same]) -> Method[Same]: ...
    def __call__(self, node: Same, *args: object, **options: object) -> Same: ...


class Reduction(Protocol[Scalar, Result]):
    @overload
    def __call__(self) -> Scalar: ...
    @overload
    def __call__(self, *args: object, **options: object) -> Result: ...


class _ScalarOperator(Protocol[Result]):
    """An operator bound to a node with no axes, whose result takes after the other operand."""

    @overload
    def __call__(self, other: WithAxes, /) -> WithAxes: ...
    @overload
    def __call__(self, other: Node | float | np.generic, /) -> Result: ...
    @overload
    def __call__(self, other: Operand, /) -> Any: ...


class Operator(Protocol):
    """The type of `+` and its like: a Value with a Tensor or an array gives no Value."""

    @overload
    def __get__(self, node: None, kind: type) -> Self: ...
    @overload
    def __get__(self, node: WithAxes, kind: type) -> Callable[[Operand], WithAxes]: ...
    @overload
    def __get__(self, node: Same, kind: type) -> _ScalarOperator[Same]: ...
    def __call__(self, node: Operand, other: Operand, /) -> Any: ...


def as_operator(function: Any) -> Operator:
    """`function` itself, with the type of an operator."""
    return function
