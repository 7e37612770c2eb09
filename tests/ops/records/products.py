"""Products of vectors, matrices and stacks of them."""

import numpy as np

from tests.ops.record import Record

FACTORS = [
    [(3,), (3,)],
    [(2, 3), (3,)],
    [(3,), (2, 3, 2)],
    [(2, 2, 3), (3,)],
    [(2, 1, 2, 3), (2, 3, 1)],
    [(2, 0), (0, 3)],
]

RECORDS = [
    Record(np.matmul, shapes=FACTORS),
    Record(np.linalg.matmul, (3,), (3, 2)),
    Record(np.dot, shapes=[[(), ()], [(2, 3), (3, 2)], [(2, 3), (2, 3, 2)]]),
    Record(np.inner, (2, 3), (2, 3)),
    Record(np.tensordot, (2, 3), (3, 2, 2), variants=[{"axes": 0}, {"axes": ([-1, 0], [0, 2])}]),
    Record(np.linalg.tensordot, (2, 3), (2, 3)),
    Record(np.vdot, (2, 2), (4,)),
    Record([np.vecdot, np.linalg.vecdot], (2, 3), (3,)),
    Record(np.outer, (2, 2), (3,)),
    Record(np.linalg.outer, (2,), (3,)),
    Record(np.kron, (2,), (2, 3)),
    Record(np.cross, (3, 2), (3,), variants=[{"axisa": 0, "axisc": 0}]),
    Record(np.linalg.cross, (3,), (2, 3)),
]
if hasattr(np, "matvec"):
    RECORDS += [Record(np.matvec, (2, 2, 3), (3,)), Record(np.vecmat, (2, 2), (2, 3))]
