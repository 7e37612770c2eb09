"""Compiled derivatives that outlast a fit, so that the next fit of a like model needs no trace."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...compiler import CompiledIfRepeated, identity_of
from ..models import Model
from ..networks import Network


def program_for(derivative: Callable[..., Any], model: Model) -> CompiledIfRepeated:
    """`derivative` with the model as its first argument. It must not read the stored weights."""
    layers = model.layers if isinstance(model, Network) else ()
    surely = bool(layers)  # a change of rounding part of the way could send a network elsewhere
    if not all(type(x).__module__.startswith("autograd_lite.") for x in (model, *layers)):
        return CompiledIfRepeated(partial(derivative, model), surely)
    layout = model._layout
    parts: list[object] = [model.output, model.loss, model.input_shape]
    parts += [model.input_scaling, model.output_scaling]
    parts += [[type(layer), *layer._options().values()] for layer in layers]
    if not layers:
        parts += [model.function, *layout.shapes.items(), layout.free, layout.values[~layout.free]]
    functions: dict[int, object] = {}
    kept = _kept_for(derivative, _key(parts, functions))
    if not kept:  # the user's functions are shared with the copy, so that a change to one shows
        twin = copy.deepcopy(model, functions)
        kept.append(CompiledIfRepeated(partial(derivative, twin), surely))
    return kept[0]


@lru_cache(maxsize=8)
def _kept_for(*key: Hashable) -> list[CompiledIfRepeated]:
    return []


def _key(part: Any, functions: dict[int, object]) -> Hashable:
    if isinstance(part, list | tuple):
        return tuple(_key(x, functions) for x in part)
    if callable(part):
        functions[id(part)] = part
        return identity_of(part)
    return part.tobytes() if isinstance(part, np.ndarray) else part
