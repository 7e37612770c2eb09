"""The one place where inputs, targets and options are checked and given their clean form."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.modes import current
from ..core.node import Node, data_of
from ..core.operands import as_floats, as_operand, holds_nodes

if TYPE_CHECKING:
    from .models import Model

_RECODE = "Number the classes from 0 with: classes, t = np.unique(t, return_inverse=True)."


class Examples(NamedTuple):
    """Checked data. `t` and `sigma` are (N, K); `columns` are a frame's names, or None."""

    X: Any
    t: Any
    sigma: Any = None
    columns: tuple[str, ...] | None = None

    def rows(self, chosen: Any) -> Examples:
        """Some of the examples."""
        sigma = None if self.sigma is None else self.sigma[chosen]
        return Examples(self.X[chosen], self.t[chosen], sigma, self.columns)


def examples(model: Model, X: Any, t: Any, sigma: Any = None, *, graph: bool = False) -> Examples:
    """Check a data set against a model. The result shares no memory with the caller's arrays."""
    inputs = as_inputs(model, X, graph=graph)
    targets = as_targets(model, t, (len(inputs), model._output_width(inputs)), graph=graph)
    if sigma is not None:
        if model.loss != "sum_of_squares":
            raise ValueError(f"sigma needs the sum_of_squares loss, not {model.loss}. Omit it.")
        sigma = as_deviations(sigma, targets.shape, "sigma", graph=graph)
        refuse_rows(sigma == 0, "sigma must be positive, but is 0", "Give its real error.")
    return Examples(inputs, targets, sigma, column_names(X))


def column_names(X: Any) -> tuple[str, ...] | None:
    """A data frame's column names, or None for other data."""
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def as_inputs(model: Model, X: Any, *, graph: bool = False) -> Any:
    """`X` as the model takes it: (N, D) for a network, and in its own shape for other models."""
    names = column_names(X)
    if names is not None and model.columns is not None and names != model.columns:
        raise ValueError(
            f"X must have the columns that the model was fitted with, {list(model.columns)}, but "
            f"has {list(names)}. Select them in that order with X[list(model.columns)]."
        )
    X = as_finite(X, "X", graph=graph)
    shape = model.input_shape
    if shape is None:
        return X
    width = math.prod(shape)
    given = X.shape[1:]
    if given not in (shape, (*shape, 1), (width,)) and (*given, 1) != shape:
        remedy = "Write X[None] for one example." if X.size == width else "Put examples in rows."
        raise ValueError(
            f"X must have shape (N, {', '.join(map(str, shape))}) for this network, but has shape "
            f"{X.shape}. {remedy}"
        )
    return X if given == (width,) else X.reshape(len(X), width)


def as_targets(model: Model, t: Any, shape: tuple[int, int], *, graph: bool = False) -> Any:
    """`t` with the outputs' shape (N, K). Class labels become rows of the identity."""
    count, width = shape
    try:
        t = as_finite(t, "t", graph=graph)
    except TypeError as problem:
        if model.output == "identity" or holds_nodes(t):
            raise
        raise TypeError(f"{problem} {_RECODE}") from None
    if len(t) != count:
        raise ValueError(f"X has {count} rows, but t has {len(t)}. Give one target for each row.")
    if t.ndim == 1:
        t = t.reshape(count, 1)
    if model.output == "softmax" and t.shape == (count, 1):
        t = (t == np.arange(width)) * 1.0
        fault = f"Labels must be whole numbers from 0 to {width - 1}, but t has another"
        refuse_rows(t.sum(axis=1) == 0, fault, _RECODE)
        return t
    if t.shape != shape:
        raise ValueError(
            f"The model's outputs have shape {shape}, but t has shape {t.shape}. "
            "Give one column of targets for each output."
        )
    if model.loss == "cross_entropy":
        fault = "Cross-entropy needs targets from 0 to 1, but t has another"
        refuse_rows((t < 0) | (t > 1), fault, _RECODE)
        if model.output == "softmax":
            fault = "A softmax's targets must sum to 1, but do not"
            refuse_rows(abs(t.sum(axis=1) - 1) > 1e-5, fault, "For several labels use sigmoid.")
    return t


