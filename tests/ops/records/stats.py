"""scipy.stats, by every real argument."""

import numpy as np

from tests.scipy.records import mirrored

SHAPE, CHANCE, ANY = (1.2, 4.0), (0.2, 0.8), (-2.0, 2.0)
LOC, SCALE = (-0.1, 0.1), (1.0, 1.5)


def methods(names):
    return lambda dist, *args: [getattr(dist, name)(*args) for name in names.split()]


def continuous(name, x, *shapes, calls="pdf logpdf cdf sf logcdf logsf"):
    domain, sizes = [x, *shapes, LOC, SCALE], [(2,)] + [()] * (len(shapes) + 2)
    return mirrored(f"stats.{name}", *sizes, call=methods(calls), domain=domain, float32=False)


def discrete(name, k, *shapes, n=(), calls="pmf logpmf cdf sf logcdf logsf"):
    def call(dist, *args):
        return methods(calls)(dist, np.array(k), *n, *args)

    sizes = [(2, 1)] + [()] * (len(shapes) - 1)
    return mirrored(f"stats.{name}", *sizes, call=call, domain=list(shapes), float32=False)


def multivariate(name, *sizes, **options):
    return mirrored(f"stats.{name}", *sizes, float32=False, **options)


def normal(dist, x, mean, a):
    cov = a + 3 * np.eye(2)
    return dist.pdf(x, mean, cov), dist(mean, cov=cov).logpdf(x[0]), dist.entropy(mean, cov)


DENSITY = "pdf logpdf"
RECORDS = [
    *(continuous(x, ANY) for x in ("norm", "cauchy", "laplace", "logistic", "gumbel_r")),
    continuous("t", ANY, SHAPE),
    continuous("t", (-40, -35), SHAPE, calls="logcdf"),
    continuous("uniform", CHANCE),
    continuous("beta", CHANCE, SHAPE, SHAPE),
    *(continuous(x, (0.3, 3)) for x in ("expon", "rayleigh", "halfnorm", "halfcauchy")),
    *(
        continuous(x, (0.3, 2), SHAPE)
        for x in ("gamma", "chi2", "invgamma", "lognorm", "weibull_min", "fisk", "invgauss")
    ),
    continuous("pareto", (2, 4), SHAPE),
    continuous("gompertz", CHANCE, SHAPE),
    continuous("exponnorm", ANY, SHAPE),
    *(continuous(x, (0.3, 1.5), (-0.4, 0.4)) for x in ("genextreme", "genpareto")),
    continuous("skewnorm", ANY, ANY),
    continuous("vonmises", ANY, (0.2, 2), calls=DENSITY),
    continuous("truncnorm", CHANCE, (-2, -1), (1, 2)),
    discrete("bernoulli", [0], CHANCE),
    discrete("binom", [0, 3], CHANCE, n=[5]),
    discrete("betabinom", [0, 3], SHAPE, SHAPE, n=[5], calls="pmf logpmf"),
    discrete("poisson", [0, 4], SHAPE),
    discrete("nbinom", [0, 4], SHAPE, CHANCE),
    discrete("geom", [1, 4], CHANCE),
    multivariate("multivariate_normal", (3, 2), (2,), (2, 2), call=normal, domain=(-1, 1)),
    multivariate("dirichlet", (2, 2), (3,), call=methods(DENSITY), domain=[(0.1, 0.4), SHAPE]),
    multivariate(
        "multinomial",
        (3,),
        call=lambda dist, w: methods("pmf logpmf")(dist, [[1, 0, 3], [2, 1, 1]], 4, w / np.sum(w)),
        domain=SHAPE,
    ),
    continuous("norm", CHANCE, calls="ppf isf"),
    continuous("weibull_min", CHANCE, SHAPE, calls="ppf isf"),
    continuous("beta", CHANCE, SHAPE, SHAPE, calls="ppf"),
]
