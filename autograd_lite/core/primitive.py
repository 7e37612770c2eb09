"""An operation with its derivative rules, and what happens when it meets a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from .discrete import Discrete
from .modes import current, user_line
from .node import Node, tick
from .operands import as_operand, snapshot
from .registry import FUNCTIONS, PRIMITIVES
from .tensor import Tensor
from .value import Value

Rule = Callable[..., Any]
_SCALARS = (float, int, np.floating, np.integer, np.bool_)
_new = object.__new__


@dataclass(slots=True, eq=False)
class Call:
    """One application of a primitive, with the numbers as they were when it ran."""

    primitive: Primitive
    operands: tuple[Any, ...]  # nodes and constants
    inputs: Sequence[Any]  # their numbers
    params: dict[str, Any]
    out: Any
    line: str | None = None  # the user's line, where something may have to name it


@dataclass(eq=False, repr=False)
class Primitive:
    """A function of plain numbers, `forward(*operands, **params)`, and its derivative.

    `rules` has one `rule(g, out, *operands, **params)` per operand: the operand's share of the
    cotangent `g`, or None where the derivative is zero. Rules are called with arrays, or with
    nodes to be differentiated in turn, and `g` may have extra leading axes. The engine undoes
    broadcasting. docs/architecture.md shows how to declare one.
    """

    name: str
    forward: Callable[..., Any]
    rules: tuple[Rule | None, ...] = ()
    _: KW_ONLY
    # In place of `rules`, for any number of operands: one rule that returns every share.
    joint: Rule | None = None
    # The rules read only shapes, and operands that have no rule; so the others need no copy.
    linear: bool = False
    # Has no derivative, and outside a trace gives a plain result: comparisons, argmax.
    query: bool = False
    # Which operand elements each result element depends on; selection.py reads these three.
    structure: Literal["elementwise", "moves", "bilinear", "coupled"] = "coupled"
    selects: Literal["", "by index", "by value"] = ""
    reach: tuple[Rule, ...] = ()

    def __call__(self, *operands: Any, **params: Any) -> Any:
        inputs = []
        has_node = borrowed = False
        for operand in operands:
            if isinstance(operand, Node):
                has_node = True
                borrowed = borrowed or operand._exposed
                inputs.append(operand._data)
            elif type(operand) is np.ndarray and operand.dtype.kind in "fiub":
                borrowed = True
                inputs.append(operand)
            elif isinstance(operand, _SCALARS):
                inputs.append(operand)
            else:
                return self(*map(as_operand, operands), **params)
        if not has_node:
            return self.forward(*inputs, **params)

        mode = current()
        tracing = mode.trace is not None
        if self.query and not tracing:
            out = self.forward(*inputs, **params)
            return out.item() if isinstance(out, (np.integer, np.floating)) else out
        if borrowed and (tracing or mode.recording):
            self._protect(operands, inputs, everything=tracing or not self.linear)
        out = self.forward(*inputs, **params)
        if borrowed and type(out) is np.ndarray and _may_alias(out, inputs):
            out = out.copy()

        call = Call(self, operands, inputs, params, out)
        if mode.ordinary:
            return new_node(out, call, mode.scope)
        if mode.checking:
            call.line = user_line()
            _refuse_nan(call)
        if mode.recording:
            return new_node(out, call, mode.scope)
        return stop_gradient(new_node(out, call, mode.scope))

    def _protect(self, operands: tuple[Any, ...], inputs: list[Any], everything: bool) -> None:
        """Replace the inputs that a rule will read, and that the caller could change, by copies."""
        for i, operand in enumerate(operands):
            borrowed = (
                operand._exposed if isinstance(operand, Node) else type(operand) is np.ndarray
            )
            if borrowed and (everything or self._reads(i, inputs[i])):
                inputs[i] = snapshot(inputs[i])

    def _reads(self, position: int, array: np.ndarray) -> bool:
        return self.rules[position] is None if self.rules else array.dtype.kind != "f"

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def _may_alias(out: np.ndarray, inputs: list[Any]) -> bool:
    return out.base is not None or out is inputs[0]


def new_node(data: Any, call: Call | None = None, scope: tuple[str, ...] = ()) -> Any:
    """A node around numbers that nobody else will write to. With no call it is a leaf."""
    node: Any
    if type(data) is np.ndarray and data.ndim:
        node = _new(Tensor)
        node.shape = data.shape
        node._exposed = node._grad_exposed = False
    else:
        real = isinstance(data, float) or np.asarray(data).dtype.kind == "f"
        node = _new(Value if real else Discrete)
        data = float(data) if real else np.asarray(data).item()
        node._a = node._b = node._da = node._db = None
    node._data = data
    node._call = call
    node._grad = None
    node._serial = tick()
    node.scope = scope
    node.op = None if call is None else call.primitive.name
    return node


def declare(
    name: str, forward: Callable[..., Any], *rules: Rule | None, serves: Any = (), **traits: Any
) -> Primitive:
    """Register a built-in primitive. It also becomes the node version of each key in `serves`."""
    primitive = PRIMITIVES[name] = Primitive(name, forward, rules, **traits)
    FUNCTIONS.update(dict.fromkeys(serves, primitive))
    return primitive


def _refuse_nan(call: Call) -> None:
    if np.isnan(call.out).any():
        given_nan = any(np.isnan(x).any() for x in call.inputs)
        cause = "An operand was already NaN" if given_nan else "An operand is outside its domain"
        raise FloatingPointError(
            f"{call.primitive.name} gave NaN in the forward pass at {call.line}. {cause}: "
            + ", ".join(np.array2string(np.asarray(x), threshold=8) for x in call.inputs[:3])
        )


def _same(x: Any) -> Any:
    return x


identity = declare("identity", _same, lambda g, out, x: g, linear=True, structure="moves")
_stopped = declare("stop_gradient", _same, None, structure="elementwise")


def alias(node: Node, data: Any) -> Any:
    """A new node that passes its gradient to `node`, and holds `data`."""
    return new_node(data, Call(identity, (node,), (data,), {}, data), current().scope)


def stop_gradient(x: Any) -> Any:
    """The same numbers, with no derivative. A node gives a node; plain data stays plain.

    >>> ag.grad(lambda x: x * ag.stop_gradient(x))(3.0)
    3.0
    """
    x = as_operand(x)
    if not isinstance(x, Node):
        return x
    mode = current()
    data = x._data.copy() if x._exposed else x._data
    call = None if mode.trace is None else Call(_stopped, (x,), (data,), {}, data)
    return new_node(data, call, mode.scope)
