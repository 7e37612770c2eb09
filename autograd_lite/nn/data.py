"""Checking inputs and options, and converting them to a standard form."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.node import Node
from ..core.support.hints import Array
from ..core.support.modes import current
from ..core.support.operands import as_floats, as_operand, holds_nodes
from ..core.support.reading import data_of
from ..stored import stored
from .frames import refuse_dates, rows_of

Seed = int | np.random.Generator | np.random.SeedSequence | None
FILL_GAPS = "Drop or fill it, or give bayes.fit missing='drop'."


class WrongShape(ValueError):
    """A model's function did not return a row for each example, as when its solver fails."""


@stored
class Scaling(NamedTuple):
    """A change of units: the standardised value is `(value - mean) / scale`, column by column."""

    mean: np.ndarray
    scale: np.ndarray


@stored
class Examples(NamedTuple):
    """Checked data. `t` and `sigma` are (N, K), and the sample `weight` is (N, 1).

    `columns` are a data frame's column names, and `classes` are the labels of `t`, if they were
    text. If the errors are correlated, `decorrelation` (K N, K N) makes the residuals independent.
    """

    X: Array
    t: Array
    sigma: Array | None = None
    weight: Array | None = None
    columns: tuple[str, ...] | None = None
    classes: np.ndarray | None = None
    decorrelation: np.ndarray | None = None

    def rows(self, chosen: slice | np.ndarray) -> Examples:
        """Some of the examples, with independent errors."""
        sigma, weight = (None if x is None else x[chosen] for x in (self.sigma, self.weight))
        X = rows_of(self.X, chosen)
        return self._replace(X=X, t=self.t[chosen], sigma=sigma, weight=weight, decorrelation=None)

    def scaled(self, differences: Array) -> Array:
        """`differences` (N, K) in units of `sigma`."""
        return differences if self.sigma is None else differences / self.sigma

    def total(self, terms: Array) -> Array:
        """The sum of `terms` (N, K), each row counted as often as its weight says."""
        return np.sum(terms if self.weight is None else terms * self.weight)

    def weighted(self, roots: Array) -> Array:
        """`roots` (N, K), scaled so that their squares carry the sample weights."""
        return roots if self.weight is None else roots * np.sqrt(self.weight)

    def with_precision(self, beta: float | np.ndarray) -> Examples:
        """The same data, with each output's noise divided by the square root of its `beta`."""
        if np.all(beta == 1):
            return self
        sigma = np.ones(self.t.shape) if self.sigma is None else self.sigma
        return self._replace(sigma=sigma / np.sqrt(beta))

    @property
    def targets(self) -> float:
        """The number of data points, N K, with each row counted by its sample weight."""
        return self.t.size if self.weight is None else float(self.weight.sum()) * self.t.shape[1]


def flat_if_single(y: Array) -> Array:
    """(N, K) as users see it: flat when K is 1."""
    return y.reshape(len(y)) if y.shape[1] == 1 else y


def column_names(X: object) -> tuple[str, ...] | None:
    """A data frame's column names, or None for other data."""
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def as_deviations(
    std: ArrayLike, shape: tuple[int, ...], name: str, *, graph: bool = False
) -> Array:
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
    refuse_rows(std < 0, f"{name} is negative", "Give standard deviations.")
    return np.broadcast_to(std, shape)


def as_sample_weight(given: ArrayLike, count: int, *, graph: bool = False) -> Array:
    """How often each of `count` rows counts, as a column."""
    weight = as_finite(given, "sample_weight", graph=graph)
    if weight.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"sample_weight must have one number for each of the {count} rows, but has shape "
            f"{weight.shape}."
        )
    refuse_rows(weight < 0, "sample_weight is negative", "Give 0 to leave a row out.")
    if not (weight > 0).any():
        raise ValueError("sample_weight is zero in every row, which leaves nothing to fit.")
    return weight.reshape(count, 1)


def as_finite(data: object, name: str, *, graph: bool = False) -> Array:
    """Finite float64 numbers with at least one row. With `graph`, nodes stay nodes."""
    refuse_dates(data, name)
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
        refuse_rows(~np.isfinite(array), f"{name} has a NaN or an infinity", FILL_GAPS)
    return array


def _numbers_in(node: Node, name: str) -> np.ndarray:
    if current().differentiating or current().trace is not None:
        raise TypeError(
            f"{name} is being differentiated or compiled, but this function gives plain numbers "
            "and would lose its gradient. Use model(X, w) or nn.error, which stay on the graph."
        )
    return np.array(data_of(node), float)


def is_differentiating() -> bool:
    """Whether a transform is recording, so that returning plain numbers may lose a gradient."""
    return current().differentiating and current().recording


def require_constant(name: str, on_plain_numbers: Callable[[], object]) -> None:
    """Inside a transform, refuse a user's function that captures a node being differentiated."""
    if is_differentiating() and holds_nodes(on_plain_numbers()):
        raise TypeError(
            f"{name} uses a node that is being differentiated, but this function gives plain "
            "numbers and would lose its gradient. Use model(X, w), nn.error or nn.input_jacobian, "
            "which stay on the graph, or call this inside ag.no_grad() to get a constant."
        )


def _name_bad_row(data: object, name: str) -> None:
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
                    "missing entries (bayes.fit takes missing='drop'), and code categories as "
                    "numbers."
                ) from None


def refuse_rows(bad: Array, problem: str, remedy: str) -> None:
    """Raise if any element of `bad` is true, naming the first such row."""
    if bad.any():
        row, *column = np.argwhere(data_of(bad))[0]
        place = f", column {column[0]}" if bad.ndim == 2 and bad.shape[1] > 1 else ""
        raise ValueError(f"{problem} in row {row}{place}. {remedy}")


def require_choice(name: str, given: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of the known names."""
    if not isinstance(given, str) or given not in choices:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}, but got {given!r}."
        )


def as_count(name: str, given: object, least: int = 1) -> int:
    """A whole number that is at least `least`."""
    if isinstance(given, bool) or not isinstance(given, numbers.Integral) or given < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, but got {given!r}.")
    return int(given)


def as_fraction(name: str, given: object) -> float:
    """A number that is at least 0 and less than 1."""
    if (number := as_amount(name, given, zero=True)) >= 1:
        raise ValueError(f"{name} must be less than 1, but got {given!r}.")
    return number


def as_amount(name: str, given: object, *, zero: bool = False) -> float:
    """A finite positive number, which may be 0 if `zero`."""
    given = given[()] if isinstance(given, np.ndarray) else given
    number = float(given) if isinstance(given, numbers.Real) else math.nan
    if not (0 < number < math.inf or (zero and number == 0)):
        kind = "a finite number, 0 or more" if zero else "a finite positive number"
        raise ValueError(f"{name} must be {kind}, but got {given!r}.")
    return number
