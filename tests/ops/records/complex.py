"""The operations behind complex numbers. tests/complex/ goes through their whole table."""

import numpy as np

from autograd_lite.core.support.operands import Pair
from tests.ops.record import POSITIVE, Record


def in_parts(function):
    """A function of one complex array, as a real function of its two parts."""

    def call(x, y, **options):
        z = function(x + 1j * y, **options)
        return +z.real, +z.imag

    call.__name__ = getattr(function, "__name__", "call")
    return call


def of_real(function):
    return in_parts(lambda z, **options: function(z.real + z.imag**2, **options))


def transform(name, real=False):
    function = getattr(np.fft, name)
    if name[-1] in "2n":
        shape, variants = (2, 3), [{}, {"s": (3, 2), "axes": (1, 0), "norm": "ortho"}]
    else:
        shape, variants = (2, 3), [{}, {"n": 5, "axis": 0, "norm": "forward"}]
    call = (of_real if real else in_parts)(function)
    return Record(function, shape, shape, call=call, variants=variants, float32=False)


def projectors(pairs):
    w, v = pairs
    return v * w * v.conj()[:1]


def continued(function):
    def call(x):
        z = function(x * np.array([-1.0, 1.0]))
        return z.real, z.imag

    return Record(function, (2,), call=call, domain=(1.2, 3), float32=False)


SPREAD = np.diag([6.0, 0.0, -6.0])
TURN = np.array([[0, 6.0, 0], [-6, 0, 0], [0, 0, 7]])
EMATH = [np.emath.sqrt, np.emath.log, np.emath.log2, np.emath.log10]
EMATH += [np.emath.arcsin, np.emath.arccos, np.emath.arctanh]

RECORDS = [
    Record([complex, Pair], (2,), (), call=in_parts(lambda z: np.exp(z) / (3 + z) ** z)),
    Record([], (2,), (2,), call=in_parts(np.arcsin)),
    *(transform(name) for name in ("fft", "ifft", "fft2", "ifft2", "fftn", "ifftn")),
    *(transform(name) for name in ("irfft", "irfft2", "irfftn", "hfft")),
    *(transform(name, real=True) for name in ("rfft", "rfft2", "rfftn", "ihfft")),
    Record([], (3, 3), (3, 3), call=in_parts(np.linalg.det)),
    Record([], (2, 2), (2, 2), call=in_parts(lambda z: np.linalg.slogdet(z)[0])),
    Record([], (2, 2), (2, 2), call=in_parts(lambda z: np.linalg.eigh(z)[1]), float32=False),
    Record(
        np.linalg.eigvals,
        (3, 3),
        call=lambda a: np.linalg.eigvals(a).real,
        prepare=lambda a: a / 2 + SPREAD,
    ),
    Record(
        np.linalg.eig,
        (3, 3),
        call=lambda a: in_parts(lambda z: projectors(np.linalg.eig(z.real)))(a, 0.0),
        prepare=lambda a: a / 2 + TURN,
        float32=False,
    ),
    Record(np.sort_complex, (3,), (3,), call=in_parts(np.sort_complex)),
    *map(continued, EMATH),
    Record(
        np.emath.power,
        (2,),
        (),
        call=lambda x, p: np.emath.power(x * np.array([-1.0, 1.0]), p).imag,
        domain=POSITIVE,
        float32=False,
    ),
]
