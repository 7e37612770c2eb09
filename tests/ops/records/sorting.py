"""Sorting, medians and quantiles."""

import numpy as np

from tests.ops.record import Record

GAPS = np.array([[0, np.nan, 0, 0], [np.nan, 0, 0, np.nan]], np.float32)

RECORDS = [
    Record(np.sort, (3, 3), variants=[{}, {"axis": 0}, {"axis": None}]),
    Record(np.median, (2, 3, 2), variants=[{}, {"axis": 1}, {"axis": (0, 2), "keepdims": True}]),
    Record(
        np.quantile,
        (2, 5),
        variants=[
            {"q": 0.3},
            {"q": [0, 0.4, 1], "axis": -1, "keepdims": True},
            {"q": 0.6, "axis": 1, "method": "nearest"},
            {"q": [0.35], "method": "median_unbiased"},
        ],
    ),
    Record(np.quantile, (5,), (2,), domain=[(-2, 2), (0.05, 0.95)]),
    Record(np.percentile, (4, 2), variants=[{"q": [25, 60], "axis": 0}]),
    Record(np.nanmedian, (2, 4), call=lambda x: np.nanmedian(x + GAPS, 1)),
    Record(np.nanquantile, (2, 4), call=lambda x: np.nanquantile(x + GAPS, [0.2, 1], 1)),
    Record(np.nanpercentile, (2, 4), call=lambda x: np.nanpercentile(x + GAPS, 30)),
]
