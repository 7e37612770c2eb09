"""The contents of an array after writes. Nodes never change, so a write is recorded in a table.

A Tensor is an ordinary node until it, or a view of it, is written into. Its `_link` then becomes a
Memory. That keeps each written value as a *part*, and a `table` that says, for each element, which
part owns it and where in that part it is. A read takes elements straight from their owners, so a
loop that fills an array takes linear time.

A view's `_link` is a View. Taking the same NumPy view of the table shows which elements it has.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..core.detours.nodes import alias, new_node
from ..core.node import Node
from ..core.support.hints import Array, Shape
from ..core.support.modes import changed, current
from ..core.support.reading import Leaf, data_of, shape_of
from ..core.support.saved_values import held
from ..core.tensor import Tensor
from ..ops.gathering import positions_in
from ..ops.indexing import getitem
from ..ops.joining import concatenated, stacked
from ..ops.products import in_order
from ..ops.shapes import astype, with_shape

_SPAN = 1 << 40  # an entry of the table is `part * _SPAN + position`
_SORTED_PER_PIECE = 2048  # sorting this many entries costs about as much as one more slice


class Link:
    """The base class of a node's `_link`. Its `latest` method returns the current contents."""

    __slots__ = ()

    def is_plain(self) -> bool:
        """Whether the array is still plain: no node has been written into it. See buffers.py."""
        return False

    def is_unwritten(self) -> bool:
        """Whether the array has never been written into, and so is an ordinary node."""
        return False

    def as_first_made(self, tensor: Tensor) -> Tensor:
        """Return a node for the array as it was before the first write."""
        if self.is_unwritten():
            return tensor
        twin = new_node(tensor._numbers, tensor._call, tensor._leaf)
        twin._grad, twin._serial, twin.scope = tensor._grad, tensor._serial, tensor.scope
        twin.label = tensor.label
        return twin


@dataclass(slots=True, eq=False)
class View(Link):
    """A view of the Tensor `root`. `outline` is the same view of the plain array `origin`."""

    root: Tensor
    origin: np.ndarray  # any array laid out as the root is
    outline: np.ndarray
    traced: tuple[Node, ...] = ()  # the indices that chose the view
    indexed: Tensor | None = None  # if the view is `indexed[key]`
    key: object = None

    def sources(self, table: np.ndarray) -> np.ndarray:
        """Return the same view of the root's table."""
        for index in self.traced:
            operator.index(index)  # type: ignore[arg-type]  # this guards the index's value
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
        """Return the node of the view's current contents."""
        memory = self.root._link
        if memory is None:
            return tensor
        return tensor._numbers if memory.is_plain() else memory.version(self)

    def is_unwritten(self) -> bool:
        """Whether the root has never been written into."""
        return self.root._link is None

    def is_plain(self) -> bool:
        """Whether the root is still a plain array."""
        return self.root._link is not None and self.root._link.is_plain()


def view_of(tensor: Tensor) -> View:
    """Return a Tensor's View. A Tensor that is not a view gets a View of all its elements."""
    link = tensor._link
    if type(link) is View:
        return link
    origin = tensor._numbers if link is None or link.is_plain() else link.table
    if link is None and not (origin.flags.forc and origin.flags.writeable):
        origin = np.empty_like(origin)  # NumPy would have made a dense array here
    return View(tensor, origin, origin)


def root_of(tensor: Tensor) -> Tensor:
    """The array that owns a Tensor's elements."""
    return getattr(tensor._link, "root", tensor)


