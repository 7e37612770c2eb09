"""The errors that `detect_nan` raises at the first NaN, in the forward or the backward pass."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..node import Call, Node
from ..support.messages import user_line
from ..support.reading import data_of


def check_forward(call: Call) -> None:
    """Note the user's line in a call, and raise if its result has a NaN."""
    call.line = user_line()
    if np.isnan(call.out).any():
        given_nan = any(np.isnan(x).any() for x in call.inputs)
        cause = "An operand was already NaN" if given_nan else "An operand is outside its domain"
        raise FloatingPointError(
            f"{call.primitive.name} gave NaN in the forward pass at {call.line}. {cause}: "
            + ", ".join(np.array2string(np.asarray(x), threshold=8) for x in call.inputs[:3])
        )


def check_share(node: Node, share: object) -> None:
    """Raise if a node's contribution to an operand's gradient has a NaN."""
    if np.isnan(data_of(share)).any():
        name, line = (node._call.primitive.name, node._call.line) if node._call else (node.op, None)
        raise FloatingPointError(
            f"{name} gave NaN in the backward pass. It ran "
            + (f"at {line}." if line else "outside detect_nan; run it inside to see its line.")
            + " Its derivative is undefined there, or an infinite derivative was multiplied by 0."
        )


def check_totals(gradients: Iterable[object]) -> None:
    """Raise if a gradient has a NaN although none of its contributions had one."""
    if any(g is not None and np.isnan(data_of(g)).any() for g in gradients):
        raise FloatingPointError(
            f"add gave NaN in the backward pass at {user_line()}: infinite derivatives of "
            "opposite signs were added at one input."
        )
