"""Sums, means and extremes over axes."""

import numpy as np

from tests.ops.record import Record

AXES = [{}, {"axis": -2}, {"axis": (2, 0), "keepdims": True}]
MASK = np.array([True, False, True])
GAPS = np.array([[0, np.nan, 0], [np.nan, 0, 0]], np.float32)


def with_gaps(function):
    return lambda x, **options: function(x + GAPS, **options)


RECORDS = [
    Record(np.sum, (2, 2, 3), variants=[*AXES, {"axis": ()}, {"where": MASK, "initial": 2}]),
    Record(np.mean, (2, 2, 3), variants=[*AXES, {"axis": -1, "where": MASK}]),
    Record(np.max, (2, 2, 3), variants=[*AXES, {"axis": 1, "where": MASK, "initial": 0.1}]),
    Record(np.min, (2, 2, 3), variants=[*AXES, {"keepdims": True, "initial": 0.1}]),
    Record([np.amax, np.amin, np.ptp], (2, 3), variants=[{"axis": 1}]),
    Record([], (1,), call=lambda x: np.sum(x[0]) * np.mean(x[0]) * np.max(x[0])),
    *(
        Record(function, (2, 3), call=with_gaps(function), variants=[{}, {"axis": 0}])
        for function in (np.nansum, np.nanmean, np.nanmax, np.nanmin)
    ),
    Record(np.nanmax, (2, 3), call=with_gaps(np.nanmax), variants=[{"axis": 0, "initial": 0}]),
]
