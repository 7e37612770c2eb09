"""Integer and boolean scalars, which are nodes only while `compile` traces."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .modes import current
from .node import Node, data_of
from .registry import FUNCTIONS
from .value import Value


def _like_python(ufunc: np.ufunc) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Operators under which True + True is 2, as for the plain results of comparing Values."""

    def call(*operands: Any) -> Any:
        if all(type(data_of(x)) is bool for x in operands):
            operands = (FUNCTIONS[np.add](operands[0], 0), *operands[1:])
        return FUNCTIONS[ufunc](*operands)

    return call, lambda self, other: call(other, self)


class Discrete(Value):
    """A traced integer or boolean. Where Python needs the number itself, a guard checks it."""

    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return np.dtype(type(self._data))

    def __index__(self) -> int:
        if current().trace is not None:
            FUNCTIONS["guard"](self, self._data)
        return int(self._data)

    __int__ = __index__
    __add__, __radd__ = _like_python(np.add)
    __sub__, __rsub__ = _like_python(np.subtract)
    __mul__, __rmul__ = _like_python(np.multiply)
    __neg__ = _like_python(np.negative)[0]
    __pow__, relu = Node.__pow__, Node.relu
    __array_ufunc__ = Node.__array_ufunc__
