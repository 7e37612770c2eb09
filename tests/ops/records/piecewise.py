"""Elementwise functions with kinks, and those that choose between their operands."""

import numpy as np

from tests.ops.record import Record

TIE = {(1, 1): (0.5, 0.5)}
SPOILERS = np.array([0, np.nan, np.inf, -np.inf], np.float32)

RECORDS = [
    Record([np.absolute, np.fabs], kinks={0: 0}),
    Record(np.copysign, kinks={(0, -1): (0, 0)}),
    Record(np.maximum, kinks=TIE),
    Record(np.minimum, kinks=TIE),
    *(
        Record(extreme, kinks=TIE | {(np.nan, 1): (0, 1), (1, np.nan): (1, 0)})
        for extreme in (np.fmax, np.fmin)
    ),
    Record(np.where, call=lambda x, y: np.where(x > y, x * y, y)),
    Record(np.where, (2, 3), call=lambda x: np.where([1, 0, 2], x, 0.5)),
    Record(np.where, (2, 3), call=lambda x: np.where(x > 0), query=True),
    Record(np.select, call=lambda x, y: np.select([x > 1, x > -1], [x * y, 2.0], default=y)),
    Record(
        np.clip,
        call=lambda x, low, high: np.clip(x, low, high),
        domain=[(-2, 2), (-1, 0), (0, 1)],
        kinks={(0, 0, 1): (0.5, 0.5, 0), (1, 0, 1): (0.5, 0, 0.5), (1, 1, 1): (0, 0.5, 0.5)},
    ),
    Record(np.clip, (2, 3), call=lambda x: (np.clip(x, None, 0.5), x.clip(-1), x.clip(max=1))),
    Record(
        np.nan_to_num,
        (2, 4),
        call=lambda x: np.nan_to_num(x + SPOILERS, nan=1.0, posinf=2.0, neginf=-3.0),
    ),
]
