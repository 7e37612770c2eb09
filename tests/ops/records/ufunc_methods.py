"""The methods outer, reduce and accumulate of NumPy's ufuncs."""

import numpy as np

from autograd_lite.core.support.registry import FUNCTIONS
from tests.ops.record import POSITIVE, Record

OUTER = [key for key in FUNCTIONS if str(key).endswith(".outer") and isinstance(key, str)]


def methods(names, method):
    return [f"numpy.{name}.{method}" for name in names.split()]


RECORDS = [
    # One function serves them all, and each ufunc has a record of its own.
    Record(OUTER, (2, 2), (3,), call=np.subtract.outer),
    Record("numpy.power.outer", shapes=[[(2,), (3,)], [(), (2,)]], domain=POSITIVE),
    Record(methods("add multiply maximum minimum fmax fmin", "reduce"), (3, 2)),
    Record(
        methods("logaddexp logaddexp2", "reduce"),
        (2, 3),
        variants=[{}, {"axis": -1, "keepdims": True}],
    ),
    Record(methods("logical_and logical_or", "reduce"), np.eye(2, 3), query=True),
    Record(methods("add multiply logaddexp logaddexp2", "accumulate"), (3, 2)),
    Record(methods("maximum minimum", "accumulate"), (2, 5), variants=[{"axis": 1}]),
]
