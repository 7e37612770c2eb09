"""Finite differences and the trapezoid rule."""

import numpy as np

from tests.ops.record import Record

UNEVEN = np.array([0.0, 0.5, 1.5, 1.8])

RECORDS = [
    Record(np.diff, (3, 2), variants=[{}, {"n": 2, "axis": 0}, {"n": 3}]),
    Record(np.diff, (2, 3), (2, 1), call=lambda a, b: np.diff(a, prepend=b, append=1.0)),
    Record(np.ediff1d, (2, 2), variants=[{"to_begin": 1.0, "to_end": [2.0, 3.0]}]),
    Record(np.trapezoid, (2, 3), variants=[{}, {"dx": 0.3, "axis": 0}]),
    Record(np.trapezoid, shapes=[[(3, 2), (3,)], [(3, 2), (3, 2)]], variants=[{"axis": 0}]),
    Record(np.gradient, (2, 3)),
    Record(np.gradient, (3, 4), call=lambda f: np.gradient(f, 0.5, UNEVEN, edge_order=2)),
    Record(np.gradient, shapes=[[(4,), UNEVEN], [(4,), np.array(0.7)]]),
]
