"""The operations in which foreign arrays differ from ndarrays, written with nodes.

An operation is chosen by the call and the labels, and never because its numbers happen to match.
Two operations can agree at a point and still have different derivatives there. Like `follow`, each
function takes a name for messages, the real call, and its arguments.
"""

from __future__ import annotations

import inspect
import operator
from typing import Any

import numpy as np

from ...core.node import Node
from ...core.support.float_errors import quietly
from ...core.support.hints import Array
from ...core.support.messages import warn
from ...core.support.modes import current
from ...core.support.operands import holds_nodes
from ...core.support.reading import data_of, latest
from ...ops.shapes import with_shape
from .wrappers import (
    Arguments,
    ForeignTensor,
    Function,
    Options,
    around,
    basis_of,
    call_on,
    called_by_position,
    concrete,
    dressed_as,
    follow,
    is_aligned,
    is_labelled,
    is_masked,
    is_rearranged,
    numbers_in,
    pin,
    positional,
    refuse,
    stands_for_plain,
    template_of,
)

# Positions are counted from here, so that a fill value is not mistaken for a position.
_FIRST = 2.0**40 + 0.5
_NAMES = "sum mean prod var std min max median cumsum cumprod argmin argmax"
_SKIPPING = {name: getattr(np, f"nan{name}") for name in _NAMES.split()}
REDUCTIONS = {*_SKIPPING, "any", "all"}


def _numbered(template: Any) -> Any:
    """A foreign array like `template` that holds its own positions."""
    return around(np.arange(_FIRST, _FIRST + template.size).reshape(template.shape), template)


def _placed(numbers: Array, numbered: object) -> Array:
    """Rearrange `numbers` in the way that an operation rearranged their positions, `numbered`."""
    marks, flat = np.asarray(numbered, float), np.ravel(numbers)
    taken = (marks >= _FIRST) & (marks < _FIRST + flat.size)
    positions = np.where(taken, marks - _FIRST, 0).astype(np.intp)
    steps = np.diff(positions.ravel())
    if steps.size and steps[0] > 0 and np.all(steps == steps[0]):  # a slice is far cheaper
        key = slice(positions.item(0), positions.item(-1) + 1, steps.item(0))
        found = with_shape(flat[key], marks.shape)
    else:
        found = flat[positions if marks.ndim else int(positions)]
    return found if taken.all() else np.where(taken, found, marks)


def _rely_on_labels(args: Arguments, aligned: bool) -> None:
    """Pin the labels of several operands, unless they will be aligned in every compiled call."""
    if current().trace is None:
        return
    bases = [basis_of(x) for x in args if is_labelled(x)]
    if len(bases) > 1 and not (aligned and len(set(bases)) == 1):
        pin(basis_of(*args))


def _share_labels(args: Arguments, template: Any) -> bool:
    """Whether every foreign operand has the labels of `template`, so that positions pair them."""
    return all(
        is_labelled(x) and x.ndim == template.ndim and is_aligned(x, template)
        for x in map(template_of, args)
        if x is not None and x is not template
    )


def elementwise(name: str, call: Function, args: Arguments) -> Any:
    """Apply a ufunc or an operator. pandas aligns labels, and np.ma masks invalid results."""
    templates = [x for x in map(template_of, args) if x is not None]
    first = templates[0]
    paired = is_labelled(first) and (len(templates) == 1 or _share_labels(templates, first))
    if paired and not called_by_position():  # pandas need not run
        _rely_on_labels(args, True)
        found = call(*map(numbers_in, args))
        if getattr(found, "shape", None) != first.shape:
            return found
        if type(found) is np.ndarray:
            return around(found, first)
        return dressed_as(found, first, basis_of(*args))

    def on_nodes(expected: Any) -> object:
        operands = list(map(numbers_in, args))
        if is_labelled(expected):
            aligned = all(is_aligned(x, expected) for x in templates if is_labelled(x))
            _rely_on_labels(args, aligned)
            if not aligned:  # adding zeros shows where each element goes, and where NaNs come
                a, b = map(_numbered, templates)
                operands = [_placed(operands[0], a + 0 * b), _placed(operands[1], 0 * a + b)]
            return call(*operands)
        if not isinstance(expected, np.ma.MaskedArray):
            return call(*map(positional, args))
        found = quietly(call, *operands)
        if (trace := current().trace) is not None:  # the mask must be the same in every call
            valid = np.isfinite(found)
            for template in filter(is_masked, templates):
                valid = valid | template.mask
            trace.guard(valid, data_of(valid))
        return found

    return follow(name, call, args, {}, on_nodes)


def product(name: str, call: Function, args: Arguments) -> Any:
    """Compute a matrix product, which pandas sums over matching labels."""

    def on_nodes(expected: object) -> object:
        a, b = map(positional, args)
        if all(map(is_labelled, args)):
            left, right = map(template_of, args)
            aligned = left.axes[-1].equals(right.index)
            _rely_on_labels(args, aligned)
            if not aligned:
                b = b[right.index.get_indexer(left.axes[-1])]
        return a @ b

    return follow(name, call, args, {}, on_nodes)


