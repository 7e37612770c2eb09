"""Sorting a call's arguments into inputs, which vary between calls, and the signature."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.node import Node
from ..core.operands import as_operand
from ..transforms.trees import flatten, unflatten

_FIXED = "fixed"


class Arguments:
    """`inputs` has the numbers, arrays and nodes. Calls with one `signature` share a trace."""

    __slots__ = ("has_nodes", "inputs", "kinds", "signature", "structure")

    def __init__(self, args: tuple[Any, ...], options: dict[str, Any], recording: bool) -> None:
        self.inputs: list[Any] = []
        self.has_nodes = False
        kinds: list[Any] = []
        leaves, self.structure = flatten((*args, options))
        for x in leaves:
            if type(x) is float:
                kinds.append(float)
                self.inputs.append(x)
            elif type(x) is np.ndarray and x.dtype.kind in "fiub" and x.ndim:
                kinds.append((x.shape, x.dtype))
                self.inputs.append(x)
            else:
                kinds.append(self._other(x))
        self.kinds = kinds
        self.signature = (recording, self.structure, *kinds)

    def _other(self, x: Any) -> Any:
        if isinstance(x, Node):
            self.has_nodes = True
            self.inputs.append(x)
            return Node, x.shape, x.dtype
        if isinstance(x, (float, complex)) or (
            hasattr(x, "__array__") and not isinstance(x, (str, type))
        ):
            x = as_operand(x)
            if isinstance(x, Node):
                return self._other(x)
            self.inputs.append(x if x.ndim else x.item())
            return (x.shape, x.dtype) if x.ndim else type(x.item())
        try:
            hash(x)
        except TypeError:
            raise TypeError(
                "A compiled function takes numbers, arrays, nodes, hashable settings, and tuples, "
                f"lists and dicts of them, but got {type(x).__name__}. Pass its fields instead."
            ) from None
        return _FIXED, type(x), x

    def rebuilt(self, inputs: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments, with other inputs in place."""
        supply = iter(inputs)
        leaves = [
            kind[2] if type(kind) is tuple and kind[0] is _FIXED else next(supply)
            for kind in self.kinds
        ]
        *args, options = unflatten(self.structure, leaves)
        return args, options
