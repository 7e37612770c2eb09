"""Every way to write into a Tensor. All of them end in `write`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..core.detours.nodes import alias, stop_gradient
from ..core.interface.protocols import WRITABLE_ARRAYS
from ..core.node import Node
from ..core.primitive import declare
from ..core.support.hints import Array, Operand
from ..core.support.messages import refusal
from ..core.support.modes import current, unrepeatable
from ..core.support.operands import as_operand
from ..core.support.reading import Leaf, latest, shape_of
from ..core.support.registry import FUNCTIONS, implements
from ..core.support.saved_values import held
from ..core.tensor import Tensor
from ..ops.gathering import gather, positions_in
from ..ops.indexing import ARRAY, Key, embed, has_nodes, parsed, with_arrays
from ..ops.shapes import astype, broadcast, fixed
from .foreign import is_labelled
from .memory import Memory, View, root_of

WRITING_OUTSIDE = "Writing into a captured Tensor"


def _is_made_here(root: Tensor) -> bool:
    """Whether an array was passed into, or made in, the function under a transform."""
    transform = current().transform
    return transform is not None and root._serial > transform.since


def _is_read_only(target: Tensor) -> bool:
    return type(target._link) is View and not target._link.outline.flags.writeable


def _root_to_write(target: object) -> Tensor:
    """Return the array that owns `target`'s elements, or raise if it cannot be written into."""
    if not isinstance(target, Tensor):
        raise refusal(TypeError(f"A plain array cannot hold a node. Instead, {WRITABLE_ARRAYS}."))
    root = root_of(target)
    if root._call is None and root._leaf is Leaf.GIVEN and not _is_made_here(root):
        raise TypeError(
            "A Tensor that you made, or a view of one, cannot be written into: its gradient would "
            "be unclear. Write into t.copy(), build a new one with np.where, or set its numbers "
            "with t.data[i] = x."
        )
    if _is_read_only(target):
        raise ValueError("assignment destination is read-only")
    if (trace := current().trace) is not None and root._serial < trace.began:
        unrepeatable(WRITING_OUTSIDE)
    return root


@implements(operator.setitem)
def write(target: Tensor, key: object, value: object) -> None:
    """`target[key] = value`."""
    root, view = _root_to_write(target), getattr(value, "_link", None)
    if type(view) is View and view.indexed is target and view.key is key and current().recording:
        return  # Python ends `target[key] += x` by writing the view onto itself
    part = _as_part(value, target.dtype)
    if type(key) is not int and has_nodes(key):
        key, part = ..., _merged(target, key, part)
    memory = root._link or Memory.at_first_write(root)
    memory.admit_nodes()
    memory.write(None if target is root else target._link, key, part)
    root._link = memory


def _as_part(value: object, dtype: np.dtype) -> Any:
    """Return the value to write, in the array's precision and safe from later changes."""
    part = latest(as_operand(value))
    if not isinstance(part, Node):
        return np.array(part, dtype) if shape_of(part) else dtype.type(part).item()
    if not current().recording:
        part = stop_gradient(part)
    if part.dtype != dtype:
        return astype(part, dtype)
    return alias(part, held(part)) if part.shape or part.op is None else part


def _last_writes(*arrays: np.ndarray, key: Key, shape: Key, written: Key) -> np.ndarray:
    """For each element, the position in the written value that it ends up with; or -1."""
    chosen = np.full(shape, -1)
    chosen[with_arrays(key, iter(arrays), 0)] = positions_in(np.empty(written))
    return chosen


_chosen = declare("last_writes", _last_writes, query=True)


def _merged(target: Tensor, key: object, part: Array) -> Array:
    """Return the whole array after a write at a key that varies between compiled calls."""
    parts, arrays = parsed(key, guard_counts=False)
    is_mask = parts == (ARRAY,) and arrays[0].dtype == bool and arrays[0].shape == target.shape
    if is_mask and not shape_of(part):
        return np.where(arrays[0], part, target)
    chosen = _chosen(*arrays, key=parts, shape=target.shape, written=shape_of(part))
    if shape_of(part):
        part = gather(part, np.maximum(chosen, 0)) if part.size else target  # type: ignore[assignment]
    return np.where(chosen >= 0, part, target)


