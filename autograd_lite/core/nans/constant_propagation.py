"""Finding the elements that do not vary with the inputs, although they were computed from them.

`w * 0` is 0 for every `w`, so the derivative of `sqrt(w * 0)` is 0, but the chain rule gives inf *
0. This pass goes forward from the inputs and marks such *constant* elements. It marks only what it
can prove, and any other element keeps its NaN. The masked sweep then clears the non-finite
gradients at the *origins*, which are the operations that make a constant element out of a varying
one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..detours.replay import as_it_ran, is_built_in, primitive_of, was_assigned
from ..graph import Graph
from ..node import Call, Node
from ..primitive import Primitive
from ..support.hints import Array
from ..support.modes import current
from ..support.reading import shape_of
from .equal_elements import Tags

Mask: TypeAlias = Array | bool  # it broadcasts to its node's shape; a bool stands for every element


@dataclass(eq=False, repr=False, kw_only=True)
class Composite(Primitive):
    """A whole function as one node. `rebuild` reruns it, and returns (result, inputs, graph)."""

    rebuild: Callable[..., tuple[Node, list[Node], Graph]]
    is_loop: bool = False  # its inside is long, so it is rebuilt only as a last resort


class Constants:
    """The constant elements of each node in a graph. `given` has those of its inputs."""

    def __init__(self, graph: Graph, record: bool, given: dict[Node, Mask] | None = None) -> None:
        self.masks, self.wanted = dict(given or {}), graph.wanted
        self.origins: set[Node] = set()
        traced = record and current().trace is not None  # then the zeros may differ between calls
        self.tags = Tags(graph, traced)
        for node in reversed(graph.order):
            primitive = primitive_of(node)
            fixed = [self.of(x) for x in node._operands]
            if all(mask is False for mask in fixed) and not _may_make_constants(primitive):
                continue
            if node._call is None and was_assigned(node):
                continue  # its operands' numbers are gone
            mask = _simplified(self._of_result(node, as_it_ran(node, traced), fixed))
            if mask is not False:
                self.masks[node] = mask

    def of(self, x: object) -> Mask:
        """Which elements of an operand are constant."""
        return self.masks.get(x, False) if isinstance(x, Node) and x in self.wanted else True

    def inside(self, node: Node, inputs: Sequence[Node], graph: Graph, record: bool) -> Constants:
        """Find the constant elements inside a composite node, which was rebuilt on `inputs`."""
        given = {y: self.of(x) for x, y in zip(node._operands, inputs, strict=True)}
        return Constants(graph, record, given)

    def _of_result(self, node: Node, call: Call, fixed: list[Mask]) -> Mask:
        primitive = call.primitive
        name = primitive.name if is_built_in(primitive) else ""
        if all(mask is True for mask in fixed):
            return True
        if isinstance(primitive, Composite):
            result, inputs, graph = primitive.rebuild(*call.inputs, **call.params)
            inside = self.inside(node, inputs, graph, False)
            if inside.origins:
                self.origins.add(node)
            return inside.of(result)
        if name == "prod":
            self.origins.add(node)
            zero = np.any(np.logical_and(fixed[0], call.inputs[0] == 0), -1)
            return _either(_by_probing(call, fixed), np.logical_and(zero, call.out == 0))
        if primitive.algebra in ("moves", "sums") or name in _PROPAGATE_NAN:
            return _by_probing(call, fixed)
        if primitive.algebra == "bilinear":
            found = _of_product(call, fixed)
        elif primitive.structure != "elementwise":
            wholly: list[Any] = [x if type(x) is bool else np.all(x) for x in fixed]
            return functools.reduce(_both, wholly)
        elif primitive.reach:
            reached = (f(True, call.out, *call.inputs, **call.params) for f in primitive.reach)
            return functools.reduce(_both, map(_either, fixed, map(np.logical_not, reached)))
        else:
            found = _ABSORBING[name](call, *fixed) if name in _ABSORBING else False
            if name in _CANCELS and not any(mask is True for mask in fixed):
                found = _either(found, self._cancelled(node, call, _CANCELS[name]))
        if (found := _simplified(found)) is not False:
            self.origins.add(node)
        if primitive.algebra == "bilinear":
            return found
        return _either(found, functools.reduce(_both, fixed))

    def _cancelled(self, node: Node, call: Call, neutral: float) -> Mask:
        """Mark where both operands are the very same element, as in x[i] - x[i]."""
        possible = call.out == neutral
        if not np.any(possible):  # in a trace this is a guard, so the program needs no tags
            return False
        return np.logical_and(possible, np.equal(*self.tags.of_operands(node)))


def _may_make_constants(primitive: Primitive) -> bool:
    """Whether a result element can be constant when no operand's is."""
    return primitive.name in (*_CANCELS, "embed") or primitive.selects == "by value"


