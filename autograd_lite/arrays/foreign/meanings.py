"""What foreign arrays do where ndarrays do something else, written with nodes.

Each meaning is chosen by the call and the labels, never by whether its numbers happen to match:
at a point where two meanings agree, their derivatives may not.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.float_errors import quietly
from ...core.messages import warn
from ...core.modes import current
from ...core.node import Array, Node, data_of, latest
from ...core.operands import holds_nodes
from .shadows import (
    Function,
    Options,
    Shadowed,
    around,
    basis_of,
    called_by_position,
    dressed_as,
    follow,
    gathered,
    is_labelled,
    is_masked,
    is_rearranged,
    numbers_in,
    pin,
    positional,
    refuse,
    shadow,
    stands_for_plain,
    template_of,
)

# Positions are counted from here, so that a number which an operation fills in is taken for none.
_FIRST = 2.0**40 + 0.5
_NAMES = "sum mean prod var std min max median cumsum cumprod argmin argmax"
_SKIPPING = {name: getattr(np, f"nan{name}") for name in _NAMES.split()}
REDUCTIONS = {*_SKIPPING, "any", "all"}


def _numbered(template: Any) -> Any:
    return around(_FIRST + np.arange(template.size).reshape(template.shape), template)


def _placed(numbers: Array, numbered: object) -> Array:
    """The elements, moved as an operation has moved their positions."""
    marks = np.asarray(numbered, float)
    taken = (marks >= _FIRST) & (marks < _FIRST + numbers.size)
    found = gathered(numbers, np.where(taken, marks - _FIRST, 0).astype(np.intp))
    return found if np.all(taken) else np.where(taken, found, marks)


def _meet(args: Sequence[object], aligned: bool) -> None:
    """Note what a trace relies on when operands meet, `aligned` already or not."""
    labelled = [x for x in args if is_labelled(template_of(x))]
    if len(labelled) > 1 and not (aligned and len({basis_of(x) for x in labelled}) == 1):
        pin(basis_of(*args))


def _is_aligned(template: Any, result: Any) -> bool:
    return all(map(lambda a, b: a.equals(b), template.axes[::-1], result.axes[::-1]))


def elementwise(name: str, call: Function, *args: object) -> Any:
    """pandas pairs elements by their labels; a masked array masks what has no value."""
    templates = list(map(template_of, args))
    first, *others = (x for x in templates if x is not None)
    alike = (is_labelled(x) and x.ndim == first.ndim and _is_aligned(x, first) for x in others)
    if is_labelled(first) and all(alike) and not called_by_position():  # then no shadow need run
        _meet(args, True)
        found = call(*map(numbers_in, args))
        if getattr(found, "shape", None) != first.shape:
            return found
        plain = type(found) is np.ndarray
        return around(found, first) if plain else dressed_as(found, first, basis_of(*args))

    def meaning(plain: Any) -> object:
        operands = list(map(numbers_in, args))
        if is_labelled(plain):
            aligned = all(_is_aligned(x, plain) for x in templates if is_labelled(x))
            _meet(args, aligned)
            if not aligned:
                operands = [_aligned(i, x, templates) for i, x in enumerate(operands)]
        elif isinstance(plain, tuple):
            return call(*map(positional, args))
        with np.errstate(all="ignore" if isinstance(plain, np.ma.MaskedArray) else None):
            found = call(*operands)
        if isinstance(plain, np.ma.MaskedArray) and (trace := current().trace) is not None:
            hidden = [np.ma.getmaskarray(x) for x in templates if is_masked(x)]
            valid = np.isfinite(found) | np.any(np.broadcast_arrays(False, *hidden), 0)
            trace.guard(valid, data_of(valid))
        return found

    return follow(name, call, args, {}, meaning)


def _aligned(i: int, numbers: Array, templates: Sequence[Any]) -> Array:
    """Operand `i` of two, in the order of the result, with NaN for a label that either lacks."""
    marked = [
        _numbered(x) if j == i else around(np.zeros(x.shape), x) for j, x in enumerate(templates)
    ]
    return _placed(numbers, quietly(operator.add, *marked))


def product(name: str, call: Function, a: object, b: object) -> Any:
    """pandas sums a matrix product over matching labels."""
    left, right = template_of(a), template_of(b)

    def meaning(plain: object) -> object:
        x, y = positional(a), positional(b)
        if is_labelled(left) and is_labelled(right):
            aligned = left.axes[-1].equals(right.index)
            _meet((a, b), aligned)
            y = y if aligned else y[right.index.get_indexer(left.axes[-1])]
        return x @ y

    return follow(name, call, (a, b), {}, meaning)


def reduced(name: str, x: Shadowed, args: Sequence[object], options: Options, method: bool) -> Any:
    """NaNs or masked elements are skipped, and pandas' methods have their own axis and ddof."""
    template, function = template_of(x), getattr(np, name)
    own = method and is_labelled(template)
    call = (lambda x, *args, **how: getattr(x, name)(*args, **how)) if method else function
    if name == "median" and not own:
        return follow(name, call, (x, *args), options)

    def meaning(plain: Array) -> object:
        how: dict[str, Any] = dict(options)
        if args:
            source = getattr(type(template), name) if own else function
            how |= list(inspect.signature(source).bind(x, *args).arguments.items())[1:]
        skipping = how.pop("skipna", True) and name in _SKIPPING
        if how.pop("min_count", 0):
            refuse(f"{name} with min_count", template)
        how.pop("numeric_only", None)
        if own and name in ("var", "std"):
            how.setdefault("ddof", 1)
        node = numbers_in(x)
        if is_labelled(template):
            if "axis" not in how and template.ndim == 2 and own and not stands_for_plain(node):
                warn(
                    f"This {name} goes over every element, as for any Tensor, where a data frame's "
                    "goes over each column. Pass axis=None or axis=0."
                )
                return function(node)
            axis = {"index": 0, "rows": 0, "columns": 1}.get(how.get("axis", ""), how.get("axis"))
            how["axis"] = 0 if axis is None and np.ndim(plain) else axis
        elif is_masked(template):
            hidden = np.ma.getmaskarray(template)
            if not skipping:
                return function(np.where(hidden, name == "all", node), **how)
            if np.any(np.isnan(np.where(hidden, 0, node))):
                refuse(f"The {name}, with a NaN that is not masked,", template)
            node = np.where(hidden, np.nan, node)
        else:
            skipping = False
        if not (skipping and np.any(np.isnan(node))):  # in a trace, a guard
            return function(node, **how)
        found = quietly(_SKIPPING[name], node, **how)
        running = name.startswith("cum") and is_labelled(template)
        return np.where(np.isnan(node), np.nan, found) if running else found

    whole = is_labelled(template) and x.ndim == 1 and not (args or options)
    if whole and not name.startswith("cum") and not called_by_position():
        return meaning(np.zeros(()))  # one number, which needs no shadow
    return follow(f"This {name}", call, (x, *args), options, meaning)


