"""Activations and sums of exponentials."""

import numpy as np
from scipy import special

import autograd_lite as ag
from autograd_lite.core.interface.methods import Methods
from tests.ops.record import Record

AXES = [{"axis": -1}, {"axis": (0, 2)}, {"axis": None}]

RECORDS = [
    Record(Methods.relu, call=ag.relu, reference=lambda x: np.maximum(x, 0), kinks={0: 0}),
    Record(Methods.sigmoid, call=ag.sigmoid, reference=special.expit),
    Record([], call=ag.softplus, reference=lambda x: np.log(1 + np.exp(x))),
    Record(np.logaddexp, kinks={(-np.inf, -np.inf): (0.5, 0.5)}),
    Record(np.logaddexp2),
    Record([], (2, 2, 3), call=ag.softmax, reference=special.softmax, variants=AXES),
    Record([], (2, 2, 3), call=ag.log_softmax, reference=special.log_softmax, variants=AXES),
    Record(
        [],
        (2, 2, 3),
        call=ag.logsumexp,
        reference=special.logsumexp,
        variants=[*AXES, {"axis": 1, "keepdims": True}],
    ),
]
