"""Compiled derivatives, cached by the model's structure so that similar models share them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...compiler import CompiledIfRepeated, identity_of
from ..models import Model
from ..networks import Network

_PLAIN = {str, int, bool, type, type(None)}  # the usual parts of a key, which need no conversion


def program_for(
    derivative: Callable[..., Any], model: Model, at_once: bool = False
) -> CompiledIfRepeated:
    """`derivative` with the model as its first argument. It must not read the stored weights.

    It is compiled once it has been called often, or with `at_once` at its first call.
    """
    layers = model.layers if isinstance(model, Network) else ()
    if not all(type(x).__module__.startswith("autograd_lite.") for x in (model, *layers)):
        return CompiledIfRepeated(partial(derivative, model), at_once)
    parts: list[object] = [type(model), model.output, model.loss, model.input_shape]
    parts += [model.input_scaling, model.output_scaling]
    for layer in layers:
        parts += [type(layer), *layer._options().values()]
    if not layers:
        layout = model._layout
        parts += [model.function, *layout.shapes.items(), layout.free, layout.values[~layout.free]]
    functions: dict[int, object] = {}
    kept = _kept_for(derivative, _key(parts, functions))
    if not kept:  # the copy shares the user's functions, so that the guards notice changes in them
        twin = copy.deepcopy(model, functions)
        kept.append(CompiledIfRepeated(partial(derivative, twin), at_once))
    return kept[0]


@lru_cache(maxsize=8)
def _kept_for(*key: Hashable) -> list[CompiledIfRepeated]:
    return []


def _key(part: Any, functions: dict[int, object]) -> Hashable:
    if isinstance(part, list | tuple):
        return tuple([x if type(x) in _PLAIN else _key(x, functions) for x in part])
    if callable(part):
        functions[id(part)] = part
        return identity_of(part)
    return part.tobytes() if isinstance(part, np.ndarray) else part
