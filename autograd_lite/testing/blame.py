"""Finding the operation behind a wrong derivative, by checking each one in the graph alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.closures import Closure
from ..core.graph import Graph
from ..core.node import Node, data_of
from ..core.registry import PRIMITIVES
from ..core.selection import Composite
from ..core.sweep import primitive_of, rule_arguments, shares
from .differences import Line, as_vector
from .search import JVP, REVERSE, Mismatch, Search
from .subject import Subject, locate

_CALLS_PER_OPERATION = 300  # bounds the time spent on a long scalar program


@dataclass
class Fault:
    """An operation whose rule is wrong."""

    operation: str
    operand: int | None = None
    mismatch: Mismatch | None = None  # in the operation alone


def is_built_in(node: Node) -> bool:
    """Whether the node's rules are this library's."""
    primitive = primitive_of(node)
    return PRIMITIVES.get(primitive.name) is primitive


def calls(graph: Graph) -> Iterator[tuple[Node, list[int]]]:
    """Each computed node, earliest first, with the positions of the operands that vary."""
    for node in reversed(graph.order):
        primitive = primitive_of(node)
        if isinstance(primitive, Composite):
            yield from calls(primitive.rebuild(*rule_arguments(node, False)[1])[2])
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
        if closure := _wrong_closure(mismatch):
            return [closure]
        modes: tuple[str, ...] = (REVERSE,)
        found = []
        if mismatch.mode == JVP:
            found.append(self.first_fault(subjects[-1].pullback(), 1, modes))
            modes = (JVP,)
        for order, subject in enumerate(reversed(subjects), 1):
            found.append(self.first_fault(subject, order, modes))
        return [fault for fault in found if fault]

    def first_fault(
        self, subject: Subject, order: int, modes: tuple[str, ...], *, built_in: bool = True
    ) -> Fault | None:
        """The first operation with a wrong derivative of this order. Users' own go first."""
        counts: Counter[Any] = Counter()
        for node, varying in sorted(calls(subject.run.graph), key=lambda c: is_built_in(c[0])):
            if not built_in and is_built_in(node):
                break
            counts[node.op] += 1
            if counts[node.op] > _CALLS_PER_OPERATION or isinstance(primitive_of(node), Closure):
                continue
            if varying and (mismatch := self._check(_alone(node, varying), order, modes)):
                operand = varying[locate(mismatch.element, mismatch.subject.shapes)[0]]
                return Fault(str(node.op), operand, mismatch)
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
    _, inputs, params = rule_arguments(node, False)

    def operation(*args: Any) -> Any:
        given = dict(zip(varying, args, strict=True))
        return primitive_of(node)(*(given.get(i, x) for i, x in enumerate(inputs)), **params)

    return Subject(operation, [np.array(inputs[i], float)[()] for i in varying])


def _closures(subject: Subject) -> list[Node]:
    return [x for x in subject.run.graph.order[::-1] if isinstance(primitive_of(x), Closure)]


def _wrong_closure(mismatch: Mismatch) -> Fault | None:
    """A closure cannot run alone, so watch its node and its children while the function runs."""
    subject = mismatch.subject
    nodes = _closures(subject)
    if not nodes:
        return None

    def watched(run: Any) -> np.ndarray:
        return as_vector(data_of(x) for node in _closures(run) for x in (node, *node.parents))

    line = Line(subject.x, mismatch.element)
    slope = line.slope(lambda x: watched(subject.beside(x)), watched(subject))
    start = 0
    for node in nodes:
        partials = [share for _, _, share in shares(node, -0.7, set(node.parents), False)]
        weights = np.array([0.7, *partials])  # by the chain rule, these weigh the slopes to 0
        span = slice(start, start := start + len(weights))
        margin = np.abs(weights) @ (slope.error[span] + 1e-6 * np.abs(slope.value[span]))
        if abs(weights @ slope.value[span]) > margin:
            return Fault(str(node.op))
    return None
