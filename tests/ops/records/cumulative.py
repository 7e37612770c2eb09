"""Running sums and products, and prod."""

import numpy as np

from tests.ops.record import Record

MASK = np.array([True, False, True])
GAPS = np.array([0, np.nan, 0], np.float32)

RECORDS = [
    Record(
        np.prod,
        (2, 2, 3),
        domain=(0.5, 1.5),
        variants=[{}, {"axis": (2, 0), "keepdims": True}, {"axis": 1, "where": MASK, "initial": 2}],
    ),
    Record(np.prod, np.array([[4, 0, -2.5], [0, 7, 0]]), variants=[{"axis": -1}]),
    Record(np.cumsum, (2, 3), variants=[{}, {"axis": 0}]),
    Record(np.cumprod, (2, 3), variants=[{}, {"axis": 0}]),
    Record(np.cumprod, np.array([2, 0, 3, 0, -1.5])),
    *(
        Record(function, (2, 3), call=lambda x, function=function: function(x + GAPS, 1))
        for function in (np.nanprod, np.nancumsum, np.nancumprod)
    ),
    *(
        Record(getattr(np, name), (2, 3), variants=[{"axis": 0, "include_initial": True}])
        for name in ("cumulative_sum", "cumulative_prod")
        if hasattr(np, name)
    ),
]
