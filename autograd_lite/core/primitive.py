"""A primitive is an operation on arrays: a NumPy function, and a derivative rule per operand."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from . import door
from .node import Call, Node
from .support.modes import current
from .support.registry import FUNCTIONS, PRIMITIVES
from .support.traits import Traits
from .tensor import Tensor, build_tensor, is_usual
from .value import Scalar, build_scalar

Rule = Callable[..., object]


@dataclass(eq=False, repr=False)
class Primitive(Traits):
    """A function of plain numbers, `out = forward(*inputs, **params)`, and its derivative.

    Each operand has a rule, `rule(g, out, *inputs, **params)`. It takes `g`, the gradient of the
    final result with respect to `out`, and returns the gradient with respect to that operand. This
    is known as a vector-Jacobian product. A rule of None means that the derivative is zero.

    Here are three primitives. Those in ops/ are the same, but also handle batches and vectors.

    >>> from autograd_lite.core.primitive import Primitive
    >>> exp = Primitive("exp", np.exp, (lambda g, out, x: g * out,))
    >>> total = Primitive("sum", np.sum, (lambda g, out, x: g * np.ones(x.shape),))
    >>> rules = lambda g, out, a, b: g @ b.T, lambda g, out, a, b: a.T @ g
    >>> matmul = Primitive("matmul", np.matmul, rules)
    >>> W = ag.Tensor([[0.0, 0.0]])
    >>> total(exp(matmul(np.array([[3.0]]), W))).backward()
    >>> W.grad
    array([[3., 3.]])

    The base class `Traits` holds optional facts, such as `query`. A simple operation needs none.
    """

    name: str
    forward: Callable[..., Any]
    rules: tuple[Rule | None, ...] = ()
    joint: Callable[..., Any] | None = None  # or else one rule that returns a gradient per operand

    def __call__(self, *operands: Any, **params: Any) -> Any:
        """Apply the operation. The result is a new node if any operand is a node."""
        if self.query or not current().ordinary:  # a query, such as `x > 0`, gives no node
            return door.call(self, operands, params)
        has_node = False
        for operand in operands:
            if not is_usual(operand):
                return door.call(self, operands, params)
            has_node = has_node or isinstance(operand, Node)
        if not has_node:
            return self.forward(*operands, **params)
        # The ordinary case: take the numbers out, compute, and record.
        inputs = [saved_numbers(operand) for operand in operands]
        out = self.forward(*inputs, **params)
        return node_around(out, Call(self, operands, inputs, params, out))

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def saved_numbers(operand: Any) -> Any:
    """Return an operand's numbers. An array is copied, in case the user changes it later."""
    if isinstance(operand, Node):
        return operand._numbers
    return operand.copy("K") if type(operand) is ndarray else operand


def node_around(numbers: Any, call: Call | None, kind: Any = None) -> Any:
    """Wrap numbers in a Tensor, or in a Value if they have no axes. `kind` picks a subclass."""
    if type(numbers) is ndarray and numbers.ndim:
        return build_tensor(Node.__new__(kind or Tensor), numbers, call)
    number = float(numbers) if isinstance(numbers, float) else np.asarray(numbers).item()
    node = None if kind is None else Scalar.__new__(kind)
    op = None if call is None else call.primitive.name
    return build_scalar(number, op, None, None, None, None, call, node)


def declare(
    name: str, forward: Rule, *rules: Rule | None, serves: Iterable[Hashable] = (), **traits: Any
) -> Primitive:
    """Make a built-in primitive, which runs when a NumPy function in `serves` gets a node."""
    primitive = Primitive(name, forward, rules, **traits)
    PRIMITIVES[name] = primitive
    for function in serves:
        FUNCTIONS[function] = primitive
    return primitive