def _simplified(mask: Mask) -> Mask:
    """Reduce a mask to True or False if all its elements agree."""
    if isinstance(mask, (bool, Node)):
        return mask
    return True if np.all(mask) else mask if np.any(mask) else False


def _both(a: Mask, b: Mask) -> Mask:
    if a is True or b is False:
        return b
    return a if b is True or a is False else np.logical_and(a, b)


def _either(a: Mask, b: Mask) -> Mask:
    if a is False or b is True:
        return b
    return a if b is False or a is True else np.logical_or(a, b)


def _by_probing(call: Call, fixed: list[Mask]) -> Mask:
    """Run the operation with NaN for each varying element, and see where none arrives."""
    probes = [
        x if mask is True else np.where(mask, np.zeros(shape_of(x)), np.nan)
        for x, mask in zip(call.inputs, fixed, strict=True)
    ]
    return np.logical_not(np.isnan(call.primitive(*probes, **call.params)))


def _of_product(call: Call, fixed: list[Mask]) -> Mask:
    """Mark sums of products whose varying factors all meet a constant 0, or that stay infinite."""
    if all(mask is False for mask in fixed):
        return False
    zero, infinite, varies = [], [], []
    for x, mask in zip(call.inputs, fixed, strict=True):
        everywhere = np.zeros(shape_of(x))
        zero.append(np.logical_and(mask, x == 0) + everywhere)
        infinite.append(np.logical_and(mask, np.isinf(x)) + everywhere)
        varies.append(np.logical_not(mask) + everywhere)

    def pairs(marked: list[Array]) -> Array:
        """How many terms have a marked factor, and no constant 0 as the other."""
        product = functools.partial(call.primitive, **call.params)
        return product(marked[0], 1.0 - zero[1]) + product(1.0 - zero[0], marked[1])

    unmoved = np.logical_and(pairs(varies) == 0, np.isfinite(call.out))
    return np.logical_or(unmoved, np.logical_and(pairs(infinite) != 0, np.isinf(call.out)))


def _constant_at(call: Call, i: int, fixed: Mask, *values: float) -> Mask:
    """Mark where operand `i` is constant, its size is in `values`, and the result is not NaN."""
    if fixed is False:
        return False
    x = call.inputs[i]
    hits = functools.reduce(_either, (x == v if v < np.inf else np.isinf(x) for v in values))
    found = _both(fixed, _simplified(hits))
    return found if found is False else _both(found, np.logical_not(np.isnan(call.out)))


def _factor(call: Call, i: int, fixed: Mask) -> Mask:
    found, operand = _constant_at(call, i, fixed, 0, np.inf), call.operands[i]
    step = isinstance(operand, Node) and operand._call and not any(operand._call.primitive.rules)
    if found is not False and (step or np.result_type(call.inputs[i]).kind == "b"):
        return _both(found, call.inputs[1 - i] != 0)  # x * (x > 0) is on a kink at 0
    return found


def _of_multiply(call: Call, x: Mask, y: Mask) -> Mask:
    return _either(_factor(call, 0, x), _factor(call, 1, y))


def _of_divide(call: Call, x: Mask, y: Mask) -> Mask:
    return _either(_constant_at(call, 0, x, 0, np.inf), _constant_at(call, 1, y, 0, np.inf))


def _of_sum(call: Call, x: Mask, y: Mask) -> Mask:
    found = _either(_constant_at(call, 0, x, np.inf), _constant_at(call, 1, y, np.inf))
    return found if found is False else _both(found, np.isinf(call.out))


def _of_power(call: Call, base: Mask, exponent: Mask, *more: Mask) -> Mask:
    extreme = _constant_at(call, 0, base, 0, np.inf)
    if extreme is not False:
        extreme = _both(extreme, call.inputs[1] != 0)  # 0 ** p jumps at p = 0
    found = _either(extreme, _constant_at(call, 0, base, 1))
    return found if more else _either(found, _constant_at(call, 1, exponent, 0))


def _of_xlogy(call: Call, x: Mask, y: Mask) -> Mask:
    return _constant_at(call, 0, x, 0)


# For each operation, where one constant operand fixes the result whatever the other one is.
_ABSORBING: dict[str, Callable[..., Mask]] = {
    "multiply": _of_multiply,
    **dict.fromkeys(["divide", "over_positive"], _of_divide),
    **dict.fromkeys(["add", "subtract", "gap", "hypot", "logaddexp", "logaddexp2"], _of_sum),
    "power": _of_power,
    "power_log": _of_power,
    **dict.fromkeys(["xlogy", "xlog1py", "xlogy_slope"], _of_xlogy),
}
_CANCELS = {"subtract": 0.0, "divide": 1.0}  # what each gives for an element and itself
# Besides moves and sums, these give NaN wherever they read one.
_PROPAGATE_NAN = {"where", "astype", "norm", "direction", "max", "min", "logsumexp", "softmax"}
