"""Sums, products, quotients and powers."""

import numpy as np

from tests.ops.record import POSITIVE, Record

RECORDS = [
    Record(np.add),
    Record(np.subtract),
    Record(np.negative),
    Record(np.positive),
    Record(np.multiply),
    Record(np.divide, domain=[(-2, 2), POSITIVE]),
    Record(np.square),
    Record(np.reciprocal, domain=POSITIVE),
    Record(np.sqrt, domain=POSITIVE),
    Record(np.power, domain=[POSITIVE, (-2, 2)]),
    Record(np.power, call=lambda x, n=0: x**n, variants=[{"n": n} for n in (0, 1, 2, 3, -2)]),
    Record(np.power, call=lambda x: x**0.7 + 1.5**x, domain=POSITIVE),
    Record(np.power, (2, 1), call=lambda x: x ** np.arange(3)),
    Record(np.float_power, domain=[POSITIVE, (-2, 2)]),
    Record(np.cbrt, domain=(-3, -0.2)),
    Record([np.real, np.conjugate, np.real_if_close]),
]
