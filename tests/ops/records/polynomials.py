"""Polynomials, and linear systems with more than two axes."""

import numpy as np

from tests.ops.record import POSITIVE, Record

CUBIC = np.poly([-2.0, 0.5, 3.0])

RECORDS = [
    Record([np.polyadd, np.polysub, np.polymul], (2,), (3,)),
    Record(np.polydiv, (4,), (2,), domain=POSITIVE, float32=False),
    Record(np.polyder, (4,), variants=[{}, {"m": 2}], float32=False),
    Record(np.polyint, (2,), variants=[{}, {"m": 2, "k": [1.0, 3.0]}], float32=False),
    Record(np.roots, (4,), prepare=lambda p: CUBIC + p / 10),
    Record(np.poly, shapes=[[(3,)], [(3, 3)]]),
    Record(
        np.polyfit,
        shapes=[[(5,), (5,)], [(4,), (4, 2)]],
        variants=[{"deg": 2}, {"deg": 1, "cov": True}],
        float32=False,
    ),
    Record(np.linalg.tensorsolve, (2, 2, 4), (2, 2)),
    Record(np.linalg.tensorinv, (2, 2, 4)),
    Record(np.linalg.cond, (3, 3), variants=[{}, {"p": "fro"}, {"p": 1}]),
]