class Memory(Link):
    """The contents of one array, and of every view of it."""

    def __init__(self, root: Tensor) -> None:
        self.dtype, self.serial = root.dtype, root._serial
        self.versions: dict[View | None, Node] = {}  # each is kept until the next write
        self.plain: np.ndarray | None = root._numbers  # until a node enters; buffers.py says why

    @classmethod
    def at_first_write(cls, root: Tensor) -> Memory:
        """Make the Memory of a Tensor that has been an ordinary node so far."""
        memory = cls(root)
        constant = root._call is None and root._leaf is Leaf.BUFFER
        memory._begin(root._numbers, held(root) if constant else alias(root, held(root)))
        return memory

    def _begin(self, like: np.ndarray, contents: Array) -> None:
        self.plain, self.table = None, np.empty_like(like, np.int64)
        self.order = "C" if self.table.flags.c_contiguous else "F"
        self._reset(contents)
        if (transform := current().transform) is not None and self.serial > transform.since:
            transform.releases.append(self._release)

    def _reset(self, contents: Array | Node) -> None:
        """Let one part own everything. The table is brought up to date only when it is needed."""
        self.parts: list[Any] = [contents]
        self.flattened: dict[int, Array] = {}
        self.tabulated = False

    def _release(self) -> None:
        self.parts = [x._numbers if isinstance(x, Node) else x for x in self.parts]
        self.flattened, self.versions = {}, {}

    def is_plain(self) -> bool:
        """Whether no node has been written into the array yet."""
        return self.plain is not None

    def admit_nodes(self) -> None:
        """Stop being a plain array. It is filled with NaN, so that nobody reads stale numbers."""
        if (plain := self.plain) is not None:
            self._begin(plain, plain.copy("K"))
            plain[...] = np.nan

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
        """Return the node of the whole array's current contents."""
        return self.version(None) if self.plain is None else self.plain

    def version(self, view: View | None) -> Node:
        """Return the node of the current contents of a view, or of the whole array for None."""
        self._note_use()
        if view not in self.versions:
            _recorded(self._assemble, view)
        return self.versions[view]

    def _assemble(self, view: View | None) -> None:
        if view is not None:
            sources = self._sources(view)
            node = self._laid_out(sources)
            gathered = sources.size and node is not self.parts[sources.item(0) // _SPAN]
            if gathered and sources.flags.writeable and node._call is not None:
                # Keep the result as one part, so that a loop that reads a[:i] joins only two.
                sources[...] = positions_in(sources, len(self.parts) * _SPAN)
                self.parts.append(node)
        elif len(self.parts) == 1:
            node = self.parts[0] = as_node(self.parts[0])
        else:
            node = self._laid_out(self._sources(None))
            self._reset(node)
        self.versions[view] = node

    def read(self, view: View | None, key: Any) -> Node:
        """Return a new copy of the elements at a key, such as a mask, that does not give a view."""
        self._note_use()
        sources = self._sources(view)[key]
        found = _recorded(self._laid_out if sources.ndim else self._element, sources)
        return alias(found, held(found)) if found.shape else found

    def _element(self, source: int) -> Node:
        number, position = divmod(int(source), _SPAN)
        part = self.parts[number]
        return as_node(self._flat(number)[position] if shape_of(part) else part)

    def _flat(self, number: int) -> Array:
        # Made once, or the gradient of each small read would be spread over the whole part.
        if number not in self.flattened:
            part = self.parts[number]
            self.flattened[number] = with_shape(part, (part.size,))
        return self.flattened[number]

    def _laid_out(self, sources: np.ndarray) -> Node:
        """Gather the elements in the memory layout of `sources`, on which later views depend."""
        if sources.flags.c_contiguous:
            return as_node(self._gathered(sources))
        axes = sorted(range(sources.ndim), key=lambda i: -abs(sources.strides[i]))
        found = self._gathered(sources.transpose(axes))
        return as_node(in_order(found, np.argsort(axes).tolist()))

    def _gathered(self, sources: np.ndarray) -> Array:
        """Return the elements that the table entries in `sources` refer to, in the same shape."""
        flat, order = sources.ravel(), None
        if not flat.size:
            return np.zeros(sources.shape, self.dtype)
        falls: Any = flat[1:] <= flat[:-1]
        descents, first = np.count_nonzero(falls), flat.item(0) // _SPAN
        one_run = not descents and first == flat.item(-1) // _SPAN
        if one_run and _is_like(self.parts[first], sources.shape, "C"):
            return self.parts[first]
        if descents > 1 + flat.size // _SORTED_PER_PIECE:  # a few runs are joined as they come
            flat, order = np.unique(flat, return_inverse=True)
            falls = np.False_
        # In each run, the entries ascend and have one owner.
        owners = flat // _SPAN
        ends = np.flatnonzero(falls | (owners[1:] != owners[:-1])) + 1
        starts = [0, *ends.tolist()]
        runs = zip(owners[starts].tolist(), starts, [*starts[1:], None], strict=True)
        pieces = []
        for arrays, group in groupby(runs, lambda run: bool(shape_of(self.parts[run[0]]))):
            if arrays:
                pieces += [_picked(self._flat(n), flat[start:stop]) for n, start, stop in group]
            else:
                row = stacked(*[self.parts[number] for number, _, _ in group], axis=-1)
                pieces.append(row if row.dtype == self.dtype else astype(row, self.dtype))
        pool = pieces[0] if len(pieces) == 1 else concatenated(*pieces, axis=-1)
        return with_shape(pool if order is None else getitem(pool, order), sources.shape)

    def _note_use(self) -> None:
        if (transform := current().transform) is not None and self.serial < transform.oldest_memory:
            transform.oldest_memory = self.serial


def _recorded(function: Callable[[Any], Any], argument: object) -> Any:
    """Call a function with recording on, since the nodes it caches may be used outside no_grad."""
    if current().recording:
        return function(argument)
    with changed(recording=True):
        return function(argument)


def _is_like(part: object, shape: Shape, order: str) -> bool:
    return shape_of(part) == shape and data_of(part).flags[order]


def _picked(vector: Array, run: np.ndarray) -> Array:
    """Return the elements for an ascending run of table entries, by the cheapest kind of index."""
    if len(run) == vector.size:
        return vector
    first, last = run.item(0) % _SPAN, run.item(-1) % _SPAN
    return getitem(vector, slice(first, last + 1) if last - first < len(run) else run % _SPAN)


def as_node(x: Array | float) -> Any:
    """`x`, or a constant node around it."""
    return x if isinstance(x, Node) else new_node(x)
