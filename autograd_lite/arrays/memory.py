"""What an array holds after writes. Nodes never change, so each write only names a new owner.

A Tensor is its own node until it, or a view of it, is written into. Its `_link` is then a Memory,
whose `table` says which written *part* owns each element, and where in that part it lies. Reading
takes elements from their owners, so a loop that fills an array is linear. A view's `_link` is a
View: the same NumPy view, taken of the table, says which elements it has.
"""

from __future__ import annotations

import contextlib
import operator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..core.aliases import alias
from ..core.modes import changed, current
from ..core.node import Array, Leaf, Node, Shape, data_of, shape_of
from ..core.operands import held
from ..core.primitive import new_node
from ..core.tensor import Tensor
from ..ops.gathering import positions_in
from ..ops.indexing import getitem
from ..ops.joining import concatenated, stacked
from ..ops.products import in_order
from ..ops.shapes import astype, with_shape

_SPAN = 1 << 40  # an entry of the table is `part * _SPAN + position`


class View:
    """The elements of `root` that `outline`, a NumPy view of `origin`, shows.

    `origin` is any array laid out as the root is. `traced` has the indices that chose the view.
    """

    __slots__ = ("origin", "outline", "root", "traced")

    def __init__(
        self, root: Tensor, origin: np.ndarray, outline: np.ndarray, traced: tuple[Node, ...] = ()
    ) -> None:
        self.root, self.origin, self.outline, self.traced = root, origin, outline, traced

    def sources(self, table: np.ndarray) -> np.ndarray:
        """The same view of the root's table."""
        for index in self.traced:
            operator.index(index)  # type: ignore[arg-type]  # now its number matters: a guard
        if self.origin is not table:
            size, outline = self.origin.itemsize, self.outline
            start = (outline.ctypes.data - self.origin.ctypes.data) // size
            strides = [stride // size * table.itemsize for stride in outline.strides]
            self.outline = as_strided(
                table.ravel("K")[start:], outline.shape, strides, writeable=outline.flags.writeable
            )
            self.origin = table
        return self.outline

    def latest(self, tensor: Tensor) -> Node | np.ndarray:
        """The node of what the view holds now."""
        memory = self.root._link
        if memory is None:
            return tensor
        return tensor._numbers if memory.is_plain() else memory.version(self)

    def is_unwritten(self) -> bool:
        """Whether the view is still its own node."""
        return self.root._link is None

    def is_plain(self) -> bool:
        """Whether the root is an array that no node has entered yet."""
        return self.root._link is not None and self.root._link.is_plain()

    def as_first_made(self, tensor: Tensor) -> Tensor:
        """The node that earlier uses of the view saw."""
        return tensor if self.is_unwritten() else _twin(tensor)


def view_of(tensor: Tensor) -> View:
    """Where a Tensor's elements lie. One that is no view shows all of its own."""
    link = tensor._link
    if type(link) is View:
        return link
    origin = tensor._numbers if link is None or link.is_plain() else link.table
    if link is None and not (origin.flags.forc and origin.flags.writeable):
        origin = np.empty_like(origin)  # NumPy would have made a dense array here
    return View(tensor, origin, origin)


def _twin(tensor: Tensor) -> Tensor:
    twin = new_node(tensor._numbers, tensor._call, tensor._leaf)
    twin._grad, twin._serial, twin.scope = tensor._grad, tensor._serial, tensor.scope
    twin.label = tensor.label
    return twin


class Memory:
    """The contents of one array, and of every view of it."""

    def __init__(self, root: Tensor, plain: bool = False) -> None:
        self.dtype, self.serial = root.dtype, root._serial
        self.versions: dict[View | None, Node] = {}  # each is kept until the next write
        # The array itself, until a node enters; blanks.py says why.
        self.plain: np.ndarray | None = root._numbers if plain else None
        if not plain:
            constant = root._call is None and root._leaf is Leaf.BUFFER
            self._begin(root._numbers, held(root) if constant else alias(root, held(root)))

    def _begin(self, like: np.ndarray, contents: Array) -> None:
        self.table = np.empty_like(like, np.int64)
        self.order = "C" if self.table.flags.c_contiguous else "F"
        self._reset(contents)
        if (transform := current().transform) is not None and self.serial > transform.since:
            transform.releases.append(self._release)

    def _reset(self, contents: Array) -> None:
        """Let one part own everything. The table is brought up to date only when it is needed."""
        self.parts: list[Any] = [contents]
        self.flattened: dict[int, Array] = {}
        self.tabulated = False

    def _release(self) -> None:
        self.parts = [x._numbers if isinstance(x, Node) else x for x in self.parts]
        self.flattened, self.versions = {}, {}

    def is_plain(self) -> bool:
        """Whether no node has entered yet."""
        return self.plain is not None

    def is_unwritten(self) -> bool:
        """Never: a root gets its Memory at its first write."""
        return False

    def as_first_made(self, tensor: Tensor) -> Tensor:
        """The node that uses before the first write saw."""
        return _twin(tensor)

    def admit_nodes(self) -> None:
        """Stop being a plain array. Whoever still holds that array would read stale numbers."""
        if (plain := self.plain) is not None:
            self._begin(plain, plain.copy("K"))
            self.plain, plain[...] = None, np.nan

    def _sources(self, view: View | None) -> np.ndarray:
        if not self.tabulated:
            self.table[...], self.tabulated = positions_in(self.table), True
        return self.table if view is None else view.sources(self.table)

    def write(self, view: View | None, key: Any, part: Array | float) -> None:
        """Make `part`, which nobody else holds, the owner of the elements at `key`."""
        self._note_use()
        if view is None and key is Ellipsis and _is_like(part, self.table.shape, self.order):
            self._reset(part)  # type: ignore[arg-type]
        else:  # NumPy checks the key and the shapes here, before it changes anything
            start = len(self.parts) * _SPAN
            self._sources(view)[key] = positions_in(part, start) if shape_of(part) else start
            self.parts.append(part)
        self.versions = {}

    def latest(self, tensor: Tensor) -> Node | np.ndarray:
        """The node of what the whole array holds now."""
        return self.version(None) if self.plain is None else self.plain

    def version(self, view: View | None) -> Node:
        """The node of what a view, or the whole, holds now."""
        self._note_use()
        if view not in self.versions:
            if current().recording:
                self._assemble(view)
            else:  # it is kept, and may next be used outside no_grad
                with changed(recording=True):
                    self._assemble(view)
        return self.versions[view]

    def _assemble(self, view: View | None) -> None:
        if view is not None:
            sources = self._sources(view)
            node = _as_node(self._laid_out(sources))
            if sources.flags.writeable and sources.size and node._call is not None:
                # A growing prefix then has two owners at each turn, and not one for each element.
                sources[...] = positions_in(sources, len(self.parts) * _SPAN)
                self.parts.append(node)
        elif len(self.parts) == 1:
            node = self.parts[0] = _as_node(self.parts[0])
        else:
            node = _as_node(self._laid_out(self._sources(None)))
            self._reset(node)
        self.versions[view] = node

    def read(self, view: View | None, key: Any) -> Node:
        """A copy of the elements at a key that gives no view. Nobody else holds the result."""
        self._note_use()
        sources = self._sources(view)[key]
        with changed(recording=True) if not current().recording else _AS_IT_IS:
            found = _as_node(self._laid_out(sources) if sources.ndim else self._element(sources))
        return alias(found, held(found)) if found.shape else found

    def _element(self, source: int) -> Array:
        number, position = divmod(int(source), _SPAN)
        part = self.parts[number]
        return self._flat(number)[position] if shape_of(part) else part

    def _flat(self, number: int) -> Array:
        # Made once, or the gradient of each small read would be spread over the whole part.
        if number not in self.flattened:
            part = self.parts[number]
            self.flattened[number] = with_shape(part, (part.size,))
        return self.flattened[number]

    def _laid_out(self, sources: np.ndarray) -> Array:
        """`_gathered`, in the layout of `sources`: it decides whether a reshape is a view."""
        if sources.flags.c_contiguous:
            return self._gathered(sources)
        axes = sorted(range(sources.ndim), key=lambda i: -abs(sources.strides[i]))
        return in_order(self._gathered(sources.transpose(axes)), np.argsort(axes).tolist())

    def _gathered(self, sources: np.ndarray) -> Array:
        """The elements that `sources` names, in its shape."""
        flat, order = sources.ravel(), None
        if not flat.size:
            return np.zeros(sources.shape, self.dtype)
        if np.count_nonzero(flat[1:] <= flat[:-1]):
            flat, order = np.unique(flat, return_inverse=True)
        first, last = int(flat[0]) // _SPAN, int(flat[-1]) // _SPAN
        if first == last and order is None and _is_like(self.parts[first], sources.shape, "C"):
            return self.parts[first]
        numbers, positions = np.divmod(flat, _SPAN)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        owners = zip(numbers[starts].tolist(), starts, [*starts[1:], len(flat)], strict=True)
        pieces = []
        for arrays, run in groupby(owners, lambda owner: bool(shape_of(self.parts[owner[0]]))):
            if arrays:
                pieces += [_picked(self._flat(n), positions[start:stop]) for n, start, stop in run]
            else:
                row = stacked(*[self.parts[number] for number, _, _ in run], axis=-1)
                pieces.append(row if row.dtype == self.dtype else astype(row, self.dtype))
        pool = pieces[0] if len(pieces) == 1 else concatenated(*pieces, axis=-1)
        return with_shape(pool if order is None else getitem(pool, order), sources.shape)

    def _note_use(self) -> None:
        if (transform := current().transform) is not None and self.serial < transform.oldest_memory:
            transform.oldest_memory = self.serial


_AS_IT_IS = contextlib.nullcontext()


def _is_like(part: object, shape: Shape, order: str) -> bool:
    return shape_of(part) == shape and data_of(part).flags[order]


def _picked(vector: Array, positions: np.ndarray) -> Array:
    """The elements at these ascending positions, by the cheapest kind of index."""
    first, last = int(positions[0]), int(positions[-1])
    if len(positions) == vector.size:
        return vector
    return getitem(vector, slice(first, last + 1) if last - first < len(positions) else positions)


def _as_node(x: Array | float) -> Any:
    return x if isinstance(x, Node) else new_node(x)
