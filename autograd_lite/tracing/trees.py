"""Nested arguments: tuples, lists and dicts, taken apart into leaves and put back together."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays.foreign import dressed_as, numbers_in
from ..core.node import Node
from ..core.support.hints import Array
from ..core.support.operands import FOREIGN, Pair, as_operand, holds_nodes
from ..core.support.reading import data_of, latest, shape_of
from ..core.support.registry import dispatch
from .subclasses import Blueprint, Keys, stored

# None for a leaf; otherwise (a type or a Blueprint, a dict's keys, the children's structures).
Structure: TypeAlias = "tuple[type | Blueprint, Keys, tuple[Structure, ...]] | None"
_BRANCHES = (tuple, list, dict, Pair)


class Parts(tuple[object, object]):
    """A complex number as a branch of a tree, whose leaves are its real and imaginary parts."""

    def __new__(cls, items: Sequence[object]) -> Any:
        """Join two trees of parts into one tree of complex numbers. Other leaves stay as pairs."""
        (reals, structure), (imaginaries, _) = map(flatten, items)
        return unflatten(structure, map(_joined, reals, imaginaries))


def _joined(real: Any, imag: Any) -> object:
    if not all(isinstance(x, (Node, float, np.ndarray, np.floating)) for x in (real, imag)):
        return tuple.__new__(Parts, (real, imag))
    if isinstance(real, Node) or isinstance(imag, Node):
        return dispatch(Pair, (real, imag), {"shared": True})
    z = np.array(real, np.result_type(real, 1j))
    z.imag = imag
    return z if z.ndim else complex(z)


def is_complex(leaf: object) -> bool:
    """Whether a leaf is a complex number or array that `flatten_parts` takes apart."""
    return issubclass(type(leaf), (Pair, complex, np.complexfloating)) or (
        type(leaf) is np.ndarray and leaf.dtype.kind == "c"
    )


def flatten_parts(tree: object, drop_labels: bool = False) -> tuple[list[Any], Structure]:
    """`flatten`, which also takes apart the complex numbers that hold no node.

    A complex Series or data frame stays whole, unless its labels may be dropped.
    """
    leaves, structure = flatten(tree)
    if not any(map(is_complex, leaves)):
        return leaves, structure
    split = [
        Pair(x.real, x.imag) if is_complex(x) and (drop_labels or not FOREIGN[type(x)]) else x
        for x in leaves
    ]
    return flatten(unflatten(structure, split))


def leaves_and_nodes(
    tree: object, dressed: bool = False, parts: bool = False
) -> tuple[list[Any], Structure, list[Node]]:
    """A tree's leaves, with arrays of Values stacked; its structure; and the nodes among them.

    With `dressed`, a leaf that stands for a foreign array goes on doing so. `parts` is as for
    `flatten_parts`.
    """
    leaves, structure = flatten_parts(tree) if parts else flatten(tree)
    leaves = [as_operand(x) if type(x) is np.ndarray and holds_nodes(x) else x for x in leaves]
    nodes = [latest(numbers_in(x) if dressed and isinstance(x, Node) else x) for x in leaves]
    leaves = list(map(dressed_as, nodes, leaves)) if dressed else nodes
    return leaves, structure, [x for x in nodes if isinstance(x, Node)]


def has_parts(structure: Structure) -> bool:
    """Whether a tree has a complex number in it."""
    return structure is not None and (structure[0] is Parts or any(map(has_parts, structure[2])))


def flatten(tree: object) -> tuple[list[Any], Structure]:
    """The leaves of a tree, in order, and its structure."""
    leaves: list[object] = []
    is_branch = issubclass(type(tree), _BRANCHES)  # `isinstance` is slow to rule out a proxy
    return (leaves, _take_apart(tree, leaves)) if is_branch else ([tree], None)


def _take_apart(branch: Any, leaves: list[object]) -> Structure:
    if isinstance(branch, Pair):
        if FOREIGN[type(branch)]:  # its parts would have no labels
            leaves.append(branch)
            return None
        leaves += branch.real, branch.imag
        return Parts, None, (None, None)
    kind: type | Blueprint = type(branch)
    if kind is dict:
        keys, children = tuple(branch), branch.values()
    elif kind is list or kind is tuple or kind is Parts:
        keys, children = None, branch
    else:
        keys, children = stored(branch)
        kind = Blueprint(branch, keys, children)
    structures: list[Structure] = []
    for child in children:
        if issubclass(type(child), _BRANCHES):
            structures.append(_take_apart(child, leaves))
        else:
            structures.append(None)
            leaves.append(child)
    return kind, keys, tuple(structures)


def unflatten(structure: Structure, leaves: Iterable[object]) -> Any:
    """The tree with this structure and these leaves."""
    return _put_together(structure, iter(leaves))


def _put_together(structure: Structure, leaves: Iterator[object]) -> object:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [next(leaves) if child is None else _put_together(child, leaves) for child in children]
    if isinstance(kind, Blueprint):
        return kind.build(keys, items)
    return kind(items if keys is None else zip(keys, items, strict=True))


def for_gradients(structure: Structure) -> Structure:
    """The structure of a gradient, in which a dict with its own item access becomes plain."""
    if structure is None:
        return None
    kind, keys, children = structure
    if isinstance(kind, Blueprint) and not kind.can_hold_gradients():
        kind = dict
    return kind, keys, tuple(map(for_gradients, children)) if any(children) else children


def states_in(structure: Structure) -> list[object]:
    """What a tree holds besides its leaves: its containers' classes and attributes."""
    if structure is None:
        return []
    kind, _, children = structure
    own = [kind.kind, *kind.state.values()] if isinstance(kind, Blueprint) else []
    return own + [x for child in filter(None, children) for x in states_in(child)]


