"""More ways to pick and order elements, and histograms."""

import numpy as np

import autograd_lite.numpy as anp
from tests.ops.record import POSITIVE, Record

WHICH = np.array([[0, 1, 1], [1, 0, 1]])
POINTS = np.array([[0.1, 0.5, 0.9, 0.45, 2.0], [0.3, 0.2, 0.8, 1.0, 0.4]])
UNIQUES = [np.unique_values, np.unique_all, np.unique_counts, np.unique_inverse]


def repeated(function):
    def call(x, **options):
        return function(x[[0, 1, 0, 2]], **options)

    return call


def pieces(x):
    return np.piecewise(x, [x < -1, x > 0], [np.sin, np.log, 0.5])


def through_the_module(name, **how):
    call = how.pop("call", lambda f, x: f(x))
    return Record(getattr(np, name), (2, 3), call=lambda x: call(getattr(anp, name), x), **how)


def layout(function, call):
    return Record(function, (2, 3), call=lambda x: x * call(x))


RECORDS = [
    Record(np.partition, (2, 5), variants=[{"kth": 2}, {"kth": [1, 7], "axis": None}]),
    Record(np.choose, (3,), (), call=lambda a, b: np.choose(WHICH, [a, b]), float32=False),
    Record(np.extract, (2, 3), call=lambda x: np.extract(WHICH, x)),
    Record([np.fft.fftshift, np.fft.ifftshift], (3, 2), variants=[{}, {"axes": 0}]),
    Record(np.fft.fftfreq, (), call=lambda d: anp.fft.fftfreq(3, d), domain=POSITIVE),
    Record(np.fft.rfftfreq, (), call=lambda d: anp.fft.rfftfreq(4, d=d), domain=POSITIVE),
    Record(np.trim_zeros, (3,)),
    Record(np.unique, (3,), call=repeated(np.unique)),
    *(Record(f, (3,), call=lambda x, f=f: np.sort(repeated(f)(x)[0])) for f in UNIQUES[1:]),
    Record(np.unique_values, (3,), call=lambda x: np.sort(np.unique_values(x))),
    Record(np.union1d, (2,), (3,)),
    Record("numpy.add.reduceat", (2, 4), call=lambda x: np.add.reduceat(x, [0, 3, 1], axis=1)),
    Record(
        np.apply_along_axis,
        (2, 3),
        call=lambda x, f: np.apply_along_axis(f, 0, x),
        variants=[{"f": np.prod}, {"f": lambda v: np.outer(v, v)}],
        float32=False,
    ),
    Record(np.apply_over_axes, (2, 3, 2), call=lambda x: np.apply_over_axes(np.sum, x, [0, 2])),
    Record(np.piecewise, (2, 3), call=pieces),
    Record(
        np.geomspace,
        (2,),
        (),
        domain=POSITIVE,
        variants=[{"num": 3}, {"num": 3, "axis": 1, "endpoint": False}],
        float32=False,
    ),
    Record(np.arange, (), call=lambda h: anp.arange(h, 4.5 * h, h), domain=POSITIVE),
    Record(np.i0),
    *map(through_the_module, ("ascontiguousarray", "asfortranarray", "asarray_chkfinite")),
    layout(np.can_cast, lambda x: np.can_cast(x, float)),
    layout(np.common_type, lambda x: np.common_type(x) in (np.float32, np.float64)),
    layout(np.einsum_path, lambda x: len(np.einsum_path("ij,kj", x, x)[0])),
    layout(np.isscalar, lambda x: 2 * anp.isscalar(x[0, 0]) + anp.isscalar(x)),
    layout(np.iterable, lambda x: 2 * anp.iterable(x[0, 0]) + anp.iterable(x)),
    layout(np.isfortran, lambda x: 1 + anp.isfortran(x.T)),
    Record(np.ix_, (3, 3), call=lambda x: x[np.ix_(np.argsort(x[0]), [0, 2])]),
    Record(
        np.ravel_multi_index,
        (2, 3),
        call=lambda x: x.ravel()[np.ravel_multi_index((np.argmax(x, 0), [0, 1, 2]), (2, 3))],
    ),
    Record(
        np.histogram,
        (5,),
        call=lambda w, **how: np.histogram(POINTS[0], weights=w, **how)[0],
        variants=[{"bins": 3}, {"bins": [0, 0.5, 0.9], "density": True}],
        domain=POSITIVE,
        float32=False,
    ),
    Record(np.histogram_bin_edges, (4,), variants=[{"bins": 3}], float32=False),
    Record(
        np.histogram2d,
        (5,),
        call=lambda w: np.histogram2d(*POINTS, (2, 3), weights=w, density=True)[0],
        domain=POSITIVE,
        float32=False,
    ),
    Record(
        np.histogramdd,
        (5,),
        call=lambda w: np.histogramdd(POINTS.T, 2, weights=w)[0],
        float32=False,
    ),
]
