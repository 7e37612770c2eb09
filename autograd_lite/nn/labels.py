"""Class labels that are text."""

from __future__ import annotations

import reprlib

import numpy as np

from ..core.support.operands import holds_nodes


def numbered(t: object, known: np.ndarray | None, count: int) -> tuple[object, np.ndarray | None]:
    """Text labels as class numbers, and the `count` classes: those `known`, or t's own, sorted.

    Targets that are not text come back as they are.
    """
    if holds_nodes(t) or (isinstance(t, np.ndarray) and t.dtype.kind in "fiub"):
        return t, known
    table = np.atleast_1d(np.asarray(t, dtype=object))
    is_text = [isinstance(label, str) for label in table.flat]
    if not any(is_text):
        return t, known
    if table.size != len(table):
        raise ValueError(f"Text labels must be one for each row, but have shape {table.shape}.")
    labels = table.ravel().tolist()
    if not all(is_text):
        row = is_text.index(False)
        raise ValueError(
            f"The labels are text, but row {row} has {labels[row]!r}. Drop or fill missing labels."
        )
    classes = sorted(set(map(str, labels))) if known is None else list(map(str, known))
    if len(classes) == 1:
        raise ValueError(
            f"The labels have only one class, {classes[0]!r}. Give examples of two or more."
        )
    if len(classes) != count:
        raise ValueError(
            f"There are {len(classes)} classes, {reprlib.repr(classes)}, but the outputs are for "
            f"{count}. Give a softmax one output for each, or name them all in model.classes."
        )
    number = {label: i for i, label in enumerate(classes)}
    for row, label in enumerate(labels):
        if label not in number:
            raise ValueError(
                f"The label {str(label)!r} in row {row} was not seen in training, whose classes "
                f"were {reprlib.repr(classes)}. Drop the row, or fit a new model."
            )
    return np.array([number[label] for label in labels]), np.array(classes)
