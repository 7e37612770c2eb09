"""The way into a program: one straight-line function that checks a call, and then runs it.

Only names that this file makes up, and attributes that are identifiers, enter its source.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..core.modes import Mode
from ..transforms.trees import flatten, flatten_parts, is_complex, unflatten
from .arguments import SETTING, Arguments, classify
from .places import Place
from .program import Program
from .traced import RESULT

MISS = object()  # the arguments are of another kind, a watched place changed, or a guard failed
Entry = Callable[[tuple[object, ...], dict[str, object], Mode], object]
_LONG = 16  # floats in a list, from which on they are checked together


class Stale(RuntimeError):
    """A step met numbers that its trace does not hold for, which counts as a failed guard."""


def no_entry(args: tuple[object, ...], options: dict[str, object], mode: Mode) -> object:
    """Takes no call."""
    return MISS


def entry_for(
    program: Program,
    arguments: Arguments,
    places: Iterable[Place],
    retried: tuple[type[Exception], ...],
) -> Entry:
    """`entry(args, options, mode)` gives the result, or MISS; as it does for a `retried` error."""
    writer = _Writer()
    if arguments.recording:
        writer.miss_if("not mode.ordinary")
    else:
        writer.miss_if("mode.recording or mode.checking or mode.trace is not None")
    writer.items("args", arguments.args, [])
    if arguments.options:
        writer.argument("options", arguments.options)
    else:
        writer.miss_if("options")
    if (labels := arguments.labels).axes:
        leaves = f"{writer.name(flatten)}((args, options))[0]"
        writer.miss_if(f"not {writer.name(labels)}.hold({leaves})")
    if tests := [text.format(*map(writer.name, used)) for text, used in (x.test for x in places)]:
        writer.attempt(f"if not ({' and '.join(tests)}): return MISS", (Exception,))
    inputs, name = f"[{', '.join(writer.inputs)}]", writer.name(program)
    if program.varying:
        writer.lines.append(f"numbers = {name}.numbers(inputs := {inputs})")
    writer.attempt(
        f"results = {name}.code.run({'numbers' if program.varying else inputs})", retried
    )
    writer.miss_if("results is None")
    if program.on_graph:
        writer.lines.append(f"{name}.attach(results, inputs, numbers)")
    writer.lines += [f"results[{i}] = {writer.name(f)}(results[{i}])" for i, f in program.wraps]
    result = writer.result(unflatten(program.structure, program.leaves), iter(range(program.count)))
    source = "\n    ".join(["def entry(args, options, mode):", *writer.lines, f"return {result}"])
    exec(compile(source, "<autograd_lite.entry>", "exec"), writer.namespace)
    return writer.namespace.pop("entry")


def _converted(x: object, kind: object) -> object:
    """The input for a leaf that is not exactly like the traced one, or MISS."""
    if isinstance(x, (tuple, list, dict)) or is_complex(x):
        return MISS
    found, data = classify(x)
    return data if found == kind else MISS


def _is_only_items(x: tuple[object, ...]) -> bool:
    """Whether a tuple can have no attributes, and gives its items as they are stored."""
    return not hasattr(x, "__dict__") and type(x).__iter__ is tuple.__iter__


class _Writer:
    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {"MISS": MISS, "converted": _converted}
        self.lines: list[str] = []
        self.inputs: list[str] = []
        self.variables = 0

    def name(self, x: object) -> str:
        self.namespace[name := f"c{id(x):x}"] = x
        return name

    def miss_if(self, condition: str) -> None:
        self.lines.append(f"if {condition}: return MISS")

    def attempt(self, statement: str, errors: tuple[type[Exception], ...]) -> None:
        self.lines += [
            "try:",
            f"    {statement}",
            f"except {self.name(errors)}:",
            "    return MISS",
        ]

    def items(self, text: str, items: Iterable[object], checks: list[str]) -> None:
        """Check the length of a sequence, and each of its items."""
        items = list(items)
        self.miss_if(" or ".join([*checks, f"len({text}) != {len(items)}"]))
        if len(items) >= _LONG and all(type(x) in (float, np.float64) for x in items):
            kinds = self.name({float, np.float64})
            self.miss_if(f"not {kinds}.issuperset(map(type, {text}))")
            self.inputs.append(f"*map(float, {text})")
            return
        names = [f"a{self.variables + i}" for i in range(len(items))]
        self.variables += len(items)
        self.lines.append(f"[{', '.join(names)}] = {text}")
        for name, item in zip(names, items, strict=True):
            self.argument(name, item)

    def argument(self, a: str, x: Any) -> None:
        """Check that the variable `a` is of the kind that `x` is, and collect its inputs."""
        other_type = f"type({a}) is not {self.name(type(x))}"
        if type(x) is dict:
            self.items(f"{a}.values()", x.values(), [other_type, f"[*{a}] != {self.name([*x])}"])
        elif type(x) is list or (isinstance(x, tuple) and _is_only_items(x)):
            self.items(a, x, [other_type])
        elif isinstance(x, (tuple, list, dict)) or is_complex(x):
            leaves, structure = flatten_parts(x)
            self.lines.append(f"{a}, structure = {self.name(flatten_parts)}({a})")
            self.items(a, leaves, [f"structure != {self.name(structure)}"])
        else:
            self.leaf(a, x, other_type)

    def leaf(self, a: str, x: Any, other_type: str) -> None:
        kind, data = classify(x)
        misfit = f"({a} := converted({a}, {self.name(kind)})) is MISS"
        if data is SETTING:
            return self.miss_if(f"{a} is not {self.name(x)} and {misfit}")
        self.inputs.append(a)
        if data is x and type(x) is np.ndarray:
            unlike = f"{a}.shape != {x.shape} or {a}.dtype is not {self.name(x.dtype)}"
            self.miss_if(f"({other_type} or {unlike}) and {misfit}")
        elif type(x) is float:
            self.miss_if(f"{other_type} and {misfit}")
        elif isinstance(x, np.generic):
            self.lines.append(f"if not {other_type}: {a} = {self.name(type(data))}({a})")
            self.lines.append(f"elif {misfit}: return MISS")
        else:
            self.miss_if(misfit)

    def result(self, x: Any, positions: Iterator[int]) -> str:
        """The expression for a part of `f`'s result."""
        if x is RESULT:
            return f"results[{next(positions)}]"
        if type(x) is dict:
            pairs = (f"{self.name(key)}: {self.result(item, positions)}" for key, item in x.items())
            return f"{{{', '.join(pairs)}}}"
        if type(x) is list or type(x) is tuple:
            if len(x) >= _LONG and all(item is RESULT for item in x):
                used = [next(positions) for _ in x]
                return f"{self.name(type(x))}(results[{used[0]}:{used[-1] + 1}])"
            parts = "".join(f"{self.result(item, positions)}, " for item in x)
            return f"[{parts}]" if type(x) is list else f"({parts})"
        if isinstance(x, (tuple, list, dict)):
            leaves, structure = flatten(x)
            return (
                f"{self.name(unflatten)}({self.name(structure)}, {self.result(leaves, positions)})"
            )
        return self.name(x)
