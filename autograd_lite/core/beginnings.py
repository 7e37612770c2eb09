"""The unusual ways in which a node, or a backward pass, can begin; and the mistakes among them."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from .callers import set_class
from .messages import unknown_options, user_line, warn
from .modes import current, unrepeatable
from .node import Leaf, Node
from .operands import as_floats, as_number
from .registry import FUNCTIONS

Same = TypeVar("Same", bound=Node)


def check_leaf_arguments(kind: str, data: object, label: object, unknown: dict[str, Any]) -> None:
    """Catch what PyTorch's constructors take, and ours would misread."""
    if unknown:
        raise unknown_options(kind, unknown, "label")
    if isinstance(label, (type, np.dtype)):
        raise TypeError(
            f"A {kind}'s second argument is its label, but got {label}. "
            "To choose the precision, write Tensor(np.asarray(data, dtype))."
        )
    if kind == "Tensor" and type(data) is type(label) is int:
        warn(
            f"Tensor({data}, {label}) is the number {data} with the label {label}. For an array of "
            f"that shape, write Tensor(np.zeros(({data}, {label})))."
        )


def read_number(leaf: Any, data: object, unknown: dict[str, Any]) -> None:
    """Finish a new Value whose data is no plain float."""
    check_leaf_arguments("Value", data, "", unknown)
    trace = current().trace
    if trace is None or not isinstance(data, Node) or data.shape:
        leaf._numbers = as_number(data, "A Value")
    else:  # a traced input stands for a number
        leaf._numbers, leaf.op, leaf._a, leaf._da = float(data._numbers), "identity", data, 1.0


def traced_input(kind: type, data: Node, label: str) -> Any:
    """`Tensor(data)` for a traced input, which stands for an array."""
    node = FUNCTIONS[np.copy](data) if data.dtype.kind == "f" else FUNCTIONS[np.astype](data, float)
    node.label = label
    set_class(node, kind)
    return node


def in_special_mode(node: Same) -> Same:
    """A new short Value, cut off under no_grad or shown to the trace."""
    mode = current()
    if not mode.recording:
        node._become_leaf(node._numbers, Leaf.UNRECORDED)
    elif mode.trace is not None:
        mode.trace.made(node)
    return node


def seed_for(root: Node, gradient: object) -> float | np.ndarray:
    """The cotangent with which `root.backward(gradient)` starts."""
    if gradient is None:
        if root.size != 1:
            raise ValueError(
                f"backward() needs one number, but this Tensor has shape {root.shape}. Call it on "
                "a sum, pass `gradient` of that shape, or use ag.jacobian."
            )
        return np.ones(root.shape, root.dtype) if root.shape else 1.0
    seed = as_floats(gradient, "`gradient`")
    if seed.shape != root.shape:
        raise ValueError(
            f"`gradient` must have the node's shape {root.shape}, but got {seed.shape}. Reshape it."
        )
    return seed.astype(root.dtype, copy=False) if root.shape else float(seed)


def starting_cotangent(root: Node, gradient: object, unknown: dict[str, object]) -> Any:
    """`seed_for`, once it is clear that `root.backward()` can do what the user expects."""
    if unknown:
        raise unknown_options("backward()", unknown, "gradient")
    unrepeatable("backward()")
    if current().differentiating:
        raise RuntimeError(
            f"backward() at {user_line()} is inside a function that is being differentiated, "
            "where its effect on .grad would be lost. Use ag.grad there instead."
        )
    if root._call is None and root._a is None and root._leaf is Leaf.UNRECORDED:
        warn(
            "This result was computed under no_grad, so backward() reaches no parameter. "
            "Compute it outside the no_grad block."
        )
    return seed_for(root, gradient)
