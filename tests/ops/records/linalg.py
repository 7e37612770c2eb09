"""`np.linalg` at ordinary matrices. test_degenerate_matrices.py has the others."""

import numpy as np
from numpy import linalg

from tests.ops.record import Record

SMALL = (-0.5, 0.5)


def separated(a):
    """Far from singular, with distinct spectra, and with either triangle positive definite."""
    return a + np.eye(*a.shape[-2:]) * (2 + 2 * np.arange(a.shape[-1]))


def of_matrices(covers, *shapes, **options):
    shapes = [[shape] for shape in shapes]
    return Record(covers, shapes=shapes, domain=SMALL, prepare=separated, **options)


def eigh_without_signs(a, **options):
    w, v = linalg.eigh(a, **options)
    return w, v * v[..., :1, :]


def svd_without_signs(a, **options):
    u, s, vh = linalg.svd(a, **options)
    return u * u[..., :1, :], s, vh * vh[..., :1]


RECORDS = [
    Record(
        linalg.solve,
        shapes=[[(2, 2, 2), (2,)], [(3, 3), (2, 3, 2)]],
        domain=SMALL,
        prepare=lambda a, b: (separated(a), b),
    ),
    of_matrices(linalg.inv, (2, 2, 2)),
    of_matrices(linalg.matrix_power, (2, 2), variants=[{"n": 0}, {"n": 3}, {"n": -2}]),
    Record(linalg.multi_dot, (2,), (2, 3), (3, 2), call=lambda *chain: linalg.multi_dot(chain)),
    of_matrices(linalg.det, (2, 3, 3)),
    of_matrices(linalg.slogdet, (2, 2, 2), call=lambda a: linalg.slogdet(a[:, ::-1])),
    of_matrices(linalg.cholesky, (2, 3, 3), variants=[{}, {"upper": True}]),
    of_matrices(linalg.qr, (2, 3, 2), (2, 3)),
    of_matrices(linalg.qr, (4, 2), variants=[{"mode": "complete"}]),
    of_matrices(linalg.eigvalsh, (2, 2, 2), variants=[{"UPLO": "U"}]),
    of_matrices(linalg.eigh, (2, 3, 3), call=eigh_without_signs),
    of_matrices(linalg.svdvals, (2, 2, 3)),
    of_matrices(linalg.svd, (2, 3, 2), (2, 3), call=svd_without_signs),
    of_matrices(linalg.pinv, (2, 3, 2), (2, 3)),
    of_matrices(linalg.pinv, (3, 2), variants=[{"rcond": 0.8}]),  # drops a singular value
    of_matrices(linalg.matrix_rank, (2, 2, 3), query=True),
    Record(
        linalg.lstsq,
        (3, 2),
        (3,),
        call=lambda a, b: linalg.lstsq(a, b)[:2],
        domain=SMALL,
        prepare=lambda a, b: (separated(a), b),
    ),
    Record(
        linalg.norm,
        (2, 3),
        variants=[{}, {"axis": -1, "keepdims": True}, {"axis": 0, "ord": 3}, {"ord": np.inf}],
    ),
    Record(linalg.vector_norm, (2, 2, 2), variants=[{"axis": (0, -1), "ord": 1}]),
    of_matrices(linalg.matrix_norm, (2, 2, 3), variants=[{"ord": 2}, {"ord": "nuc"}]),
]
