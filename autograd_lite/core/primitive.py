"""An operation with its derivative rules, and what happens when it meets a node."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from .modes import current
from .nans import check_forward
from .node import PROXY, REAL, STRONG, Call, Leaf, Node, latest, tick
from .operands import converted, held, protect
from .registry import FUNCTIONS, PRIMITIVES
from .tensor import Tensor
from .value import Value

Rule = Callable[..., object]
_new, _CONSTANT = Node.__new__, Leaf.CONSTANT
_SCALARS = {float, int, bool, *(np.dtype(code).type for code in "?bhilqpBHILQPefdg")}


@dataclass(eq=False, repr=False)
class Primitive:
    """A function of plain numbers, `forward(*operands, **params)`, and its derivative.

    `rules` has one `rule(g, out, *operands, **params)` per operand: the operand's share of the
    cotangent `g`, or None where the derivative is zero. Rules are called with arrays, or with
    nodes to be differentiated in turn, and `g` may have extra leading axes. The engine undoes
    broadcasting. Users call `ag.primitive(np.exp, lambda g, out, x: g * out)`, which also checks
    their rules. The keywords below are optional: docs/architecture.md explains them.
    """

    name: str
    forward: Callable[..., Any]
    rules: tuple[Rule | None, ...] = ()
    _: KW_ONLY
    joint: Callable[..., Any] | None = None  # in place of `rules`: one that returns every share
    selective: bool = False  # `joint` is costly, and is also told which shares are `wanted`
    query: bool = False  # has no derivative, and gives a plain result: comparisons, argmax
    linear: bool = False  # its rules read only shapes, and operands that have no rule
    algebra: Literal["", "moves", "sums", "bilinear"] = ""  # what `forward` does to elements
    formula: Callable[..., Any] | None = None  # `forward` with no branch: see ops/formulas.py
    acts_on: int | Literal["axis"] | None = None  # its last axes, or `axis`; the others never mix
    # Which operand elements each result depends on, so that an unused NaN can be left out.
    structure: Literal["elementwise", "moves", "bilinear", "coupled"] = "coupled"
    selects: Literal["", "by index", "by value"] = ""
    reach: tuple[Rule, ...] = ()

    def __call__(self, *operands: Any, **params: Any) -> Any:
        """The plain result for plain operands. If a node is among them, a new node."""
        inputs = []
        roles = 0  # of the nodes among the operands
        borrowed = False  # whether the user could change one of the inputs later
        for operand in operands:
            if isinstance(operand, Node):
                if operand._link is not None and latest(operand) is not operand:
                    return self(*map(latest, operands), **params)
                roles, borrowed = roles | operand._role, borrowed or operand._exposed
                operand = operand._numbers
            elif type(operand) is np.ndarray and operand.dtype.kind in "fiub":
                borrowed = True
            elif type(operand) not in _SCALARS:
                return self(*converted(self, operands), **params)
            inputs.append(operand)
        if not roles:
            return self.forward(*inputs, **params)
        mode = current()
        if roles & STRONG and mode.transform and self.structure == "elementwise":  # noqa: SIM102
            if wider := mode.transform.promoted(operands, inputs):
                return self(*wider, **params)
        if self.query and mode.trace is None:
            out = self.forward(*inputs, **params)
            return out.item() if roles & REAL and isinstance(out, np.number) else out
        if borrowed:
            protect(self, operands, inputs, mode)
        trace = mode.trace
        out = self.forward(*inputs, **params) if trace is None else trace.run(self, inputs, params)
        if borrowed and type(out) is np.ndarray and (out.base is not None or out is inputs[0]):
            out = out.copy("K")
        call = Call(self, operands, inputs, params, out)
        if mode.checking:
            check_forward(call)
        node = new_node(out, call, _CONSTANT, PROXY if self.query else roles)
        return node if mode.ordinary or mode.recording else cut(node, Leaf.UNRECORDED)

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def new_node(numbers: Any, call: Call | None = None, leaf: Leaf = _CONSTANT, roles: int = 0) -> Any:
    """A node around numbers that nobody else will write to. With no call it is a leaf."""
    node: Any
    mode = current()
    transform = mode.transform
    if transform is not None and call is not None and not roles:
        for operand in call.operands:
            roles |= getattr(operand, "_role", 0)
    real = transform is None or roles & REAL
    if type(numbers) is np.ndarray and numbers.ndim:
        node = _new(Tensor if real else transform.array_class)  # type: ignore[union-attr]
        node.shape, node._link, node._exposed = numbers.shape, None, False
    else:
        node = _new(Value if real else transform.scalar_class(numbers, call))  # type: ignore[union-attr]
        numbers = float(numbers) if isinstance(numbers, float) else np.asarray(numbers).item()
        node.op = call and call.primitive.name
        node._a = node._b = node._da = node._db = node._mark = None
        if not real and mode.recording:
            transform.scalars.append(node)  # type: ignore[union-attr]
    node._numbers, node._call, node._leaf = numbers, call, leaf
    node._grad, node._serial, node.scope = None, tick(), mode.scope
    if mode.trace is not None:
        mode.trace.made(node)
    return node


def declare(
    name: str, forward: Rule, *rules: Rule | None, serves: Iterable[Hashable] = (), **traits: Any
) -> Primitive:
    """Register a built-in primitive. It also becomes the node version of each key in `serves`."""
    primitive = PRIMITIVES[name] = Primitive(name, forward, rules, **traits)
    FUNCTIONS.update(dict.fromkeys(serves, primitive))
    return primitive


_stopped = declare("stop_gradient", lambda x: x, None, structure="elementwise")


def cut(node: Node, kind: Leaf) -> Node:
    """A node with the same numbers, through which no gradient passes."""
    numbers = held(node)  # in a trace they vary, so there the link stays, with no rule
    call = None if current().trace is None else Call(_stopped, (node,), (numbers,), {}, numbers)
    return new_node(numbers, call, kind, node._role)
