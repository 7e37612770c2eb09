"""Finding the operation behind a wrong derivative, by checking each one in the graph alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.backward import Cotangents, shares
from ..core.detours.replay import as_it_ran, is_built_in, op_of, primitive_of
from ..core.graph import Graph
from ..core.interface.micrograd import Closure
from ..core.nans.masked_backward import Composite
from ..core.node import Node
from ..core.support.hints import Array
from ..tracing.trees import as_vector
from .differences import Line
from .search import JVP, REVERSE, Mismatch, Search
from .subject import Subject, locate

_CALLS_PER_OPERATION = 300  # bounds the time spent on a long scalar program


@dataclass
class Fault:
    """An operation whose rule is wrong."""

    operation: str
    operand: int | None = None
    mismatch: Mismatch | None = None  # in the operation alone
    closure: bool = False


def has_our_rules(node: Node) -> bool:
    """Whether the node's rules are this library's."""
    return is_built_in(primitive_of(node))


def calls(graph: Graph) -> Iterator[tuple[Node, list[int]]]:
    """Each computed node, earliest first, with the positions of the operands that vary."""
    for node in reversed(graph.order):
        primitive = primitive_of(node)
        if isinstance(primitive, Composite):
            yield from calls(primitive.rebuild(*as_it_ran(node, False).inputs)[2])
        elif node.dtype.kind == "f":
            operands = enumerate(node._operands)
            yield node, [i for i, x in operands if isinstance(x, Node) and x in graph.wanted]


class Inspection:
    """Checks operations alone, on the numbers that they met, and notes whether one is on a kink."""

    def __init__(self) -> None:
        self.met_kink = False

    def faults(self, subjects: list[Subject], mismatch: Mismatch) -> list[Fault]:
        """The operation at fault, then those whose derivatives are computed with it.

        `subjects` holds a function and its gradients, up to the one that has the mismatch.
        """
        in_place = _fault_in_place(mismatch)
        if in_place and in_place.closure:
            return [in_place]
        modes: tuple[str, ...] = (REVERSE,)
        found = []
        if mismatch.mode == JVP:
            found.append(self.first_fault(subjects[-1].pullback(), 1, modes))
            modes = (JVP,)
        for order, subject in enumerate(reversed(subjects), 1):
            found.append(self.first_fault(subject, order, modes))
        # A built-in rule is computed with other operations, so a fault in one of those goes first.
        return [fault for fault in [*found, in_place] if fault]

    def first_fault(
        self, subject: Subject, order: int, modes: tuple[str, ...], *, built_in: bool = True
    ) -> Fault | None:
        """The first operation with a wrong derivative of this order. Users' own go first."""
        counts: Counter[str] = Counter()
        for node, varying in sorted(calls(subject.run.graph), key=lambda c: has_our_rules(c[0])):
            if not built_in and has_our_rules(node):
                break
            counts[op_of(node)] += 1
            if counts[op_of(node)] > _CALLS_PER_OPERATION or not _runs_alone(node, varying):
                continue
            if varying and (mismatch := self._check(_alone(node, varying), order, modes)):
                operand = varying[locate(mismatch.element, mismatch.subject.shapes)[0]]
                return Fault(op_of(node), operand, mismatch)
        return None

    def _check(self, subject: Subject, order: int, modes: tuple[str, ...]) -> Mismatch | None:
        while True:
            search = Search(subject, modes if subject.order == order else (REVERSE,))
            self.met_kink |= bool(search.unclear)
            # A NaN here may be in an element that the function goes on to discard.
            if search.mismatch and np.isfinite(search.mismatch.found):
                return search.mismatch
            if subject.order == order:
                return None
            subject = subject.gradient(search.weights)


def _alone(node: Node, varying: list[int]) -> Subject:
    """A node's operation, as a function of the operands that vary."""
    call = as_it_ran(node, False)
    inputs, params = call.inputs, call.params

    def operation(*args: Array) -> Array:
        given = dict(zip(varying, args, strict=True))
        return primitive_of(node)(*(given.get(i, x) for i, x in enumerate(inputs)), **params)

    return Subject(operation, [np.array(inputs[i], float)[()] for i in varying])


def _runs_alone(node: Node, varying: list[int]) -> bool:
    """Whether an operation can be run alone. A closure cannot, nor can a factor of qr."""
    if isinstance(primitive_of(node), Closure):
        return False
    if node._call is None or not has_our_rules(node):
        return True
    call = as_it_ran(node, False)
    out, inputs, params = call.out, call.inputs, call.params

    def ignores(position: int) -> bool:
        others = [x + 0.01 * (1 + abs(x)) if i == position else x for i, x in enumerate(inputs)]
        try:
            return np.array_equal(primitive_of(node).forward(*others, **params), out)
        except np.linalg.LinAlgError:
            return False

    ignored = {node._operands[i] for i in varying if ignores(i)}
    return not (ignored and any(np.any(x) for x in _pulled(node, _weights(node), ignored)))


def _weights(node: Node) -> Array:
    return np.cos(np.arange(4.0, node.size + 4)).reshape(node.shape)[()]


def _pulled(node: Node, g: Array, operands: Collection[Node]) -> list[Array]:
    """The cotangent of each operand, for the node's cotangent `g`."""
    totals = Cotangents({x: np.zeros(x.shape) for x in operands})
    for _, operand, cotangent in shares(as_it_ran(node, False, True), g, set(operands)):
        totals.add(operand, cotangent)
    return [totals.take(x) for x in operands]


def _fault_in_place(mismatch: Mismatch) -> Fault | None:
    """Where an operation cannot run alone, watch it and its operands while the function runs."""
    subject = mismatch.subject
    positions = [i for i, call in enumerate(calls(subject.run.graph)) if not _runs_alone(*call)]
    if not positions:
        return None

    def watched(run: Subject) -> list[list[Node]]:
        """Each such node, followed by its varying operands."""
        every = list(calls(run.run.graph))
        chosen = (every[i] for i in positions)
        return [[x, *dict.fromkeys(x._operands[i] for i in varying)] for x, varying in chosen]

    def numbers(run: Any) -> np.ndarray:
        return as_vector(x for group in watched(run) for x in group)

    line = Line(subject.x, mismatch.element)
    slope = line.slope(lambda x: numbers(subject.beside(x)), numbers(subject))
    start = 0
    for node, *operands in watched(subject):
        g = _weights(node)
        weights = as_vector([-g, *_pulled(node, g, operands)])  # these weigh the slopes to 0
        span = slice(start, start := start + len(weights))
        margin = np.abs(weights) @ (slope.error[span] + 1e-6 * np.abs(slope.value[span]))
        if abs(weights @ slope.value[span]) > margin:
            return Fault(op_of(node), closure=isinstance(primitive_of(node), Closure))
    return None
