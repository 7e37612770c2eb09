"""Data frames, row labels, dates and missing values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.node import Node

Outputs = Callable[[Any], np.ndarray]  # a model's outputs, as a function of its inputs


def is_frame(X: object) -> bool:
    """Whether this is a pandas DataFrame."""
    return hasattr(X, "iloc") and hasattr(X, "columns")


def require_aligned(**given: Any) -> None:
    """Refuse frames and Series whose rows have different labels, since rows pair by position."""
    labelled = [(name, x.index) for name, x in given.items() if hasattr(x, "iloc")]
    for name, index in labelled[1:]:
        first, theirs = labelled[0]
        if len(index) == len(theirs) and not index.equals(theirs):
            raise ValueError(
                f"The row labels of {first} and {name} do not align: one index begins "
                f"{list(theirs[:4])} and the other {list(index[:4])}. To pair rows by label write "
                f"{name}.loc[{first}.index], or by position {name}.to_numpy()."
            )


def refuse_dates(data: Any, name: str) -> None:
    """Refuse dates and durations, whose numbers depend on the unit in which they are stored."""
    if isinstance(data, Node):
        return
    kinds = data.dtypes if is_frame(data) else [getattr(data, "dtype", None)]
    if any(getattr(kind, "kind", "") in ("M", "m") for kind in kinds):
        raise TypeError(
            f"{name} holds dates or durations, which have no natural unit. Convert them to "
            "numbers, as in (dates - start) / np.timedelta64(1, 'D') for days."
        )


def frame_for(outputs: Outputs, frame: Any, order: tuple[str, ...] | None) -> Any:
    """The frame to pass to a model's function, or None if an array gives the same outputs.

    It has the columns named in `order`, or else those that the function reads. The other columns
    are dropped, since they may have missing values or be the targets themselves.
    """
    if order is not None:
        known = {str(name): name for name in frame.columns}
        frame = frame[[known[name] for name in order if name in known]]
    try:
        expected = outputs(frame)
    except Exception as on_frame:  # a function that is written for arrays may raise anything
        by_name = isinstance(on_frame, KeyError) and isinstance(on_frame.args[0], str)
        if by_name or (isinstance(on_frame, AttributeError) and _fails(outputs, frame)):
            on_frame.add_note(f"The frame has the columns {list(frame.columns)}.")
            raise
        return None
    if not _fails(outputs, frame, expected):
        return None
    for name in frame.columns if order is None else ():
        if not _fails(outputs, frame, expected, without=name):
            frame = frame.drop(columns=name)
    return frame.copy()


def _fails(
    outputs: Outputs, frame: Any, expected: np.ndarray | None = None, without: object = None
) -> bool:
    """Whether the function raises, or its outputs differ from those `expected`.

    It is given the frame as an array, or else the frame `without` one column.
    """
    try:
        found = outputs(frame.to_numpy(float) if without is None else frame.drop(columns=without))
    except Exception:
        return True
    if expected is None:
        return False
    return found.shape != expected.shape or not np.allclose(found, expected, 1e-12, 0, True)


def has_gaps(data: Any) -> np.ndarray:
    """For each row, whether anything in it is NaN, None or masked."""
    if hasattr(data, "isna"):
        gaps = np.asarray(data.isna())
    else:
        values = np.asarray(data, object)
        gaps = (values != values) | (values == None) | np.ma.getmask(data)  # noqa: E711
    return np.asarray(gaps.reshape(len(gaps), -1).any(axis=1))


def rows_of(data: Any, chosen: slice | np.ndarray) -> Any:
    """Some rows of an array, a list or a frame."""
    return data.iloc[chosen] if hasattr(data, "iloc") else np.asarray(data)[chosen]


def as_table(X: Any) -> np.ndarray:
    """Checked inputs as (N, D) numbers. A frame's dates become seconds, and its text a code."""
    if not is_frame(X):
        return X.reshape(len(X), -1)
    from pandas.util import hash_array

    columns = [column.to_numpy() for _, column in X.items()]
    columns = [x.astype(f"{x.dtype.kind}8[s]") if x.dtype.kind in "Mm" else x for x in columns]
    columns = [
        hash_array(x.astype(str).astype(object)) if x.dtype.hasobject else x for x in columns
    ]
    return np.array([x.astype(float) for x in columns]).reshape(len(columns), len(X)).T
