"""What every transform shares: the function that it takes, and the one that it returns."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any

from ..core.support.modes import current, isolated
from ..stored import stored

Function = Callable[..., Any]


def require_function(f: object, transform: str) -> None:
    """Refuse a node or a number where a transform needs the function that computes it."""
    if not callable(f):
        raise TypeError(
            f"ag.{transform} needs a function, but got {type(f).__name__}. Write "
            f"ag.{transform}(f)(x), or call .backward() on a node that is already computed."
        )


@stored
class Checked(functools.partial[Any]):
    """A function whose derivative is to be checked at its first call: see checking.py."""

    pending = True
    __wrapped__ = property(lambda self: self.args[0])

    @classmethod
    def wanted(cls, f: Function, check: bool) -> Function:
        """`f`, marked for a check if one is wanted."""
        return cls(operator.call, f) if check else f

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


@stored
class Transformed(functools.partial[Any]):
    """The function that a transform returns. It binds as a method, and pickles if `f` does."""

    def __call__(self, /, *args: object, **options: object) -> Any:
        if current().transform is not None:  # the outermost has done this
            return self.func(*self.args, *args, **options)
        return isolated(self.func, *self.args, *args, **options)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else MethodType(self, instance)

    def __set_name__(self, owner: type, name: str) -> None:
        self.attribute = name  # a bound method is pickled by its function's name

    def __reduce__(self) -> Any:
        f = self.args[0]
        while isinstance(f, (Transformed, Checked)):
            f = f.args[0]
        home, name = sys.modules.get(getattr(f, "__module__", "")), getattr(f, "__qualname__", "")
        if functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), home) is self:
            self.__module__ = f.__module__
            return name  # as a decorator's result, it has taken the name of `f`
        return super().__reduce__()

    def __repr__(self) -> str:
        return f"<{self.__name__} of {self.args[0]!r}>"

    @property
    def __name__(self) -> str:
        return vars(self).get("attribute") or self.func.__name__.lstrip("_")

    def __getattr__(self, name: str) -> str:
        if name == "__qualname__":
            return self.__name__
        raise AttributeError(f"A transformed function has no attribute {name!r}.")
