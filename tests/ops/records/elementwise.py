"""Exponential, logarithmic and hyperbolic functions."""

import numpy as np

from tests.ops.record import POSITIVE, UNIT, Record

RECORDS = [
    *map(Record, (np.exp, np.exp2, np.expm1, np.sinh, np.cosh, np.tanh, np.arcsinh)),
    *(Record(log, domain=POSITIVE) for log in (np.log, np.log2, np.log10)),
    Record(np.log1p, domain=UNIT),
    Record(np.arccosh, domain=(1.2, 4)),
    Record(np.arctanh, domain=UNIT),
]
