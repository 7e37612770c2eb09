"""Indexing. test_indexing.py draws many more keys."""

import operator

import numpy as np

from tests.ops.record import Record

KEYS = [
    (-1, slice(None, None, -2), None),
    (1, 2, 0),
    (0, slice(None), [1, 1, 0]),  # NumPy moves this list's axis to the front
    (..., np.array([[True, False], [False, False], [True, True]])),
]

RECORDS = [
    Record(
        operator.getitem, (2, 3, 2), call=lambda x, key: x[key], variants=[{"key": k} for k in KEYS]
    ),
    Record([], (4,), call=lambda x: x[1:] * x[:-1] * x[[0, 0, 3]] * x[2]),
]