def as_deviations(std: Any, shape: tuple[int, ...], name: str, *, graph: bool = False) -> Any:
    """Standard deviations for an array of `shape`, from one number, or one per row or column."""
    std = as_finite(std, name, graph=graph)
    count, width = shape
    if std.shape == (count,) and count == width > 1:
        raise ValueError(
            f"{name} of shape {std.shape} could be one for each row or for each column. "
            f"Give it the shape {(count, 1)} or {(1, width)}."
        )
    if std.ndim == 1:
        std = std.reshape((count, 1) if len(std) == count else (1, -1))
    if std.ndim != 2 or std.shape[0] not in (1, count) or std.shape[1] not in (1, width):
        raise ValueError(
            f"{name} must be one number, one for each of the {count} rows or {width} columns, or "
            f"have shape {shape}, but it has {std.size} numbers."
        )
    refuse_rows(std < 0, f"{name} cannot be negative, but is", "Give standard deviations.")
    return np.broadcast_to(std, shape)


def as_finite(data: Any, name: str, *, graph: bool = False) -> Any:
    """Finite float64 numbers with at least one row. With `graph`, nodes stay nodes."""
    if holds_nodes(data):
        array = as_operand(data) if graph else _numbers_in(as_operand(data), name)
    else:
        try:
            array = as_floats(data, name).astype(float, copy=False)
        except (TypeError, ValueError):
            _name_bad_row(data, name)
            raise
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}. Give at least one row.")
    if array.ndim == 0:
        array = array.reshape(1)
    if not isinstance(array, Node):
        refuse_rows(~np.isfinite(array), f"{name} has a NaN or an infinity", "Drop or fill it.")
    return array


def _numbers_in(node: Node, name: str) -> np.ndarray:
    if current().differentiating or current().trace is not None:
        raise TypeError(
            f"{name} is being differentiated or compiled, but this function gives plain numbers "
            "and would lose its gradient. Use model(X, w) or nn.error, which stay on the graph."
        )
    return np.array(data_of(node), float)


def _name_bad_row(data: Any, name: str) -> None:
    """Raise for the first row that is ragged or holds something other than a real number."""
    table = np.asarray(data, dtype=object)
    for i, row in enumerate(table if table.ndim else ()):
        if np.shape(row) != np.shape(table[0]):
            raise ValueError(
                f"The rows of {name} must have one length, but row {i} has shape {np.shape(row)} "
                f"and row 0 has {np.shape(table[0])}."
            ) from None
        for item in np.asarray(row, dtype=object).flat:
            if not isinstance(item, numbers.Real | np.bool_):
                missing = item is None or repr(item) == "<NA>"
                raise (ValueError if missing else TypeError)(
                    f"{name} must hold real numbers, but row {i} has {item!r}. Drop or fill "
                    "missing entries, and code categories as numbers."
                ) from None


def refuse_rows(bad: Any, problem: str, remedy: str) -> None:
    """Raise if any element of `bad` is true, naming the first such row."""
    if bad.any():
        row, *column = np.argwhere(bad._numbers if isinstance(bad, Node) else bad)[0]
        place = f", column {column[0]}" if bad.ndim == 2 and bad.shape[1] > 1 else ""
        raise ValueError(f"{problem} in row {row}{place}. {remedy}")


def require_choice(name: str, given: Any, choices: Collection[str]) -> None:
    """Refuse an option that is not one of the known names."""
    if not isinstance(given, str) or given not in choices:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}, but got {given!r}."
        )


def as_count(name: str, given: Any, least: int = 1) -> int:
    """A whole number that is at least `least`."""
    if isinstance(given, bool) or not isinstance(given, numbers.Integral) or given < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, but got {given!r}.")
    return int(given)


def as_amount(name: str, given: Any, *, zero: bool = False) -> float:
    """A finite positive number, which may be 0 if `zero`."""
    given = given[()] if isinstance(given, np.ndarray) else given
    number = float(given) if isinstance(given, numbers.Real) else math.nan
    if not (0 < number < math.inf or (zero and number == 0)):
        kind = "a finite number, 0 or more" if zero else "a finite positive number"
        raise ValueError(f"{name} must be {kind}, but got {given!r}.")
    return number
