"""Evenly spaced points, polynomials, convolution and interpolation."""

import numpy as np

from tests.ops.record import Record

POINTS = np.array([-1.0, 0.4, 2.2, 5.0])
KNOTS = np.array([0.0, 1.0, 3.0])

RECORDS = [
    Record(
        np.linspace,
        (2,),
        (),
        variants=[{"num": 3, "axis": -1}, {"num": 2, "endpoint": False, "retstep": True}],
    ),
    Record(np.logspace, (), (), variants=[{"num": 3, "base": 2.0}]),
    Record(np.polyval, (3,), (2, 2)),
    Record(np.vander, (3,), variants=[{}, {"N": 2, "increasing": True}]),
    Record(np.convolve, (5,), (2,), variants=[{}, {"mode": "same"}, {"mode": "valid"}]),
    Record(np.correlate, shapes=[[(4,), (2,)], [(2,), (4,)]], variants=[{"mode": "same"}]),
    Record(np.interp, POINTS, KNOTS, (3,), variants=[{"left": 7.0}, {"period": 3.5}]),
]
