"""Running a compiled function's `f` itself, with the manners that it has in a trace."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays.foreign import template_of
from ..core.node import Node, latest
from ..core.tensor import Tensor
from ..transforms.running import transforming
from ..transforms.trees import flatten, unflatten


def run_uncompiled(
    f: Callable[..., object], args: tuple[object, ...], options: dict[str, object]
) -> object:
    """`f`'s result. Its writes reach none of the caller's arrays, but do reach lists and dicts."""
    loan = _Loan()
    with transforming():
        result = f(*map(loan.lend, args), **{key: loan.lend(x) for key, x in options.items()})
        leaves, structure = flatten(result)
        if any(isinstance(x, Node) and x._link is not None for x in leaves):
            result = unflatten(structure, map(latest, leaves))
    loan.settle()
    return result


def _items(container: list[object] | dict[object, object]) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


class _Loan:
    """Copies of a call's arrays, and of the containers that hold them."""

    def __init__(self) -> None:
        self.originals: dict[int, tuple[object, object]] = {}  # with each copy, by the copy's id
        self.containers: list[tuple[Any, Any, list[object]]] = []

    def lend(self, x: object) -> object:
        lent: Any
        if template_of(x) is not None:
            lent = copy.copy(x)
        elif type(x) is np.ndarray or (isinstance(x, Tensor) and not x._is_given()):
            lent = x.copy("K") if type(x) is np.ndarray else np.copy(x)
        elif isinstance(x, (tuple, list, dict)):
            pairs = x.items() if isinstance(x, dict) else enumerate(x)
            others = {key: new for key, item in pairs if (new := self.lend(item)) is not item}
            if not others:
                return x
            lent = list(x) if isinstance(x, tuple) else copy.copy(x)
            for key, new in others.items():
                lent[key] = new
            if isinstance(x, tuple):
                lent = getattr(type(x), "_make", type(x))(lent)
            else:
                self.containers.append((x, lent, _items(lent)))
        else:
            return x
        self.originals[id(lent)] = x, lent
        return lent

    def settle(self) -> None:
        """Make the changes to each copied list or dict in the caller's own."""
        for original, lent, before in self.containers:
            if [*map(id, _items(lent))] != [*map(id, before)]:
                original.clear()
                if isinstance(lent, dict):
                    original.update({key: self._own(x) for key, x in lent.items()})
                else:
                    original.extend(map(self._own, lent))

    def _own(self, x: object) -> object:
        return self.originals[id(x)][0] if id(x) in self.originals else latest(x)
