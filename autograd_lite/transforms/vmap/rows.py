"""The arguments of a mapped call, row by row; and the results of the rows, joined."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...arrays.foreign import numbers_in
from ...core.node import Node
from ...core.support.hints import Array
from ...core.support.operands import Pair, as_operand, holds_nodes
from ...core.support.reading import data_of, latest, shape_of
from ...tracing.trees import flatten, states_in, unflatten

Axes: TypeAlias = "int | Sequence[Axes] | Mapping[str, Axes] | None"
_BRANCHES = (tuple, list, dict)


@dataclass(eq=False)
class Mapped:
    """Takes the place of a mapped array among the arguments. `array` has the rows first."""

    array: Array
    description: str


class Rows:
    """The arguments of `count` calls. Arrays are copies, since the function may write into them."""

    def __init__(self, args: tuple[object, ...], options: dict[str, object], axes: Axes) -> None:
        self.mapped: list[Mapped] = []
        self.shared: list[Array] = []
        self._originals: list[Array] = []
        self._copies: dict[int, Array] = {}
        if isinstance(axes, (tuple, list)) and len(axes) != len(args):
            raise ValueError(
                f"in_axes has {len(axes)} entries, but the call has {len(args)} positional "
                "arguments. Give one axis or None for each; keyword arguments are always shared."
            )
        each = axes if isinstance(axes, (tuple, list)) else [axes] * len(args)
        taken = [self._with_placeholders(x, each[i], f"argument {i}") for i, x in enumerate(args)]
        self.tree = (
            taken,
            {name: self._with_placeholders(x, None, name) for name, x in options.items()},
        )
        self.arrays = [x.array for x in self.mapped]
        lengths = set(map(len, self.arrays))
        described = "; ".join(x.description for x in self.mapped)
        if not lengths:
            raise ValueError("vmap has nothing to map. Pass an array by position, with an axis.")
        if len(lengths) > 1:
            raise ValueError(
                f"vmap needs mapped axes of one length, but got: {described}. Choose other axes "
                "with in_axes, where None shares an argument."
            )
        (self.count,) = lengths
        if not self.count:
            raise ValueError(
                f"vmap needs at least one row to learn the result's shape: {described}."
            )

    def _with_placeholders(self, x: object, axes: Axes, name: str) -> object:
        if isinstance(axes, _BRANCHES):
            return with_items(
                x, [self._with_placeholders(*part) for part in _paired(x, axes, name, "in_axes")]
            )
        if isinstance(x, _BRANCHES) and (axes is None or not is_array(x)):
            return with_items(
                x, [self._with_placeholders(y, axes, f"{name}[{k!r}]") for k, y in _items(x)]
            )
        if axes is not None and x is not None:
            self.mapped.append(_mapped(x, axes, name))
            return self.mapped[-1]
        if not (shape_of(x) and (isinstance(x, Node) or is_real_array(x))):
            return copy.copy(x) if isinstance(x, (np.ndarray, Pair)) else x
        if id(x) not in self._copies:  # so that `a is b` stays true
            self._originals.append(array := as_operand(x))
            self.shared.append(self._copies.setdefault(id(x), np.copy(array)))
        return self._copies[id(x)]

    def row(self, i: int) -> list[Array]:
        """One row of each mapped array."""
        return [copy.copy(y) if shape_of(y := x[i]) else y for x in self.arrays]

    def call(self, f: Callable[..., object], *arrays: object) -> object:
        """Call `f` with these for the mapped arrays, and for the shared ones if more follow."""
        new = dict(zip(map(id, (*self.mapped, *self.shared)), arrays, strict=False))

        def replaced(x: object) -> object:
            if isinstance(x, _BRANCHES):
                return with_items(x, [replaced(y) for _, y in _items(x)])
            return new.get(id(x), x)

        args, options = self.tree
        return f(*map(replaced, args), **{name: replaced(x) for name, x in options.items()})

    def settings(self) -> list[object]:
        """The arguments that are the same objects in every row."""
        arrays = set(map(id, (*self.mapped, *self.shared)))
        found, waiting = [], [*self.tree[0], *self.tree[1].values()]
        while waiting:
            x = waiting.pop()
            if isinstance(x, _BRANCHES) and any(isinstance(y, Mapped) for y in flatten(x)[0]):
                waiting += [y for _, y in _items(x)]
                found += states_in(flatten(x)[1])
            elif id(x) not in arrays:
                found.append(x)
        return found

    def shared_were_written(self) -> bool:
        """Whether one row has left something for the next in a shared array."""
        return any(
            latest(x) is not x or data_of(x).tobytes() != data_of(old).tobytes()
            for x, old in zip(self.shared, self._originals, strict=True)
        )


def is_real_array(x: object) -> bool:
    """Whether `x` is an ndarray that a node could stand for."""
    return type(x) is np.ndarray and x.dtype.kind in "fiub"


def _items(branch: object) -> Iterator[tuple[object, object]]:
    return iter(branch.items()) if isinstance(branch, dict) else enumerate(branch)  # type: ignore[arg-type]


def with_items(branch: object, items: list[object]) -> object:
    """A tuple, list or dict with other items; itself if they are the same, so changes reach it."""
    if all(map(operator.is_, items, (x for _, x in _items(branch)))):
        return branch
    structure = flatten(branch)[1]
    assert structure is not None
    kind, keys, _ = structure
    return unflatten((kind, keys, (None,) * len(items)), items)


def _paired(x: object, axes: object, name: str, what: str) -> list[tuple[object, Axes, str]]:
    """The parts of `x`, each with the part of `axes` that is for it, and its name."""
    wanted = dict(_items(axes))
    fits = isinstance(x, _BRANCHES) and isinstance(x, dict) == isinstance(axes, dict)
    if not fits or dict(_items(x)).keys() != wanted.keys():
        keys = f" with the keys {list(x)}" if isinstance(x, dict) else ""
        length = f" of {len(x)}" if isinstance(x, (tuple, list)) else ""
        raise ValueError(
            f"{what} has {axes!r} for {name}, which is a {type(x).__name__}{keys}{length}. Give "
            "it the same structure, or one axis for the whole."
        )
    return [(y, wanted[key], f"{name}[{key!r}]") for key, y in _items(x)]  # type: ignore[misc]


def is_array(x: object) -> bool:
    """Whether a list or tuple counts as an array: it holds only numbers, in rows of one length."""
    if isinstance(x, dict) or hasattr(x, "_fields") or not x:
        return False
    shape = _nested_shape(x)
    return shape is not None and (type(x) is list or len(shape) == 1)


def _nested_shape(x: object) -> tuple[int, ...] | None:
    if not isinstance(x, (list, tuple)):
        return None if shape_of(x) or x is None or isinstance(x, dict) else ()
    inner = set(map(_nested_shape, x))
    return (len(x), *found) if len(inner) == 1 and (found := inner.pop()) is not None else None


def _mapped(x: object, axis: object, name: str) -> Mapped:
    if isinstance(x, Pair):
        array = numbers_in(x)
    elif np.ma.isMaskedArray(x):
        array = x
    else:
        array = as_operand(x) if isinstance(x, Node) or holds_nodes(x) else np.asarray(x)
    shape = shape_of(array)
    position = _position(axis, len(shape), f"{name}, of shape {shape}", "in_axes")
    description = f"{name} has shape {shape}, so {shape[position]} along axis {axis}"
    return Mapped(np.moveaxis(array, position, 0) if position else array, description)


def _position(axis: object, ndim: int, name: str, what: str) -> int:
    if isinstance(axis, bool) or not isinstance(axis, (int, np.integer)):
        raise TypeError(f"{what} must hold integers and None, but has {axis!r} for {name}.")
    if not -ndim <= axis < ndim:
        raise ValueError(
            f"There is no axis {axis} in {name}. Choose another with {what}, or give None for "
            "what is the same in every row."
        )
    return int(axis) % ndim


def stacked(
    results: list[object], transform: str = "vmap", unit: str = "row", name: str = "the result"
) -> object:
    """The results of all the rows or steps, stacked along a new first axis in each leaf."""
    first = results[0]
    for i, x in enumerate(results):
        if _form(x) != _form(first):
            raise ValueError(
                f"{transform} stacks the {unit}s' results, but {name} has {_form(first)} in {unit} "
                f"0 and {_form(x)} in {unit} {i}. Make them alike, as by padding, or write a loop."
            )
    if isinstance(first, _BRANCHES):
        rows = [dict(_items(x)) for x in results]
        parts = [
            stacked([row[key] for row in rows], transform, unit, f"{name}[{key!r}]")
            for key in rows[0]
        ]
        return with_items(first, parts)
    if first is None:
        return None
    return np.stack([as_operand(x) if _needs_reading(x) else x for x in results])  # type: ignore[misc]


def _form(x: object) -> str:
    if isinstance(x, dict):
        return f"the keys {sorted(x, key=repr)}"
    if isinstance(x, (tuple, list)):
        return f"{len(x)} items"
    return "None" if x is None else f"the shape {shape_of(x)}"


def _needs_reading(x: object) -> bool:
    return isinstance(x, Node) or (isinstance(x, np.ndarray) and holds_nodes(x))


def placed(result: object, axes: Axes, name: str = "the result") -> object:
    """A stacked result with its rows along `axes`. For None they must be equal, and give one."""
    if isinstance(axes, _BRANCHES):
        return with_items(result, [placed(*x) for x in _paired(result, axes, name, "out_axes")])
    leaves, structure = flatten(result)
    return unflatten(structure, [x if x is None else _along(x, axes, name) for x in leaves])


def _along(rows: Array, axis: object, name: str) -> Array:
    if axis is not None:
        position = _position(axis, rows.ndim, f"{name}, of shape {rows.shape}", "out_axes")
        return np.moveaxis(rows, 0, position) if position else rows
    if not np.all((rows == rows[0]) | ((rows != rows) & (rows[0] != rows[0]))):
        raise ValueError(f"out_axes has None for {name}, but it differs by row. Give it an axis.")
    return rows[0]
