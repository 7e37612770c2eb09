"""scipy.spatial.distance, signal and interpolate, and the integrals of samples."""

import numpy as np

import autograd_lite as ag
from autograd_lite.scipy.spatial.distance import cdist
from tests.ops.record import POSITIVE, Record
from tests.scipy.records import mirrored

WEIGHTED = [
    "euclidean",
    "sqeuclidean",
    "cityblock",
    "chebyshev",
    "minkowski",
    "cosine",
    "canberra",
    "braycurtis",
]
MODES = [{"mode": mode} for mode in ("full", "same", "valid")]
POINTS = np.array([[-0.4, 0.45], [2.5, 4.6]])


def distance(name, *shapes, **options):
    return mirrored(f"spatial.distance.{name}", *shapes, float32=False, **options)


def curve(name, call, *shapes, **options):
    """Called with five knots, a little off the integers, and the arguments that follow."""

    def with_knots(f, shifts, *args, **k):
        return call(f, np.arange(5) + 0.1 * shifts, *args, **k)

    return mirrored(f"interpolate.{name}", (5,), *shapes, call=with_knots, float32=False, **options)


def sampled(name, **options):
    def call(f, y, widths, **k):
        return f(y, x=np.cumsum(widths), **k), f(y.T, dx=widths[0], axis=0, **k)

    shapes = [[(2, n), (n,)] for n in (2, 4, 5)]
    return mirrored(
        f"integrate.{name}", shapes=shapes, call=call, domain=POSITIVE, float32=False, **options
    )


def spline_methods(f, x, y, shift, **options):
    spline = f(x, y, **options)
    return spline(POINTS + shift / 10), spline(0.5, 2), spline.integrate(shift / 10 + 0.5, 4.6)


def closed(f, x, y, shift):
    return spline_methods(f, x, np.concatenate([y, y[:1]]), shift, bc_type="periodic")


RECORDS = [
    distance(
        "cdist",
        (2, 3),
        (2, 3),
        variants=[{}, {"metric": "correlation"}, {"metric": "minkowski", "p": 3}],
    ),
    distance("cdist", (3, 2), call=lambda f, x: f(x, x)),
    Record([], (3, 2), call=ag.grad(lambda x: np.sum(cdist(x, x[::-1] + 1) ** 3)), float32=False),
    distance("pdist", (4, 2), variants=[{"metric": x} for x in ("seuclidean", "mahalanobis")]),
    distance("squareform", (3,), call=lambda f, x: (f(x), f(f(x)))),
    *(
        distance(name, (3,), (3,), (3,), call=lambda f, u, v, w: f(u, v, w=w * w))
        for name in WEIGHTED
    ),
    distance("seuclidean", (2,), (2,), (2,), domain=POSITIVE),
    distance("mahalanobis", (2,), (2,), (2, 2), call=lambda f, u, v, a: f(u, v, a + 5 * np.eye(2))),
    mirrored("signal.convolve", shapes=[[(4,), (2,)], [(2, 2), (3, 2)]], variants=MODES),
    mirrored("signal.correlate", shapes=[[(2,), (4,)]], variants=MODES),
    mirrored("signal.fftconvolve", (2, 3), (1, 2), variants=[{"axes": 1, "mode": "same"}]),
    mirrored(
        "signal.convolve2d",
        (2, 3),
        (2, 2),
        variants=[{"fillvalue": 2}, {"mode": "same", "boundary": "symm"}],
    ),
    mirrored("signal.lfilter", (2,), (3,), (4, 2), variants=[{"axis": 0}, {}], domain=(1, 2)),
    mirrored(
        "signal.lfilter",
        (3,),
        (2,),
        (4,),
        (2,),
        call=lambda f, b, a, x, zi: f(b, a, x, zi=zi),
        domain=(1, 2),
    ),
    curve(
        "CubicSpline",
        spline_methods,
        (5,),
        (),
        variants=[{}, {"bc_type": ("clamped", (2, 0.5))}],
    ),
    curve("CubicSpline", closed, (4,), ()),
    mirrored(
        "interpolate.PchipInterpolator",
        (2,),
        call=lambda f, x: f([0, 1, 3], [1.0, 2.0, 0.0])(x),
        float32=False,
    ),
    curve(
        "interp1d",
        lambda f, x, y, shift, **k: f(x, y, bounds_error=False, **k)(POINTS + shift / 100),
        (2, 5),
        (),
        variants=[{"fill_value": "extrapolate"}, {"kind": "cubic", "fill_value": (1.0, 2.0)}],
    ),
    sampled("trapezoid"),
    sampled("cumulative_trapezoid", variants=[{"initial": 0}]),
    sampled("simpson"),
]
