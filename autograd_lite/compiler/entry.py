"""A program's entry function: generated code that checks a call and then runs the program.

The generated source contains only names that we choose, and never a user's text.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..core.support.float_errors import quietly
from ..core.support.modes import Mode
from ..tracing.arguments import SETTING, Arguments, Unsupported, classify, has_identity
from ..tracing.purity.guards import Guard
from ..tracing.purity.observer import observers
from ..tracing.trace import RESULT
from ..tracing.trees import flatten, flatten_parts, is_complex, unflatten
from .program import CompiledTrace

MISS = object()  # the arguments are of another kind, or a guard failed
Entry = Callable[[tuple[object, ...], dict[str, object], Mode], object]
_LONG = 16  # a list with this many floats is checked in one go


def no_entry(args: tuple[object, ...], options: dict[str, object], mode: Mode) -> object:
    """The entry function that accepts no call."""
    return MISS


def entry_for(
    program: CompiledTrace,
    arguments: Arguments,
    guards: Iterable[Guard],
    reached: Mapping[int, object],
    uncompiled: Callable[..., object],
) -> Entry:
    """Generate `entry(args, options, mode)`, which returns the call's result or MISS.

    `reached` holds the objects that `f` captures, by id. `uncompiled` runs `f` itself.
    """
    writer = _Writer()
    writer.miss_if(f"{writer.name(observers)}()")  # an observer must see `f` itself run
    if arguments.recording:
        writer.miss_if("not mode.eager")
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
    writer.identities(arguments, reached)
    tests = dict.fromkeys(x.test.format(*map(writer.name, x.objects)) for x in guards)
    writer.attempt(f"if not ({' and '.join(tests)}): return MISS")
    inputs, name = f"[{', '.join(writer.inputs)}]", writer.name(program)
    if program.varying:
        writer.lines.append(f"numbers = {name}.numbers(inputs := {inputs})")
    # If a step raises, `f` must run instead, since it may handle the exception.
    writer.attempt(f"results = {name}.code.run({'numbers' if program.varying else inputs})")
    writer.miss_if("results is None")
    # A program never warns. If warnings are errors, `f` must run to raise them.
    writer.lines.append(
        f"if (filters := {writer.name(warnings)}.filters) and filters[0][0] == 'error' and "
        f"not {writer.name(quietly)}({writer.name(_are_finite)}, results): "
        f"return {writer.name(uncompiled)}(args, options)"
    )
    if program.on_graph:
        writer.lines.append(f"{name}.attach(results, inputs, numbers)")
    writer.lines += [f"results[{i}] = {writer.name(f)}(results[{i}])" for i, f in program.wraps]
    result = writer.result(unflatten(program.structure, program.leaves), iter(range(program.count)))
    source = "\n    ".join(["def entry(args, options, mode):", *writer.lines, f"return {result}"])
    exec(compile(source, "<autograd_lite.entry>", "exec"), writer.namespace)
    return writer.namespace.pop("entry")


def _converted(x: object, kind: object) -> object:
    """Convert an argument whose type differs from the traced one, or return MISS."""
    if isinstance(x, (tuple, list, dict)) or is_complex(x):
        return MISS
    try:
        found, data = classify(x)
    except Unsupported:
        return MISS
    return data if found == kind else MISS


def _are_finite(results: list[Any]) -> bool:
    """A quick test that all results are finite. It also fails for numbers above about 1e154."""
    total = 0.0
    for x in results:
        total += (flat := x.ravel()).dot(flat) if type(x) is np.ndarray else x
    return math.isfinite(total)


def _is_only_items(x: tuple[object, ...]) -> bool:
    """Whether a tuple has no instance attributes, and iterates as a plain tuple does."""
    return not hasattr(x, "__dict__") and type(x).__iter__ is tuple.__iter__


class _Writer:
    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {"MISS": MISS, "converted": _converted}
        self.lines: list[str] = []
        self.inputs: list[str] = []
        self.originals: list[str] = []  # names of the array and node arguments, unconverted
        self.variables = 0

    def name(self, x: object) -> str:
        self.namespace[name := f"c{id(x):x}"] = x
        return name

    def miss_if(self, condition: str) -> None:
        self.lines.append(f"if {condition}: return MISS")

    def attempt(self, statement: str) -> None:
        self.lines += ["try:", f"    {statement}", "except Exception:", "    return MISS"]

    def identities(self, arguments: Arguments, reached: Mapping[int, object]) -> None:
        """Check which inputs are the same object as another, or as something that `f` captures."""
        objects = [x for x in arguments.originals if has_identity(x)]
        captured = {
            key for key, x in reached.items() if has_identity(x) and hasattr(type(x), "ndim")
        }
        firsts: dict[int, str] = {}
        for name, x in zip(self.originals, objects, strict=True):
            if id(x) in captured or id(x) in firsts:
                self.miss_if(f"{name} is not {firsts.get(id(x)) or self.name(x)}")
            else:
                firsts[id(x)] = name
        ids = "{" + ", ".join(f"id({name})" for name in firsts.values()) + "}"
        self.namespace["kept"] = [reached[key] for key in captured]  # so that no id is used again
        if len(firsts) > 1:
            self.miss_if(f"len({ids} - {self.name(captured)}) != {len(firsts)}")
        elif firsts and captured:
            self.miss_if(f"id({firsts.popitem()[1]}) in {self.name(captured)}")

    def items(self, text: str, items: Iterable[object], checks: list[str]) -> None:
        """Check the length of a sequence, and each of its items."""
        items = list(items)
        self.miss_if(" or ".join([*checks, f"len({text}) != {len(items)}"]))
        if len(items) >= _LONG and (kinds := set(map(type, items))) in ({float}, {np.float64}):
            self.miss_if(f"not {self.name(kinds)}.issuperset(map(type, {text}))")
            self.inputs.append(f"*map(float, {text})")
            return
        names = [f"a{self.variables + i}" for i in range(len(items))]
        self.variables += len(items)
        self.lines.append(f"[{', '.join(names)}] = {text}")
        for name, item in zip(names, items, strict=True):
            self.argument(name, item)

    def argument(self, a: str, x: Any) -> None:
        """Check that the variable `a` has the same structure as `x`, and collect its inputs."""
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
        cannot_convert = f"({a} := converted({a}, {self.name(kind)})) is MISS"
        if data is SETTING:
            return self.miss_if(f"{a} is not {self.name(x)} and {cannot_convert}")
        self.inputs.append(a)
        if has_identity(x):
            self.originals.append(f"given_{a}")
            self.lines.append(f"given_{a} = {a}")
        if data is x and type(x) is np.ndarray:
            differs = f"{a}.shape != {x.shape} or {a}.dtype is not {self.name(x.dtype)}"
            differs += f" or {a}.strides != {x.strides}"
            self.miss_if(f"({other_type} or {differs}) and {cannot_convert}")
        elif type(x) is float:
            self.miss_if(f"{other_type} and {cannot_convert}")
        elif isinstance(x, np.generic):
            self.lines.append(f"if not {other_type}: {a} = {self.name(type(data))}({a})")
            self.lines.append(f"elif {cannot_convert}: return MISS")
        else:
            self.miss_if(cannot_convert)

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
