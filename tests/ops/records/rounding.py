"""Steps, remainders and the parts of a float."""

import numpy as np

from tests.ops.record import Record

DIVISION = [(-5, 5), (0.7, 2)]

RECORDS = [
    *(Record(step, kinks={0: 0}) for step in (np.sign, np.floor, np.ceil, [np.trunc, np.fix])),
    Record(np.rint, kinks={0.5: 0}),
    Record(np.spacing, float32=False),
    Record(np.nextafter),
    Record(np.heaviside, kinks={(0, 0.5): (0, 1)}),
    Record(np.heaviside, (3,), call=lambda middle: np.heaviside(np.array([-1, 0, 1], "f"), middle)),
    Record([np.round, np.around], variants=[{}, {"decimals": 1}]),
    Record(round, (2,), call=lambda x: round(x[0], 1) + round(x[1])),
    Record(np.floor_divide, domain=DIVISION),
    Record(np.remainder, domain=DIVISION, kinks={(4, 2): (1, -2), (1, 0.1): (1, -9)}),
    Record(np.fmod, domain=DIVISION, kinks={(-4, 2): (1, 2), (1, 0.1): (1, -9)}),
    Record(np.divmod, domain=DIVISION),
    Record(np.modf),
    Record(np.frexp, (3,), call=lambda x: np.frexp(x)[0]),
    Record(np.frexp, (3,), call=lambda x: np.frexp(x)[1], query=True),
    Record(np.ldexp, (2, 1), call=lambda x: np.ldexp(x, [-1, 0, 3])),
]