def writes_in_place(target: Tensor) -> bool:
    """Whether `target += x` changes the array, as in NumPy, instead of making a new one."""
    root = root_of(target)
    return not _is_read_only(target) and (root._leaf is Leaf.BUFFER or _is_made_here(root))


@implements(operator.iadd)
def augmented(target: Tensor, combine: Callable[[Tensor, object], Array], other: object) -> object:
    """Apply `+=` or a similar operator in place, where NumPy would and users expect it to."""
    if not writes_in_place(target):
        return NotImplemented
    result = combine(target, other)
    if shape_of(result) != target.shape or not np.can_cast(result.dtype, target.dtype, "same_kind"):
        return result
    write(target, ..., result)
    return result if is_labelled(result) else target  # pandas writes, and then wraps the array


def _at(ufunc: np.ufunc, a: Tensor, indices: object, b: object = None) -> None:
    """Implement `ufunc.at`, which applies the ufunc once for each repeat of an index."""
    _root_to_write(a)
    if ufunc in (np.add, np.subtract):
        parts, arrays = parsed(indices)
        values = broadcast(as_operand(b), shape=shape_of(a[indices]))
        total = embed(values, *arrays, keys=((parts, 0),), shape=a.shape, dtype=a.dtype)
        write(a, ..., ufunc(a, total))
        return
    positions = positions_in(a)[fixed(indices)]
    others = [] if b is None else [np.ravel(broadcast(as_operand(b), shape=np.shape(positions)))]
    for i, position in enumerate(np.ravel(positions).tolist()):
        key = tuple(map(int, np.unravel_index(position, a.shape)))
        write(a, key, ufunc(a[key], *(x[i] for x in others)))


for _ufunc in [key for key in FUNCTIONS if isinstance(key, np.ufunc)]:
    if _ufunc.signature is None and _ufunc.nout == 1:
        FUNCTIONS[f"numpy.{_ufunc.__name__}.at"] = partial(_at, _ufunc)


def _scatter(
    writer: Callable[..., None], target: Tensor, key: object, values: object, *rest: object
) -> None:
    """Run a NumPy function like np.put on the positions of `values`, and write where they land."""
    _root_to_write(target)
    values = as_operand(values)
    chosen = np.full(target.shape, -1)
    writer(chosen, fixed(key), positions_in(values), *rest)
    where = np.nonzero(chosen >= 0)
    write(target, where, gather(values, chosen[where]) if shape_of(values) else values)


@implements(np.fill_diagonal)
def fill_diagonal(a: Tensor, val: object, wrap: bool = False) -> None:
    _scatter(lambda table, _, positions: np.fill_diagonal(table, positions, wrap), a, None, val)


@implements(np.put)
def put(
    a: Tensor, ind: Operand, v: object, mode: Literal["raise", "wrap", "clip"] = "raise"
) -> None:
    _scatter(np.put, a, ind, v, mode)


@implements(np.place)
def place(arr: Tensor, mask: Operand, vals: object) -> None:
    _scatter(np.place, arr, mask, vals)


@implements(np.putmask)
def putmask(a: Tensor, /, mask: Operand, values: object) -> None:
    _scatter(np.putmask, a, mask, values)


@implements(np.put_along_axis)
def put_along_axis(arr: Tensor, indices: Operand, values: object, axis: int | None) -> None:
    _scatter(np.put_along_axis, arr, indices, values, axis)


@implements(np.copyto)
def copyto(
    dst: Tensor, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True
) -> None:
    _root_to_write(dst)
    write(dst, ..., src if where is True else np.where(where, src, dst))
