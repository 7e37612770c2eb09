"""Picking, repeating and rearranging elements."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.ops.record import Record

RECORDS = [
    Record(np.roll, (2, 3), variants=[{"shift": 2}, {"shift": (1, -1), "axis": (0, -1)}]),
    Record(np.rot90, (2, 3, 1), variants=[{"k": -1, "axes": (1, 0)}]),
    Record(np.repeat, (2, 3), variants=[{"repeats": 2}, {"repeats": [2, 0, 1], "axis": -1}]),
    Record(np.delete, (2, 3), variants=[{"obj": [0, -1], "axis": 1}]),
    Record(sliding_window_view, (2, 3), variants=[{"window_shape": 2, "axis": -1}]),
    Record(np.resize, (3,), variants=[{"new_shape": (2, 4)}]),
    Record(np.insert, (2, 2), (2,), call=lambda x, values: np.insert(x, 1, values, axis=-1)),
    Record(np.flip, (2, 2, 2), variants=[{}, {"axis": (0, -1)}]),
    Record([np.flipud, np.fliplr], (2, 3)),
    Record(np.tile, (2, 2), variants=[{"reps": 2}, {"reps": (2, 1, 2)}]),
    Record(
        np.take,
        (2, 3),
        variants=[{"indices": [[5, 0], [0, -1]]}, {"indices": [4, -5], "axis": -1, "mode": "wrap"}],
    ),
    Record(np.take_along_axis, (2, 3), variants=[{"indices": np.array([[2, 2, 0]]), "axis": -1}]),
    Record(np.compress, (2, 3), call=lambda x: np.compress([True, False, True], x, axis=1)),
    Record(np.diag, shapes=[[(2,)], [(2, 3)]], variants=[{"k": 1}]),
    Record(np.diagflat, (2, 1), variants=[{"k": -1}]),
    Record([np.diagonal, np.trace], (2, 2, 3), variants=[{"offset": -1, "axis1": -1, "axis2": 0}]),
    Record([np.linalg.diagonal, np.linalg.trace], (2, 2, 3), variants=[{"offset": 1}]),
    Record([np.tril, np.triu], shapes=[[(2, 2, 3)], [(3,)]], variants=[{"k": 1}]),
]