def positionwise(
    name: str, call: Function, args: Arguments, options: Options, formula: Function
) -> Any:
    """Apply a function like clip or round, which keeps labels and masks. `formula` takes nodes."""
    x, *others = args

    def on_nodes(expected: object) -> object:
        labelled = list(filter(is_labelled, [*others, *options.values()]))
        aligned = not labelled or (is_labelled(x) and _share_labels(labelled, template_of(x)))
        _rely_on_labels([x, *labelled], aligned)
        if not aligned:
            refuse(f"{name}, with other labels,", *labelled)
        return call_on(positional, formula, [numbers_in(x), *others], options)

    return follow(name, call, args, options, on_nodes)


def reduced(name: str, call: Function, args: Arguments, options: Options) -> Any:
    """Apply a reduction. It skips NaNs or masked elements, with pandas' default axis and ddof."""
    template, function = template_of(args[0]), getattr(np, name)
    labelled = is_labelled(template)
    by_pandas = labelled and call is not function
    running = name.startswith("cum")
    if name == "median" and not by_pandas:
        return follow(name, call, args, options)

    def on_nodes(expected: Any) -> object:
        node, how = numbers_in(args[0]), dict(options)
        if args[1:]:
            source = getattr(type(template), name) if by_pandas else function
            how |= list(inspect.signature(source).bind(*args).arguments.items())[1:]
        skipna = how.pop("skipna", True)
        skipping = skipna and name in _SKIPPING
        if how.pop("min_count", 0):
            refuse(f"{name} with min_count", template)
        how.pop("numeric_only", None)
        if by_pandas and name in ("var", "std"):
            how.setdefault("ddof", 1)
        if by_pandas and "axis" not in how and node.ndim == 2 and not stands_for_plain(node):
            warn(
                f"This {name} goes over every element, as for any Tensor, where a data frame's "
                "goes over each column. Pass axis=None or axis=0."
            )
            return function(node)
        if labelled:
            axis: Any = how.get("axis") or 0
            axis = {"index": 0, "rows": 0, "columns": 1}.get(axis, axis)
            how["axis"] = axis if np.ndim(expected) else None
            if name == "any" and skipna:  # to NumPy, NaN is true
                node = np.logical_and(node, ~np.isnan(node))
        elif is_masked(template):
            if not skipping:
                return function(np.where(template.mask, name == "all", node), **how)
            if np.any(np.isnan(node) & ~template.mask):
                refuse(f"The {name}, with a NaN that is not masked,", template)
            node = np.where(template.mask, np.nan, node)
        else:
            skipping = False
        if not (skipping and np.isnan(node).any()):  # in a trace, a guard
            return function(node, **how)
        found = quietly(_SKIPPING[name], node, **how)
        return np.where(np.isnan(node), np.nan, found) if running and labelled else found

    whole = labelled and template.ndim == len(args) == 1 and not options
    if whole and not running and not called_by_position():
        return on_nodes(0.0)  # one number has no labels, so pandas need not run
    return follow(f"This {name}", call, args, options, on_nodes)


def moved(name: str, call: Function, args: Arguments, options: Options, by: str) -> Any:
    """Apply an operation that only selects and rearranges, `by` label, position or column.

    The operation is also run on an array of positions, which shows where each element goes.
    """
    x, *keys = args

    def guarded(key: object) -> object:
        if isinstance(key, Node):
            if key.dtype.kind == "f":
                refuse(f"{name}, given a node,", x)
            pin([latest(numbers_in(key))])
        return concrete(key)

    def on_nodes(expected: object) -> object:
        if by == "label":
            pin(basis_of(*args))
        numbered = quietly(call_on, guarded, call, [_numbered(template_of(x)), *keys], options)
        if not hasattr(numbered, "shape"):
            refuse(name, x)
        return _placed(numbers_in(x), numbered)

    basis = basis_of(x) | ({object()} if by == "position" else set())
    return follow(name, call, args, options, on_nodes, basis)


def indexed(x: ForeignTensor, key: Any) -> Any:
    """`x[key]`: for pandas a label, a column, a slice of rows or a mask."""
    if type(key) is slice:
        bounds = list(map(_as_bound, (key.start, key.stop, key.step)))
        key = slice(*bounds)
        counted = all(n is None or isinstance(n, (int, np.integer)) for n in bounds)
        by = "position" if counted else "label"
    else:
        named = all(type(n) is str for n in (key if type(key) is list else [key]))
        # The columns of a rearranged frame may be an argument's rows.
        by = "column" if named and x.ndim == 2 and not is_rearranged(x) else "label"
    if not is_labelled(x):
        by = "position"
    elif _is_traced_mask(key, template_of(x).index):
        # Which rows it keeps need not be fixed until their labels matter.
        _rely_on_labels((x, key), True)
        mask = numbers_in(key)
        basis = basis_of(x) | {latest(mask)}
        return follow(
            "Indexing", operator.getitem, (x, key), {}, lambda _: numbers_in(x)[mask], basis
        )
    return moved("Indexing", operator.getitem, (x, key), {}, by)


def _as_bound(n: Any) -> object:
    return operator.index(n) if holds_nodes(n) else n


def _is_traced_mask(key: object, rows: Any) -> bool:
    if not isinstance(key, Node) or key.dtype != bool or key.ndim != 1:
        return False
    return not is_labelled(key) or rows.equals(template_of(key).index)
