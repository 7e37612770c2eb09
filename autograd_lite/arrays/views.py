"""The functions that return views of an argument, as they do in NumPy.

NumPy itself decides whether a result is a view. The function is also called on the argument's
*outline*, which is a plain array with the same memory layout. If that call returns a view, ours
does too.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.detours.nodes import identity, new_node, stop_gradient
from ..core.interface.protocols import VIEWS
from ..core.node import Node, tick
from ..core.support.modes import current
from ..core.support.reading import ElementOf, Leaf
from ..core.support.registry import FUNCTIONS, implements
from ..core.tensor import Tensor
from ..ops.indexing import getitem, has_nodes
from ..ops.shapes import broadcast_arrays, fixed
from .memory import View, view_of
from .writes import writes_in_place

Function = Callable[..., Any]
_BASIC = (int, slice, type(None), type(...))  # the parts of a key that gives a view


def _linked(node: Tensor | None, view: View) -> Tensor:
    """Mark `node` as a view. For a written array, pass None: the contents are gathered on use."""
    if node is None:
        node = new_node(np.empty(view.outline.shape, view.root.dtype), None, Leaf.CONSTANT)
    node._link = view
    return node


@implements(operator.getitem)
def _getitem(x: Tensor, key: object) -> object:
    plain, traced, basic = [], [], True
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, Node) and not part.shape and part.dtype.kind in "iu":
            traced.append(part)
            part = part._numbers
        elif not (type(part) in _BASIC or isinstance(part, np.integer)):
            basic = False
        plain.append(part)
    parent = view_of(x)
    if parent.is_plain():  # only traced indices bring such an array here
        return getitem(x, key)
    node = getitem(x, key) if parent.is_unwritten() else None
    if basic and (node is None or node.shape):
        outline = parent.outline[tuple(plain)]
        if outline.ndim:
            indices = (*parent.traced, *traced)
            return _linked(node, View(parent.root, parent.origin, outline, indices, x, key))
    if node is None and has_nodes(key):
        node = getitem(x, key)
    elif node is None:
        node = parent.root._link.read(x._link if x is not parent.root else None, key)
        node = node if current().recording else stop_gradient(node)
    if basic and ... in plain and writes_in_place(x):  # to NumPy, a view with no axes
        node = identity(node)
        node._leaf = ElementOf(x, key)
    return node


def _viewing(function: Function, position: int = 0) -> Function:
    """Wrap the node version of a function that may return views of its argument at `position`."""
    compute = FUNCTIONS[function]

    @functools.wraps(compute)
    def call(*args: Any, **options: object) -> object:
        if not args:
            args = (options.pop(next(iter(inspect.signature(compute).parameters))),)
        x = args[position]
        if not isinstance(x, Tensor) or (parent := view_of(x)).is_plain():
            return _unshared(compute(*args, **options), x)
        found = compute(*args, **options) if parent.is_unwritten() else None
        settings = {name: fixed(setting) for name, setting in options.items()}
        outlines = function(
            *args[:position], parent.outline, *fixed(args[position + 1 :]), **settings
        )

        def link(node: Tensor | None, outline: np.ndarray) -> Tensor:
            if node is not None and (node._link is not None or node._serial <= x._serial):
                node = identity(node)
            return _linked(node, View(parent.root, parent.origin, outline, parent.traced))

        if isinstance(outlines, (list, tuple)):
            return type(outlines)(map(link, found or [None] * len(outlines), outlines))
        if outlines is parent.outline:
            return x
        if outlines.ndim and np.may_share_memory(outlines, parent.origin):
            return link(found, outlines)
        return _unshared(compute(*args, **options) if found is None else found, x)

    return call


def _unshared(result: object, x: object) -> object:
    shared = isinstance(result, Tensor) and (result is x or result._link is not None)
    return identity(result) if shared else result


def _of_each(function: Function) -> Function:
    """Wrap a function like np.atleast_1d, which treats each of its arguments separately."""
    view = _viewing(function)
    return lambda *arys: view(*arys) if len(arys) == 1 else tuple(map(view, arys))


def _einsum(view: Function, compute: Function) -> Function:
    """Only an einsum of one operand, with nothing to sum, is a view."""

    def einsum(*operands: object, **options: object) -> object:
        if len(operands) == 2 and isinstance(operands[0], str) and not options:
            return view(*operands)
        start = tick()
        result = compute(*operands, **options)
        is_operand = getattr(result, "_serial", start) < start
        return _unshared(result, result if is_operand else None)

    return functools.wraps(compute)(einsum)


def _broadcast_arrays(*args: object, subok: bool = False) -> tuple[object, ...]:
    """An array that already has the full shape is returned as it is."""
    pairs = zip(args, broadcast_arrays(*args), strict=True)  # type: ignore[arg-type]
    return tuple(x if isinstance(x, Tensor) and x.shape == y.shape else y for x, y in pairs)


_viewers: dict[object, Function] = {
    function: _viewing(function)
    for function in (
        *(np.reshape, np.ndarray.reshape, np.ravel, np.squeeze, np.expand_dims, np.real),
        *(np.transpose, np.ndarray.transpose, np.matrix_transpose, np.linalg.matrix_transpose),
        *(np.swapaxes, np.moveaxis, np.rollaxis, np.flip, np.flipud, np.fliplr, np.rot90),
        *(np.diagonal, np.linalg.diagonal, np.diag, np.broadcast_to, sliding_window_view),
        *(np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit, np.real_if_close),
    )
}
_viewers |= {f: _of_each(f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)}
_viewers[np.einsum] = _einsum(_viewing(np.einsum, 1), FUNCTIONS[np.einsum])
_viewers[np.broadcast_arrays] = _broadcast_arrays
FUNCTIONS.update(_viewers)
VIEWS.update(_viewers, (np.astype, np.ndarray.astype))
VIEWS.update((np.diff, np.trim_zeros, np.linalg.matrix_power))  # these may return their argument
