"""Padding, with each kind of margin."""

import numpy as np

from tests.ops.record import Record

MODES = [
    {"mode": "wrap"},
    {"mode": "reflect", "reflect_type": "odd"},
    {"mode": "mean", "stat_length": 2},
    {"mode": "linear_ramp", "end_values": (1, -2)},
]

RECORDS = [
    Record(np.pad, (2, 3), variants=[{"pad_width": ((1, 0), (1, 3)), **mode} for mode in MODES]),
    Record(np.pad, (2,), call=lambda x: np.pad(x, (1, 2), constant_values=x[0] * x[1])),
]
