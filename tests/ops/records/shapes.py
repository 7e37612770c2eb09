"""Rearranging axes, and changing precision."""

import numpy as np

from tests.ops.record import Record

RECORDS = [
    Record(np.reshape, (2, 3), call=lambda x: np.reshape(x, (3, -1), order="F")),
    Record(np.ndarray.reshape, shapes=[[(2, 3)], [(0, 2)]], call=lambda x: x.reshape(3, -1)),
    Record(np.ravel, (2, 3), variants=[{}, {"order": "F"}]),
    Record(np.transpose, (2, 3, 2), variants=[{}, {"axes": (1, -1, 0)}]),
    Record(np.ndarray.transpose, (2, 3, 1), call=lambda x: x.transpose(2, 0, 1)),
    Record(np.swapaxes, (2, 3, 2), call=lambda x: np.swapaxes(x, -1, 0)),
    Record([np.matrix_transpose, np.linalg.matrix_transpose], (2, 2, 3)),
    Record(np.moveaxis, (2, 3, 2), variants=[{"source": (0, -1), "destination": (-1, 1)}]),
    Record(np.rollaxis, (2, 3, 2), variants=[{"axis": -1}]),
    Record(np.expand_dims, (2, 3), variants=[{"axis": (0, -1)}]),
    Record(np.squeeze, (1, 3, 1), variants=[{}, {"axis": -1}]),
    Record([np.atleast_1d, np.atleast_2d, np.atleast_3d], (), (2,)),
    Record(np.broadcast_to, (3, 1), variants=[{"shape": (2, 3, 2)}]),
    Record(np.broadcast_arrays, (2, 1), (3,)),
    Record(np.meshgrid, (2,), (3,), variants=[{}, {"indexing": "ij", "sparse": True}]),
    Record(np.copy, (2,)),
    Record(np.astype, (2,), call=lambda x: np.astype(x, np.float64)),
    Record(np.ndarray.flatten, (2, 3), call=lambda x: x.flatten("F")),
    Record(np.ndarray.copy, (2, 3), call=lambda x: x.T.copy()),
    Record(np.ndarray.astype, (2,), call=lambda x: x.astype(int), query=True),
]