def tree_map(function: Callable[[Any], object], tree: object) -> Any:
    """The tree with `function` applied to each leaf."""
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves))


def leaves_like(structure: Structure, tree: Any, what: str) -> list[object]:
    """The parts of `tree` that sit where `structure` has leaves. Dicts match by key."""
    if structure is None:
        return [tree]
    _, keys, children = structure
    if keys is not None and isinstance(tree, dict) and set(tree) == set(keys):
        parts = [dict.__getitem__(tree, key) for key in keys]
    elif keys is None and not isinstance(tree, dict) and np.iterable(tree):
        parts = stored(tree)[1] if isinstance(tree, (list, tuple)) else list(tree)
    else:
        parts = None
    if parts is None or len(parts) != len(children):
        expected = f"{len(children)} items" if keys is None else f"a dict with the keys {keys}"
        got = type(tree).__name__ + (f" of {len(tree)}" if hasattr(tree, "__len__") else "")
        raise ValueError(f"{what} must mirror its partner: expected {expected}, but got {got}.")
    return [x for pair in zip(children, parts, strict=True) for x in leaves_like(*pair, what)]


def pack(parts: Sequence[Any]) -> Any:
    """Several nodes or arrays as one flat vector. A single one stays as it is."""
    if len(parts) == 1:
        return parts[0]
    if not any(map(shape_of, parts)):
        return np.stack(parts) if parts else np.zeros(0)
    return np.concatenate([np.ravel(part) for part in parts])


def unpack(
    packed: Array, shapes: Sequence[tuple[int, ...]], after: tuple[int, ...] = ()
) -> list[Any]:
    """Undo `pack` along the first axis. `after` is the shape of any further axes."""
    return [packed] if len(shapes) == 1 else as_parts(packed, shapes, after)


def as_vector(parts: Iterable[object]) -> np.ndarray:
    """The numbers in several nodes, arrays or numbers, as one flat float64 array."""
    return np.concatenate([np.zeros(0), *[np.ravel(data_of(part)) for part in parts]])


def as_parts(
    packed: Array, shapes: Iterable[tuple[int, ...]], after: tuple[int, ...] = ()
) -> list[Any]:
    """Undo `as_vector` along the first axis. `after` is the shape of any further axes."""
    parts, start = [], 0
    for shape in shapes:
        stop = start + math.prod(shape)
        parts.append(packed[start:stop].reshape(shape + after) if shape else packed[start])
        start = stop
    return parts
