"""scipy.linalg."""

import numpy as np

from tests.scipy.records import mirrored


def separated(a):
    """Far from singular, with distinct spectra, and with either triangle positive definite."""
    return a + np.eye(*a.shape[-2:]) * (2 + 2 * np.arange(a.shape[-1]))


def of(name, *shapes, square=1, **options):
    """The first `square` arguments are made regular."""

    def prepare(*args):
        args = [separated(x) if i < square else x for i, x in enumerate(args)]
        return args if len(args) > 1 else args[0]

    return mirrored(f"linalg.{name}", *shapes, domain=(-0.5, 0.5), prepare=prepare, **options)


def without_signs(f, *matrices, **options):
    w, v = f(*matrices, **options)
    return w, v * v[:1]


def banded(f, ab, b, widths):
    return f(widths, ab + 3 * (np.arange(len(ab)) == widths[1])[:, None].astype(ab.dtype), b)


def riccati(f, a, b, q, r, e=None, s=None):
    q, r = (separated(x + x.T) for x in (q, r))
    return f(a, b + np.eye(*b.shape), q, r, e if e is None else separated(e), s, e is None)


A, LOWER = (3, 3), [{}, {"lower": True}]
RECORDS = [
    of("solve", A, (3,), variants=[{"transposed": True}, {"assume_a": "pos"}]),
    of(
        "solve", (2, 2), (2, 2), variants=[{"assume_a": "sym", "lower": True, "overwrite_a": False}]
    ),
    of("inv", (2, 2)),
    of("det", (2, 2, 2)),
    of("cholesky", A, variants=LOWER),
    of("cho_factor", A, call=lambda f, a, **k: f(a, **k)[0], variants=LOWER),
    of("cho_solve", A, (3,), call=lambda f, c, b, lower=False: f((c, lower), b), variants=LOWER),
    of("lu_factor", A, call=lambda f, a: f(a[::-1])[0]),
    of(
        "lu_solve",
        A,
        (3, 2),
        call=lambda f, lu, b, trans: f((lu, np.array([1, 2, 2], np.int32)), b, trans),
        variants=[{"trans": 0}, {"trans": 1}],
    ),
    of("solve_triangular", A, (3, 2), variants=[{}, {"lower": True, "trans": "T"}]),
    of("solve_triangular", A, (3,), variants=[{"unit_diagonal": True, "lower": True}]),
    of("solve_banded", (4, 4), (4,), square=0, call=banded, variants=[{"widths": (2, 1)}]),
    of("solve_banded", (3, 3), (3, 2), square=0, call=banded, variants=[{"widths": (1, 1)}]),
    of("eigh", A, call=without_signs, variants=[{}, {"lower": False, "subset_by_index": [0, 1]}]),
    of(
        "eigh",
        (2, 2),
        (2, 2),
        call=lambda f, a, b, **k: without_signs(f, a, b / 4 + np.eye(2, dtype=b.dtype), **k),
        variants=[{"type": n} for n in (1, 2, 3)],
    ),
    of("eigvalsh", A, variants=[{"subset_by_value": (3, 10)}]),
    of(
        "svd",
        (3, 2),
        call=lambda f, a, **k: [x**2 for x in f(a, **k)],
        variants=[{"full_matrices": False}],
    ),
    of("svdvals", (2, 3)),
    of("qr", (3, 2), variants=[{"mode": "r"}, {"mode": "economic"}]),
    of("lstsq", (3, 2), (3,), call=lambda f, a, b: f(a, b)[:2]),
    of("pinv", (3, 2), variants=[{}, {"atol": 3.0}]),
    of("norm", (2, 3), variants=[{}, {"ord": 1, "axis": 0}]),
    of("expm", (2, 2, 2), square=0),
    of("sqrtm", A),
    of("solve_sylvester", (2, 2), A, (2, 3), square=2),
    of("solve_continuous_lyapunov", (2, 2), (2, 2)),
    of(
        "solve_discrete_lyapunov",
        (2, 2),
        (2, 2),
        square=0,
        float32=False,
        variants=[{}, {"method": "bilinear"}],
    ),
    of("polar", shapes=[[A], [(3, 2)], [(2, 3)]], variants=[{}, {"side": "left"}]),
    of("polar", np.eye(2), square=0),
    of(
        "solve_continuous_are",
        (2, 2),
        (2, 1),
        (2, 2),
        (1, 1),
        square=0,
        call=riccati,
        float32=False,
    ),
    of("solve_continuous_are", *[(2, 2)] * 6, square=0, call=riccati, float32=False),
    of("toeplitz", shapes=[[(3,)], [(2,), (3,)]], square=0),
    of("hankel", shapes=[[(3,)], [(2,), (3,)]], square=0),
    of("circulant", (3,), square=0),
    of("block_diag", (2, 2), (3,), square=0),
]