def _nodes_in(key: object) -> list[Node]:
    if isinstance(key, (tuple, list)):
        return [node for part in key for node in _nodes_in(part)]
    return [numbers_in(key)] if isinstance(key, Node) else []


def moved(
    name: str, call: Function, x: Shadowed, args: Sequence[object], options: Options, by: str
) -> Any:
    """An operation that only picks and arranges elements, `by` label, position or column.

    It runs on their positions too, and those say where each element goes.
    """
    template, keys = template_of(x), _nodes_in([*args, *options.values()])
    basis = basis_of(x) | ({object()} if by == "position" else set())

    def meaning(plain: object) -> object:
        if any(key.dtype.kind == "f" for key in keys):
            refuse(f"{name}, given a node,", template)
        pin(frozenset(map(latest, keys)) | (basis_of(x, *args) if by == "label" else set()))
        how = {key: shadow(value) for key, value in options.items()}
        numbered = quietly(call, _numbered(template), *map(shadow, args), **how)
        if getattr(numbered, "shape", None) is None:
            refuse(name, template)
        return _placed(numbers_in(x), numbered)

    return follow(name, call, (x, *args), options, meaning, basis)


def indexed(x: Shadowed, key: object) -> Any:
    """`x[key]`: for pandas a label, a column, a slice of rows or a mask."""
    template, mask = template_of(x), numbers_in(key) if isinstance(key, Node) else None
    if is_labelled(template) and mask is not None and mask.dtype == bool and mask.ndim == 1:
        other = template_of(key)
        if other is None or other.index.equals(template.index):
            # Which rows a traced mask keeps need not be fixed until their labels matter.
            _meet((x, key), True)
            basis = basis_of(x) | {latest(mask)}
            meaning = lambda plain: numbers_in(x)[mask]  # noqa: E731
            return follow("Indexing", operator.getitem, (x, key), {}, meaning, basis)
    if type(key) is slice:
        key = slice(*(_bound(n) for n in (key.start, key.stop, key.step)))
        counted = all(n is None or isinstance(n, (int, np.integer)) for n in (key.start, key.stop))
        by = "position" if counted else "label"
    else:
        names = key if type(key) is list else [key]
        by = "column" if template.ndim == 2 and all(type(n) is str for n in names) else "label"
    if not is_labelled(template):
        by = "position"
    elif by == "column" and is_rearranged(x):  # its columns may be an argument's rows
        by = "label"
    return moved("Indexing", operator.getitem, x, (key,), {}, by)


def _bound(n: Any) -> object:
    return operator.index(n) if holds_nodes(n) else n
