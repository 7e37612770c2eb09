"""Sorting a call's arguments into inputs, which vary between calls, and the signature."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from itertools import repeat
from types import MemberDescriptorType
from typing import Any

import numpy as np

from ..arrays.foreign import Labels, dressed_as, numbers_in, template_of
from ..core.node import Node
from ..core.support.operands import as_operand
from .proxies import class_like
from .purity import trusted
from .purity.guards import read_slot
from .trees import flatten_parts, states_in, unflatten

SETTING = object()  # in place of the input, for an argument that is part of the signature
_LARGEST_EXACT = 2**53  # a float holds every integer up to this


class Unsupported(TypeError):
    """An argument is neither an input nor part of the signature. The message says what to pass."""


def classify(x: Any) -> tuple[object, Any]:
    """For one leaf of the arguments: its part of the signature, and its input or SETTING."""
    kind = type(x)
    if kind is float:
        return float, x
    if kind is np.ndarray and x.dtype.kind in "fiub" and x.ndim:
        return (x.shape, x.dtype, x.strides), x
    if (template := template_of(x)) is not None and x.ndim:
        layout, data = classify(_elements(x, template))
        mask = np.ma.isMA(template) and (
            np.ma.getmaskarray(template).tobytes(),
            repr(template.fill_value),
        )
        columns = tuple(template.columns) if hasattr(type(template), "columns") else ()
        return (layout, type(template), columns, mask), data  # for the row labels, see Labels
    if isinstance(x, Node):
        data = as_operand(x)
        return ((class_like(data), x.shape, x.dtype), data) if data is x else classify(data)
    if isinstance(x, (np.ndarray, np.generic)) and x.dtype.kind in "fiub":
        if trusted.is_trusted(kind.__module__) and kind is not np.matrix and x.itemsize <= 8:
            data = np.asarray(x)
            return classify(data) if data.ndim else ((kind, x.dtype), data.item())
    elif kind is np.ndarray and isinstance(data := as_operand(x), Node):
        return classify(data)
    if kind.__hash__ is None or (hasattr(kind, "__array__") and not isinstance(x, np.generic)):
        raise Unsupported(
            f"it is given a {kind.__name__}. Pass numbers, arrays, nodes, hashable settings, and "
            "tuples, lists and dicts of them"
        )
    return _setting_key(x), SETTING


def _elements(x: object, template: Any) -> Any:
    """A foreign array's numbers as one array, provided that this loses nothing."""
    dtypes = [block.dtype for block in getattr(getattr(template, "_mgr", None), "blocks", ())]
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
    data = numbers_in(x) if kinds.isdisjoint("OMm") else None
    if data is None or (
        len(kinds) > 1 and (kinds != {"f", "i"} or np.any(abs(data) >= _LARGEST_EXACT))
    ):
        raise Unsupported(
            f"it is given a {type(template).__name__} that no array of floats can hold exactly. "
            "Pass plain arrays, such as one for each column"
        )
    return data


def _setting_key(x: object, depth: int = 4) -> object:
    """A key that is equal only if no code could tell two settings apart. `==` may ignore parts."""
    kind = type(x)
    if kind is tuple:
        return tuple(_setting_key(item, depth) for item in x)  # type: ignore[attr-defined]
    if not depth or kind.__hash__ is None or kind.__eq__ is object.__eq__ or isinstance(x, Node):
        return _Identity(x)
    if trusted.is_trusted(kind.__module__) or trusted.is_native(kind):
        return kind, x, repr(x)  # which shows a time zone, or the sign of a zero
    attributes = dict(getattr(x, "__dict__", {}))
    for name, declared in (item for base in kind.__mro__ for item in vars(base).items()):
        if type(declared) is MemberDescriptorType:
            attributes[name] = read_slot(declared, x)
        elif isinstance(declared, functools.cached_property):  # it follows from the others
            attributes.pop(name, None)
    return kind, x, *((name, _setting_key(item, depth - 1)) for name, item in attributes.items())


class _Identity:
    """A key that compares an object by identity, and keeps it alive."""

    def __init__(self, x: object) -> None:
        self.x = x

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.x is self.x

    def __hash__(self) -> int:
        return id(self.x)


class Arguments:
    """A call's arguments. Calls with the same `signature` share a trace.

    `inputs` holds the numbers, arrays and nodes. `firsts` holds, for each input, the position of
    the first input that is the same object.
    """

    def __init__(self, args: tuple[object, ...], options: dict[str, object], recording: bool):
        self.args, self.options, self.recording = args, options, recording
        self.leaves, self.structure = flatten_parts((*args, options))
        self._classified = [classify(x) for x in self.leaves]
        self.inputs = [data for _, data in self._classified if data is not SETTING]
        self.originals = self._leaves(settings=False)  # the inputs as the caller gave them
        seen: dict[int, int] = {}
        self.firsts = [
            seen.setdefault(id(x), i) if has_identity(x) else i
            for i, x in enumerate(self.originals)
        ]
        kinds = [kind for kind, _ in self._classified]
        self.signature = (recording, self.structure, *kinds, *self.firsts)
        self.labels = Labels(self.leaves)

    def _leaves(self, settings: bool) -> list[object]:
        pairs = zip(self.leaves, self._classified, strict=True)
        return [x for x, (_, data) in pairs if (data is SETTING) == settings]

    @property
    def settings(self) -> list[object]:
        """What the arguments hold besides the inputs."""
        return self._leaves(settings=True) + states_in(self.structure)

    def rebuilt(self, inputs: Iterable[object]) -> tuple[list[object], dict[str, object]]:
        """The positional and keyword arguments, with other inputs in place."""
        dressed = list(map(dressed_as, inputs, self.originals, repeat(frozenset([self.labels]))))
        supply = (dressed[i] for i in self.firsts)
        pairs = zip(self.leaves, self._classified, strict=True)
        leaves = [x if data is SETTING else next(supply) for x, (_, data) in pairs]
        *args, options = unflatten(self.structure, leaves)
        return args, options


def has_identity(x: object) -> bool:
    """Whether code can rely on `is` for an input, as it cannot for a number."""
    return not isinstance(x, (float, int, np.generic))
