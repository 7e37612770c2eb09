"""Building a program a step at a time, beside its numbers, and writing it out as one expression."""

from __future__ import annotations

import ast
import itertools
import keyword
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import autograd_lite as ag

from ..core.support.hints import Operand

_MODULES = {"np": np, "ag": ag}
_GROWTH = 100.0  # a step's result may exceed its largest operand by this much,
_MARGIN = 0.01  # even when an operand moves by this much: that keeps it off poles and edges
_OPERAND = re.compile(r"\b[abc]\b")


class Operation(NamedTuple):
    """One kind of step. `text` is an expression in `a`, `b` and `c`."""

    text: str
    function: Callable[..., np.ndarray]
    arity: int


def _built_in(text: str) -> Operation:
    names = sorted(set(_OPERAND.findall(text)))
    return Operation(text, eval(f"lambda {', '.join(names)}: {text}", dict(_MODULES)), len(names))


# Programs shrink towards the first of these.
BUILT_IN = [
    _built_in(text)
    for line in (
        "a + b; a * b; a - b; a / b; -a; a + 1; 2 * a; 1 - a; a / 3; 1 / a; a ** 2; a ** 3",
        "a ** 1.5; 2 ** a; a ** b; np.sin(a); np.cos(a); np.tanh(a); np.exp(a); np.log(a)",
        "np.sqrt(a); np.arctan(a); ag.sigmoid(a); ag.softplus(a); np.logaddexp(a, b)",
        "ag.relu(a); abs(a); np.maximum(a, b); np.where(a > b, a, c)",
        "np.sum(a); np.mean(a); np.max(a); np.dot(a, b); np.transpose(a); np.flip(a)",
    )
    for text in line.split("; ")
]


def user_operations(functions: Iterable[Callable[..., np.ndarray]]) -> list[Operation]:
    """Each function as a step, under its own name unless that could mean something else."""
    found: dict[str, Operation] = {}
    for i, function in enumerate(functions):
        name = str(getattr(function, "__name__", ""))
        taken = name in (*found, *_MODULES, "abs") or re.fullmatch(r"[abcftxyz]\d*", name)
        if taken or keyword.iskeyword(name) or not (name.isascii() and name.isidentifier()):
            name = f"f{i}"
        arity = _arity(function)
        found[name] = Operation(f"{name}({', '.join('abc'[:arity])})", function, arity)
    return list(found.values())


@np.errstate(all="ignore")
def _arity(function: Callable[..., object]) -> int:
    """A primitive's signature does not tell, so try it."""
    errors = []
    for count, x in itertools.product((1, 2, 3), (np.float64(0.5), np.ones(3), np.eye(3))):
        try:
            function(*(x.copy() for _ in range(count)))
        except TypeError as error:
            errors.append(error)
        except Exception:  # it took this many, though not these numbers
            return count
        else:
            return count
    raise TypeError(
        f"A primitive must take one to three numbers or arrays, but {function!r} did not. "
        "Fix its other arguments with a lambda."
    ) from errors[0]


class Program:
    """A function to call, with its `source` and the point `args` for which it was drawn."""

    def __init__(self, source: str, args: tuple[Operand, ...], names: Mapping[str, object]) -> None:
        self.source, self.args = source, args
        self._function = eval(source, {**_MODULES, **names})

    def __call__(self, *args: Operand) -> Any:
        return self._function(*args)

    def __repr__(self) -> str:
        shown = (
            f"np.array({x.tolist()})" if isinstance(x, np.ndarray) else repr(x) for x in self.args
        )
        return f"({self.source})({', '.join(shown)})"


class Builder:
    """The steps so far. Results are numbered, starting with the arguments."""

    def __init__(self, args: tuple[Operand, ...]) -> None:
        self.args = args
        self.results = [np.array(x, float)[()] for x in args]
        self.steps: dict[int, tuple[Operation, list[int]]] = {}

    @np.errstate(all="ignore")
    def add(self, operation: Operation, distances: Sequence[int]) -> bool:
        """Apply an operation to the results that far back, unless they are outside its domain."""
        count = len(self.results)
        operands = [(-1 - distance) % count for distance in distances[: operation.arity]]
        shifts = np.eye(operation.arity) * _MARGIN
        try:
            results = [
                operation.function(*map(np.add, (self.results[i] for i in operands), shift))
                for shift in (0 * shifts[0], *shifts, *-shifts)
            ]
        except Exception:  # the shapes do not fit, or the function checks its own domain
            return False
        largest = _GROWTH + max(np.max(abs(self.results[i]), initial=0) for i in operands)
        if not all(np.all(np.abs(y) < largest) and np.size(y) < 10_000 for y in results):
            return False
        self.steps[count] = operation, operands
        self.results.append(results[0])
        return True

    def add_anywhere(self, operation: Operation) -> bool:
        """Apply an operation to the latest results that it accepts."""
        choices = itertools.product(range(len(self.results)), repeat=operation.arity)
        return any(self.add(operation, distances) for distances in choices)

    def _mentions(self) -> Counter[int]:
        """How often the last result's expression names each result."""
        mentions = Counter([len(self.results) - 1])
        for i, (operation, operands) in reversed(self.steps.items()):
            if mentions[i]:
                mentions.update(operands["abc".index(x)] for x in _OPERAND.findall(operation.text))
        return mentions

    def uses(self, operations: list[Operation]) -> bool:
        """Whether the last result depends on one of these operations."""
        return any(self.steps[i][0] in operations for i in self._mentions() if i in self.steps)

    def program(self, own: list[Operation]) -> Program:
        """The function that gives the last result. A result that is used twice gets a name."""
        count, mentions = len(self.args), self._mentions()
        parameters = list("xyz"[:count]) if count <= 3 else [f"x{i}" for i in range(count)]
        names = dict(enumerate(parameters))

        def expression(i: int) -> str:
            if i in names:
                return names[i]
            operation, operands = self.steps[i]
            text = _OPERAND.sub(lambda x: expression(operands["abc".index(x[0])]), operation.text)
            if mentions[i] == 1:
                return f"({text})"
            names[i] = f"t{len(names) - count + 1}"
            return f"({names[i]} := {text})"

        source = f"lambda {', '.join(parameters)}: {expression(len(self.results) - 1)}"
        functions = {step.text.partition("(")[0]: step.function for step in own}
        return Program(ast.unparse(ast.parse(source)), self.args, functions)
