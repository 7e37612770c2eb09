"""The Python expression for one step. Most steps are calls; common ones have faster forms.

In a program every scalar is a Python number, as it is inside a Value, so float32 stays float32.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..core.detours.replay import is_built_in
from ..core.support.registry import PRIMITIVES
from ..tracing.tape import GUARD, Step
from .symbolic import is_library_step


class Namer(Protocol):
    """How an expression refers to objects outside it."""

    def literal(self, x: object) -> str: ...
    def bind(self, x: object, hint: str) -> str: ...


_OPERATORS = {"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "negative": "-{}"}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_PYTHON_TYPES = {"f": "float", "i": "int", "u": "int", "b": "bool"}
_ALLOCATING = {"matmul", "embed", "stack", "concatenate", "sum", "where"}


def _built_in_name(step: Step) -> str:
    primitive = step.primitive
    return primitive.name if primitive and is_built_in(primitive) else ""


def owns_its_result(step: Step) -> bool:
    """Whether a step always returns a new array, and never a view of an input or a constant."""
    name = _built_in_name(step)
    return name in _ALLOCATING or bool(name and isinstance(PRIMITIVES[name].forward, np.ufunc))


def expression_for(step: Step, operands: list[str], sources: list[Step], writer: Namer) -> str:
    """The expression for `step`, given its operands' texts and steps."""
    name, primitive = _built_in_name(step), step.primitive
    assert primitive is not None
    scalars = not any(source.shape for source in sources)
    if name in _OPERATORS and step.dtype != bool:
        return _OPERATORS[name].format(*operands)
    if scalars and (name in _COMPARISONS or primitive is GUARD):
        return f"({operands[0]} {_COMPARISONS.get(name, '==')} {operands[1]})"

    forward = primitive.forward if is_library_step(step) else _checked(step)
    expression = _array_method(name, step, operands, sources, writer) if not scalars else None
    if expression is None:
        options = [f"{key}={writer.literal(value)}" for key, value in step.params.items()]
        expression = f"{writer.bind(forward, primitive.name)}({', '.join(operands + options)})"
    if step.shape:
        return expression
    expression = f"{_PYTHON_TYPES[step.dtype.kind]}({expression})"
    if name == "divide":  # Python's own is quicker, but raises at 0
        return f"{operands[0]} / {operands[1]} if {operands[1]} else {expression}"
    return expression


def _array_method(
    name: str, step: Step, operands: list[str], sources: list[Step], writer: Namer
) -> str | None:
    x, params = operands[0], step.params
    if name == "reshape":
        return f"{x}.reshape({step.shape})"
    if name == "transpose":
        return f"{x}.T" if params["axes"] == (1, 0) else f"{x}.transpose({params['axes']})"
    if name == "index" and len(operands) == 1:
        key = (slice(None),) * params["leading"] + params["key"]
        return f"{x}[{writer.literal(key)}]"
    # `dot` is faster, but it treats a single element as a scale factor. BLAS skips a factor of
    # zero, which would hide a NaN.
    if name == "matmul" and all(
        len(s.shape) <= 2 and math.prod(s.shape) > 1 and s.dtype == step.dtype for s in sources
    ):
        return f"{x}.dot({operands[1]})"
    if name == "power" and operands[1] == "2" and sources[0].dtype == step.dtype:
        return f"{x} * {x}"
    if name == "sum":
        reduce = writer.bind(_SUM, "sum")
        return f"{reduce}({x}, {params['axis']}, None, None, {params['keepdims']})"
    return None


_SUM = np.add.reduce


def _checked(step: Step) -> Callable[..., object]:
    """A user's function, with a check that its result has the shape that was traced."""
    primitive = step.primitive
    assert primitive is not None

    def call(*operands: object, **params: object) -> object:
        out = primitive.forward(*operands, **params)
        if np.shape(out) != step.shape:
            raise ValueError(
                f"{primitive.name} gave the shape {np.shape(out)}, but {step.shape} when it was "
                "traced. A compiled function needs shapes that do not depend on the numbers."
            )
        return out

    return call
