"""Sorting a call's arguments into inputs, which vary between calls, and the signature."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from ..arrays.foreign import Labels, dressed_as, numbers_in, template_of
from ..core.node import Node
from ..core.operands import as_operand
from ..transforms.trees import flatten_parts, states_in, unflatten
from .objects import likeness

SETTING = object()  # in place of the input, for an argument that is part of the signature


def classify(x: Any) -> tuple[object, Any]:
    """What a program may assume about one leaf of the arguments, and its input or SETTING."""
    if type(x) is float or type(x) is np.float64:
        return float, float(x)
    if type(x) is np.ndarray and x.dtype.kind in "fiub" and x.ndim:
        return (x.shape, x.dtype), x
    if (template := template_of(x)) is not None and x.ndim:
        kind, data = classify(numbers_in(x))
        mask = np.ma.getmaskarray(template).tobytes() if np.ma.isMA(template) else None
        columns = tuple(template.columns) if hasattr(type(template), "columns") else ()
        return (kind, type(template), columns, mask), data  # for the row labels, see Labels
    if isinstance(x, Node):
        return (Node, x.shape, x.dtype), x
    if isinstance(x, (float, complex)) or (
        hasattr(x, "__array__") and not isinstance(x, (str, type))
    ):
        data = as_operand(x)
        if isinstance(data, Node):
            return classify(data)
        columns = tuple(getattr(x, "columns", ()))  # a network checks their names
        return (type(x), data.shape, data.dtype, columns), data if data.ndim else data.item()
    try:
        hash(x)
    except TypeError:
        raise TypeError(
            "A compiled function takes numbers, arrays, nodes, hashable settings, and tuples, "
            f"lists and dicts of them, but got {type(x).__name__}. Pass its fields instead."
        ) from None
    return (type(x), x, likeness(x)), SETTING


class Arguments:
    """`inputs` has the numbers, arrays and nodes. Calls with one `signature` share a trace."""

    def __init__(self, args: tuple[object, ...], options: dict[str, object], recording: bool):
        self.args, self.options, self.recording = args, options, recording
        self.leaves, self.structure = flatten_parts((*args, options))
        self._sorted = [classify(x) for x in self.leaves]
        self.inputs = [data for _, data in self._sorted if data is not SETTING]
        self.signature = (recording, self.structure, *[kind for kind, _ in self._sorted])
        self.labels = Labels(self.leaves)

    def _leaves(self, settings: bool) -> list[object]:
        pairs = zip(self.leaves, self._sorted, strict=True)
        return [x for x, (_, data) in pairs if (data is SETTING) == settings]

    @property
    def settings(self) -> list[object]:
        """What the arguments hold besides the inputs."""
        return self._leaves(settings=True) + states_in(self.structure)

    @property
    def originals(self) -> list[object]:
        """The inputs as the caller gave them."""
        return self._leaves(settings=False)

    def rebuilt(self, inputs: Iterable[object]) -> tuple[list[object], dict[str, object]]:
        """The positional and keyword arguments, with other inputs in place."""
        basis = frozenset([self.labels])
        supply = map(dressed_as, inputs, self.originals, repeat(basis))
        pairs = zip(self.leaves, self._sorted, strict=True)
        leaves = [x if data is SETTING else next(supply) for x, (_, data) in pairs]
        *args, options = unflatten(self.structure, leaves)
        return args, options

    def copied(self) -> tuple[list[object], dict[str, object]]:
        """The arguments, for a run that must not change the caller's."""
        return self.rebuilt(x if isinstance(x, Node) else copy.copy(x) for x in self.originals)
