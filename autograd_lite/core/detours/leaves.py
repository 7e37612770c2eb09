"""Checking and converting the arguments of `Value`, `Tensor` and `backward`."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...stored import stored
from .. import door
from ..node import Node
from ..support.callers import set_class
from ..support.messages import unknown_options, user_line, warn
from ..support.modes import current, unrepeatable
from ..support.operands import as_floats, as_number
from ..support.reading import Leaf, latest
from ..support.registry import FUNCTIONS
from ..tensor import Tensor, build_tensor
from ..value import Scalar, Value, build_scalar


def check_leaf_arguments(kind: str, data: object, label: object, unknown: dict[str, Any]) -> None:
    """Catch arguments that PyTorch's constructors accept, and that ours would misread."""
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


def start_value(
    leaf: Any, data: object, label: str, unknown: dict[str, Any], children: Any, op: str
) -> None:
    """Check a new Value's arguments, and convert its data to a float."""
    check_leaf_arguments("Value", data, "", unknown)
    leaf.label = label
    if current().trace is None or not isinstance(data, Node) or data.shape:
        leaf._numbers = as_number(data, "A Value")
    else:  # a traced input stands for a number
        leaf._numbers = float(data._numbers)
        leaf.op, leaf._left, leaf._left_slope = "identity", data, 1.0
    if children:
        leaf.op = op
        leaf._prev = children


def new_tensor(kind: type, data: Any, label: str, unknown: dict[str, Any]) -> Any:
    """Implement `Tensor(data, label)` for unusual arguments. In a trace, `data` may be a node."""
    check_leaf_arguments("Tensor", data, label, unknown)
    if not isinstance(data, Node) or current().trace is None:
        node: Any = Tensor.__new__(kind, as_floats(data, "A Tensor"))
    elif not data.shape:
        node = Value(data)
    else:
        node = (
            FUNCTIONS[np.astype](data, float)
            if data.dtype.kind != "f"
            else FUNCTIONS[np.copy](data)
        )
        set_class(node, Tensor)
    node.label = label
    return node


def become_leaf(node: Any, numbers: Any, kind: object, label: str = "") -> None:
    """Turn a new or existing node into a leaf that holds these numbers."""
    if isinstance(node, Tensor):
        build_tensor(node, numbers)
    else:
        build_scalar(numbers, node=node)
    node._leaf, node._label = kind, label


@stored
def restored_leaf(kind: type[Node], numbers: object, grad: object, label: str) -> Node:
    """Rebuild a pickled or copied leaf."""
    leaf = Node.__new__(kind) if issubclass(kind, Tensor) else Scalar.__new__(kind)
    leaf._become_leaf(copy.copy(numbers), Leaf.GIVEN, label)
    if grad is not None:
        leaf.grad = grad
    return leaf


def check_leaves(leaf: Node, leaves: Iterable[Node]) -> None:
    """Run the check that a constant from nn/derivatives/constants.py carries in its `_leaf`."""
    if callable(leaf._leaf):
        leaf._leaf(leaves)


def seed_for(root: Node, gradient: object) -> float | np.ndarray:
    """Return the cotangent with which `root.backward(gradient)` starts."""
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
    """Check a call of `root.backward()`, and return the root's current node and its cotangent."""
    root = latest(root)
    if unknown:
        raise unknown_options("backward()", unknown, "gradient")
    unrepeatable("backward()")
    if current().differentiating:
        raise RuntimeError(
            f"backward() at {user_line()} is inside a function that is being differentiated, "
            "where its effect on .grad would be lost. Use ag.grad there instead."
        )
    if not root._operands and root._leaf is Leaf.UNRECORDED:
        warn(
            "This result was computed under no_grad, so backward() reaches no parameter. "
            "Compute it outside the no_grad block."
        )
    return root, seed_for(root, gradient)


door.start_value = start_value
door.new_tensor = new_tensor
door.restored_leaf = restored_leaf
door.check_leaves = check_leaves
door.seed = starting_cotangent
Value._become_leaf = Tensor._become_leaf = become_leaf  # type: ignore[assignment, method-assign]
