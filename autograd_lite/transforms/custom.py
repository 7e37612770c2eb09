"""Users' own operations."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.node import Node, shape_of
from ..core.operands import as_floats, as_operand, holds_nodes
from ..core.primitive import Primitive, Rule
from ..core.tensor import Tensor
from ..ops.declaring import batch_of


def primitive(
    forward: Callable[..., Any],
    *rules: Rule | None,
    name: str | None = None,
    elementwise: bool = False,
) -> Callable[..., Any]:
    """Make `forward`, a function of plain numbers, differentiable.

    Give one `rule(g, out, *args)` per argument, returning `g` times the derivative by it, or None
    for an argument that is a constant. Keyword arguments go to all of them. Rules written with
    NumPy's functions also give higher orders and compile. `elementwise=True` promises that each
    result depends only on the arguments at its own position: Jacobians then need no loop over
    rows, and `np.where` can discard its NaNs.

    >>> cube = ag.primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2, name="cube")
    >>> ag.grad(ag.grad(cube))(2.0)
    12.0
    """
    if not callable(forward) or not rules or not all(r is None or callable(r) for r in rules):
        raise TypeError(
            "ag.primitive needs a function, then one rule(g, out, *args) or None per argument: "
            "ag.primitive(np.exp, lambda g, out, x: g * out)."
        )
    title = str(name or getattr(forward, "__name__", "primitive"))
    operation = Primitive(
        title,
        partial(_run, title, forward),
        tuple(partial(_share, title, rule, i, elementwise) for i, rule in enumerate(rules)),
        structure="elementwise" if elementwise else "coupled",
    )

    def call(*args: Any, **options: Any) -> Any:
        if len(args) != len(rules) or holds_nodes(list(options.values())):
            raise TypeError(
                f"{title} has {len(rules)} rules, so it takes {len(rules)} arguments by position "
                f"and no node by keyword, but got {len(args)} and the keywords {list(options)}."
            )
        # A constant that is no array (an axis, a string) reaches the functions as it came.
        fixed = {
            i: copy.copy(arg)
            for i, arg in enumerate(args)
            if rules[i] is None and not isinstance(arg, np.ndarray) and not holds_nodes(arg)
        }
        operands = [0 if i in fixed else arg for i, arg in enumerate(args)]
        return operation(*operands, fixed=fixed, options=_private(options))

    call.__name__, call.__doc__ = title, forward.__doc__
    return call


def _private(x: Any) -> Any:
    """Users' functions get copies, because they may write to their arguments."""
    if isinstance(x, dict):
        return {key: _private(item) for key, item in x.items()}
    return x.copy() if isinstance(x, (np.ndarray, list, Tensor)) else x


def _arguments(operands: tuple[Any, ...], fixed: dict[int, Any]) -> list[Any]:
    return [_private(fixed.get(i, x)) for i, x in enumerate(operands)]


def _run(name: str, forward: Any, *operands: Any, fixed: Any, options: Any) -> Any:
    out = forward(*_arguments(operands, fixed), **_private(options))
    if isinstance(out, tuple) or holds_nodes(out):
        raise TypeError(
            f"{name} must return one plain number or array, but returned {type(out).__name__}. "
            "Stack several results into one array, and pass any node that it uses as an argument."
        )
    return as_floats(out, f"The result of {name}")[()]


def _share(
    name: str, rule: Any, i: int, elementwise: bool, g: Any, out: Any, *operands: Any, **params: Any
) -> Any:
    """Call a user's rule for argument `i`, a row at a time if need be, and check its result."""
    if rule is None:
        raise TypeError(
            f"Argument {i} of {name} is marked constant (its rule is None), but got a node that "
            "needs a gradient. Give it a rule, or pass plain numbers, such as x.data."
        )
    batch = batch_of(g, out)
    if batch and not elementwise:
        return np.stack([_share(name, rule, i, False, row, out, *operands, **params) for row in g])

    recording = any(isinstance(x, Node) for x in (g, out, *operands))
    arguments = _arguments(operands, params["fixed"])
    out = np.float64(out) if type(out) is float else _private(out)
    try:
        share = rule(_private(g), out, *arguments, **_private(params["options"]))
    except TypeError as error:
        if not recording:
            raise
        raise TypeError(
            f"The rule for argument {i} of {name} failed on nodes, which higher orders, jvp and "
            f"compile pass to it. Write it with NumPy's functions. The cause: {error}"
        ) from error
    if share is None or (holds_nodes(share) and not recording):
        raise TypeError(
            f"The rule for argument {i} of {name} must return numbers, but returned {share!r}. "
            "Check its return statement, and pass any node that it uses as an argument."
        )
    share = as_operand(share) if holds_nodes(share) else as_floats(share, f"A rule of {name}")[()]
    return _conformed(share, batch, shape_of(operands[i]), shape_of(out), f"argument {i} of {name}")


def _conformed(share: Any, batch: Any, operand: Any, out: Any, whose: str) -> Any:
    shape = shape_of(share)
    stretches = len(out) >= len(operand) and all(
        n in (1, m) for n, m in zip(operand[::-1], out[::-1], strict=False)
    )
    if shape == batch + operand or (stretches and shape == batch + out):
        return share
    if shape == () and not batch:
        return np.broadcast_to(share, operand)
    raise ValueError(
        f"The rule for {whose} must return that argument's shape {operand}, but returned {shape}. "
        "Sum or reshape the result in the rule."
    )
