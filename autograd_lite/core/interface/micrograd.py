"""micrograd's way to add an operation: a Value with `_children` and an assigned `_backward`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..backward import Cotangents, add_to_grads, shares
from ..detours.replay import as_it_ran
from ..node import Call, Node, tick
from ..primitive import Primitive
from ..support.collector import reveal
from ..support.messages import user_line
from ..support.modes import current
from ..support.reading import shape_of
from ..value import GRADIENT_LOCK, Value

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "relu": "ReLU"}


@dataclass(eq=False, repr=False)
class Closure(Primitive):
    """An operation known only by a function that adds into its children's `.grad`."""


def _set_children(node: Any, children: Iterable[Value], name: str = "") -> None:
    children = tuple(dict.fromkeys(children))
    if not all(isinstance(child, Value) for child in children):
        kinds = ", ".join(type(child).__name__ for child in children)
        raise TypeError(
            f"`_children` must be Values, but got {kinds}. To name a Value use label=..., and to "
            "add an operation on arrays use ag.primitive."
        )
    name = name or node.op or "custom"
    if current().trace is not None:
        raise _first_order_only(name)
    reveal(node, children)
    node.op = name
    if any(child._serial > node._serial for child in children):  # else it may have been used
        node._serial = tick()
    node._left = node._right = node._left_slope = node._right_slope = None
    params = {"node": None, "closure": None}
    primitive = Closure(name, float, joint=partial(_run_closure, name))
    node._call = Call(
        primitive, children, [child._numbers for child in children], params, node._numbers
    )


def _set_closure(node: Value, closure: Callable[[], None]) -> None:
    if node.op is None:
        return  # a leaf has nothing to pass a gradient to
    if node._call is None or not isinstance(node._call.primitive, Closure):
        _set_children(node, node.parents, node.op)
    assert node._call is not None
    node._call.params.update(node=node, closure=closure)
    reveal(node, closure)


def _get_closure(node: Value) -> Callable[[], None]:
    if node._call is not None and isinstance(node._call.primitive, Closure):
        return node._call.params["closure"] or (lambda: None)
    # The call is read now, because the user may go on to assign a wrapper of this step.
    call = as_it_ran(node, record=False, quick=True)

    def step() -> None:
        cotangents, parents = Cotangents({}), {x for x in call.operands if isinstance(x, Node)}
        g: Any = np.float64(node.grad)
        with np.errstate(all="ignore"):
            for _, operand, share in shares(call, g, parents):
                cotangents.add(operand, share)
        add_to_grads({parent: cotangents.take(parent) for parent in parents})

    return step


def _symbol(node: Value) -> str:
    if node.op == "power" and not isinstance(exponent := node._operands[1], Node):
        return f"**{exponent:g}"
    return _SYMBOLS.get(node.op or "", node.op or "")


def _rename(node: Value, name: str) -> None:
    if node._call is not None and isinstance(node._call.primitive, Closure):
        node.op = name
    elif node.op is not None:
        raise AttributeError(f"The built-in {node.op} cannot be renamed. Set .label instead.")


def _first_order_only(name: str) -> TypeError:
    return TypeError(
        f"The operation {name!r} has an assigned _backward, which gives first derivatives only; "
        f"the call at {user_line()} needs more. Declare it with ag.primitive to nest or compile it."
    )


def _run_closure(name: str, g: Any, out: Any, *inputs: Any, node: Any, closure: Any) -> Any:
    """Run the closure on blank `.grad`s, read them, and put the old ones back."""
    if isinstance(g, Node) or isinstance(out, Node):
        raise _first_order_only(name)
    if closure is None:
        raise RuntimeError(
            f"The operation {name!r} has _children but no _backward, so their gradient would be "
            "lost. Assign its _backward, or declare it with ag.primitive."
        )
    if shape_of(g):
        rows = [_run_closure(name, row, out, *inputs, node=node, closure=closure) for row in g]
        return list(np.moveaxis(np.array(rows), 1, 0))
    children = node._call.operands
    if not np.array_equal([x._numbers for x in (node, *children)], [out, *inputs], equal_nan=True):
        raise RuntimeError(
            f".data was assigned after {name!r} ran, and its _backward would read the new number. "
            "Call backward() before assigning, or run the computation again."
        )
    with GRADIENT_LOCK:
        earlier = [(x, x._grad) for x in (node, *children)]
        try:
            node._grad = float(g)
            for child in children:
                child._grad = 0.0
            closure()
            return [child.grad for child in children]
        finally:
            for x, grad in earlier:
                x._grad = grad


Value._prev = property(lambda node: set(node.parents), _set_children)  # type: ignore[assignment, misc]
Value._op = property(_symbol, _rename)  # type: ignore[assignment]
Value._backward = property(_get_closure, _set_closure)  # type: ignore[assignment]
