"""Trigonometric functions, angles and lengths in the plane."""

import numpy as np

from tests.ops.record import UNIT, Record

RECORDS = [
    *map(Record, (np.sin, np.cos, np.arctan, np.arctan2, np.sinc)),
    *(Record(function, domain=UNIT) for function in (np.tan, np.arcsin, np.arccos)),
    Record(np.hypot, kinks={(0, 0): (0, 0)}),
    Record([np.degrees, np.rad2deg]),
    Record([np.radians, np.deg2rad]),
    Record(np.angle, variants=[{}, {"deg": True}]),
    Record(np.unwrap, (2, 4), domain=(-9, 9), variants=[{}, {"axis": 0, "period": 4}]),
]
