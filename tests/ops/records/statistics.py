"""Weighted means, variances, covariances and correlations."""

import numpy as np

from tests.ops.record import POSITIVE, Record

SPREADS = [
    {},
    {"axis": (0, -1), "ddof": 1, "keepdims": True},
    {"axis": 1, "where": np.array([[True], [False], [True]]), "correction": 0.5},
]
GAPS = np.array([0, np.nan, 0, 0], np.float32)

RECORDS = [
    Record(np.average, (2, 3), variants=[{}, {"axis": 0, "returned": True}]),
    Record(
        np.average,
        shapes=[[(2, 3, 2), (2, 3, 2)], [(2, 3, 2), (3, 2)]],
        call=lambda a, weights: np.average(a, (1, 0), weights, returned=True),
        domain=POSITIVE,
    ),
    Record(np.var, (2, 3, 2), variants=SPREADS),
    Record(np.std, (2, 3, 2), variants=SPREADS),
    Record(np.std, (2, 3), (2, 1), call=lambda a, mean: np.std(a, 1, mean=mean)),
    Record(np.nanvar, (2, 4), call=lambda x: np.nanvar(x + GAPS, 1, ddof=1)),
    Record(np.nanstd, (2, 4), call=lambda x: np.nanstd(x + GAPS, 1)),
    Record(np.cov, shapes=[[(4,)], [(2, 3), (3,)]]),
    Record(np.cov, (3, 2), variants=[{"rowvar": False, "bias": True}, {"fweights": [1, 3]}]),
    Record(
        np.cov,
        (2, 3),
        (3,),
        call=lambda m, weights: np.cov(m, fweights=[2, 1, 3], aweights=weights),
        domain=POSITIVE,
    ),
    Record(np.corrcoef, shapes=[[(2, 4)], [(4,), (4,)]]),
    Record(np.bincount, (4,), call=lambda weights: np.bincount([2, 0, 2, 3], weights, 5)),
]
