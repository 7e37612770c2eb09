"""All forms of `x[key]`; and `embed`, its transpose, which adds values into an array of zeros.

A key is a tuple in which each index array is replaced by ARRAY; the arrays themselves are
operands. `leading` is the number of axes to skip before the key applies.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterator
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from ..core.node import Node
from ..core.support.hints import Array, Patch, Shape
from ..core.support.reading import data_of
from .declaring import movement, ndim_of
from .shapes import reshaped

Key = tuple[Any, ...]
ARRAY = enum.Enum("Placeholder", "ARRAY").ARRAY  # type: ignore[attr-defined]
_ALL = slice(None)


def with_arrays(key: Key, arrays: Iterator[Array], leading: int) -> Key:
    """The key with its arrays in place, for an array whose leading axes were moved to the end.

    At the end those axes keep their place. In front they would not: `x[:, 0, :, i]` puts the axes
    of `i` first.
    """
    return (*[next(arrays) if part is ARRAY else part for part in key], *[_ALL] * leading)


def place_of_indices(key: Key, ndim: int) -> int:
    """Where the result has the index arrays' axes: in place if they are adjacent, or else first."""
    at = [i for i, part in enumerate(key) if part is ARRAY or type(part) is int]
    if at[-1] - at[0] >= len(at):
        return 0
    hidden = ndim - sum(part is not None and part is not Ellipsis for part in key)
    return sum(hidden if part is Ellipsis else 1 for part in key[: at[0]])


def _rolled(x: Array, axes: int) -> Array:
    """`x` with its first `axes` axes moved to the end; a negative count moves them back."""
    if not axes:
        return x
    order = list(range(ndim_of(x)))
    return x.transpose(order[axes:] + order[:axes])


def _index(x: Array, *arrays: Array, key: Key, leading: int) -> Array:
    if not arrays:
        return x[(_ALL,) * leading + key]
    if not leading and len(arrays) == len(key):
        return x[arrays]
    return _rolled(_rolled(x, leading)[with_arrays(key, iter(arrays), leading)], -leading)


def _index_rule(
    g: Array, out: Array, x: Array, *arrays: Array, key: Key, leading: int
) -> list[Patch | None]:
    return [Patch(g, key, arrays, leading, _assemble), *[None] * len(arrays)]


index = movement("index", _index, joint=_index_rule, selects="by index", algebra="moves")


def _add_at(out: Array, key: Any, values: Array) -> None:
    """np.add.at. Rows, as of an embedding, are added by element, which is ten times as quick."""
    if len(key) == 1 and out.ndim == 2 and type(values) is type(key[0]) is np.ndarray:
        rows, width = key[0], out.shape[1]
        if rows.dtype == np.intp and values.shape == (*rows.shape, width):
            key = (rows[..., None] * width + np.arange(width)).ravel()
            out, values = out.reshape(-1), values.ravel()
    np.add.at(out, key, values)


def _embed(
    *operands: Array, keys: tuple[tuple[Key, int], ...], shape: Shape, dtype: DTypeLike
) -> Array:
    """Zeros, with each of the first operands added in at its key. The rest are index arrays."""
    out = np.zeros(shape, dtype)
    arrays = iter(operands[len(keys) :])
    for values, (key, leading) in zip(operands, keys, strict=False):
        if ARRAY in key:  # `+=` would count a repeated index once
            _add_at(
                _rolled(out, leading), with_arrays(key, arrays, leading), _rolled(values, leading)
            )
        else:
            out[(_ALL,) * leading + key] += values
    return out


def _embed_rule(
    g: Array,
    out: Array,
    *operands: Array,
    keys: tuple[tuple[Key, int], ...],
    shape: Shape,
    dtype: DTypeLike,
) -> list[Array | None]:
    extra = ndim_of(g) - len(shape)
    arrays = iter(operands[len(keys) :])
    found = [
        index(g, *(next(arrays) for part in key if part is ARRAY), key=key, leading=extra + leading)
        for key, leading in keys
    ]
    return found + [None] * (len(operands) - len(keys))


embed = movement("embed", _embed, joint=_embed_rule, algebra="sums")


def _assemble(patches: list[Patch], batch: tuple[int, ...], node: Node) -> Array:
    values, keys = [], []
    arrays: list[Array] = []
    for patch in patches:
        values.append(patch.values)
        arrays += patch.arrays
        keys.append((patch.key, len(batch) + patch.leading))
    return embed(*values, *arrays, keys=tuple(keys), shape=batch + node.shape, dtype=node.dtype)


def _index_array(part: Any, guard_counts: bool) -> Array:
    if isinstance(part, (list, tuple)) and any(isinstance(item, Node) for item in part):
        part = np.stack(part)
    array: Any = part if isinstance(part, Node) else np.asarray(part)
    if array.size == 0 and isinstance(part, (list, tuple)):
        return array.astype(np.intp)
    if array.dtype.kind not in "iub":
        raise IndexError(
            f"An index must be an integer, a slice, or an array of integers or booleans, but got "
            f"{type(part).__name__} of {array.dtype}. Convert it with .astype(int)."
        )
    if guard_counts and isinstance(array, Node) and array.dtype == bool:
        operator.index(np.sum(array))  # type: ignore[call-overload]  # a guard on the count
    return array


def _bound(number: SupportsIndex | None) -> int | None:
    return None if number is None else operator.index(number)


def has_nodes(key: object) -> bool:
    """Whether a key has a traced index, other than the bound of a slice."""
    return any(map(has_nodes, key)) if isinstance(key, (tuple, list)) else isinstance(key, Node)


def parsed(key: object, guard_counts: bool = True) -> tuple[Key, list[Array]]:
    """Split the user's index into a key and its index arrays."""
    parts: list[object] = []
    arrays = []
    for part in key if isinstance(key, tuple) else (key,):
        if type(part) is slice:
            parts.append(slice(_bound(part.start), _bound(part.stop), _bound(part.step)))
        elif type(part) is int or isinstance(part, np.integer):
            parts.append(int(part))
        elif part is None or part is Ellipsis:
            parts.append(part)
        else:
            parts.append(ARRAY)
            arrays.append(_index_array(part, guard_counts))
    return tuple(parts), arrays


def getitem(x: Array | Node, key: object) -> Any:
    """The elements `x[key]`. arrays/views.py decides whether the user gets them as a view."""
    if type(key) is int:
        return index(x, key=(key,), leading=0)
    parts, arrays = parsed(key)
    if all(part is None or part is Ellipsis or part == _ALL for part in parts):
        return reshaped(x, shape=data_of(x)[parts].shape)  # nothing is left out
    return index(x, *arrays, key=parts, leading=0)
