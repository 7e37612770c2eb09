"""The special functions and distributions in mpmath, from their textbook formulas."""

import itertools

import mpmath as mp
from mpmath import exp, expm1, log, log1p, loggamma, ncdf, npdf, pi, sqrt


def derivatives(f, point, by):
    """The gradient and Hessian by the arguments `by`, from differences of very long numbers."""
    point = [mp.mpf(x) for x in point]
    steps = [(abs(x) or 1) * mp.mpf(10) ** -(mp.mp.dps // 4) for x in point]

    def at(*moves):
        moved = list(point)
        for i, sign in moves:
            moved[i] += sign * steps[i]
        return f(*moved)

    centre, ends = at(), {i: (at((i, 1)), at((i, -1))) for i in by}
    bend = {i: ends[i][0] + ends[i][1] - 2 * centre for i in by}
    hessian = {(i, i): bend[i] / steps[i] ** 2 for i in by}
    for i, j in itertools.combinations(by, 2):
        both = at((i, 1), (j, 1)) + at((i, -1), (j, -1)) - 2 * centre
        hessian[i, j] = hessian[j, i] = (both - bend[i] - bend[j]) / (2 * steps[i] * steps[j])
    gradient = [(ends[i][0] - ends[i][1]) / (2 * steps[i]) for i in by]
    return centre, gradient, [[hessian[i, j] for j in by] for i in by]


def fraction(term):
    """1 / (1 + term(1) / (1 + term(2) / ...)). mpmath's own series give up at huge shapes."""
    out, c, d = mp.mpf(1), mp.mpf(1), mp.mpf(0)
    for n in itertools.count(1):
        numerator = term(n)
        c, d = 1 + numerator / c, 1 / (1 + numerator * d)
        out *= c * d
        if abs(c * d - 1) < 1000 * mp.eps:
            return 1 / out


def log_beta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def gamma_tails(a, x):
    kernel = exp(a * log(x) - x - loggamma(a))
    if x < max(a, 30):

        def term(n):
            return x * (-(a + n // 2) if n % 2 else n // 2) / ((a + n - 1) * (a + n))

        below = kernel / a * fraction(term)
        return below, 1 - below
    above = kernel / x * fraction(lambda n: ((n + 1) // 2 - a * (n % 2)) / x)
    return 1 - above, above


def beta_tails(a, b, x, y=None):
    y = mp.fsub(1, x, exact=True) if y is None else y
    if x * b - y * a > (30 if x < 0.5 else -30) * (min(a, b) < 30):  # it converges faster
        return beta_fraction(b, a, y, x)[::-1]
    return beta_fraction(a, b, x, y)


def beta_fraction(a, b, x, y):
    def term(n):
        m = n // 2
        return x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / ((a + n - 1) * (a + n))

    below = exp(a * log(x) + b * log(y) - log_beta(a, b)) / a * fraction(term)
    return below, 1 - below


def t_tails(z, df):
    beyond = beta_tails(df / 2, mp.mpf(0.5), df / (df + z * z), z * z / (df + z * z))[0] / 2
    return (beyond, 1 - beyond) if z < 0 else (1 - beyond, beyond)


def decay(hazard):
    return -expm1(-hazard), exp(-hazard)


def mass(low, high):
    return ncdf(-low) - ncdf(-high) if low > 0 else ncdf(high) - ncdf(low)


def power_log(z, c):
    return log1p(c * z) / c if c else z


def modified(z, K):
    return exp(1 / (2 * K * K) - z / K) * ncdf(z - 1 / K)


def inverse_tails(z, mu):
    u, other = (z / mu - 1) / sqrt(z), exp(2 / mu) * ncdf(-(z / mu + 1) / sqrt(z))
    return ncdf(u) + other, ncdf(-u) - other


def log_choose(n, k):
    return -log(n + 1) - log_beta(n - k + 1, k + 1)


def gamma_log(z, a):
    return (a - 1) * log(z) - z - loggamma(a)


# For each distribution: its log density, and the probabilities below and above the point.
DISTRIBUTIONS = {
    "norm": (lambda z: log(npdf(z)), lambda z: (ncdf(z), ncdf(-z))),
    "halfnorm": (lambda z: log(2 * npdf(z)), lambda z: (mp.erf(z / sqrt(2)), 2 * ncdf(-z))),
    "lognorm": (
        lambda z, s: log(npdf(log(z) / s) / s / z),
        lambda z, s: (ncdf(log(z) / s), ncdf(-log(z) / s)),
    ),
    "truncnorm": (
        lambda z, a, b: log(npdf(z) / mass(a, b)),
        lambda z, a, b: (mass(a, z) / mass(a, b), mass(z, b) / mass(a, b)),
    ),
    "skewnorm": (lambda z, a: log(2 * npdf(z) * ncdf(a * z)), None),
    "exponnorm": (
        lambda z, K: log(modified(z, K) / K),
        lambda z, K: (ncdf(z) - modified(z, K), ncdf(-z) + modified(z, K)),
    ),
    "invgauss": (lambda z, mu: log(npdf((z / mu - 1) / sqrt(z)) / z**1.5), inverse_tails),
    "t": (
        lambda z, df: -log_beta(df / 2, 0.5) - log(df) / 2 - (df + 1) / 2 * log1p(z * z / df),
        t_tails,
    ),
    "cauchy": (
        lambda z: -log(pi * (1 + z * z)),
        lambda z: (mp.atan2(1, -z) / pi, mp.atan2(1, z) / pi),
    ),
    "halfcauchy": (
        lambda z: log(2 / pi / (1 + z * z)),
        lambda z: (2 / pi * mp.atan(z), 2 / pi * mp.acot(z)),
    ),
    "laplace": (
        lambda z: -abs(z) - log(2),
        lambda z: (exp(z) / 2, 1 - exp(z) / 2) if z < 0 else (1 - exp(-z) / 2, exp(-z) / 2),
    ),
    "logistic": (lambda z: -2 * log(2 * mp.cosh(z / 2)), lambda z: (mp.sigmoid(z), mp.sigmoid(-z))),
    "fisk": (
        lambda z, c: log(c * z ** (c - 1) / (1 + z**c) ** 2),
        lambda z, c: (1 / (1 + z**-c), 1 / (1 + z**c)),
    ),
    "vonmises": (lambda z, k: k * mp.cos(z) - log(2 * pi * mp.besseli(0, k)), None),
    "uniform": (lambda z: 0 * z, lambda z: (z, 1 - z)),
    "beta": (
        lambda z, a, b: (a - 1) * log(z) + (b - 1) * log1p(-z) - log_beta(a, b),
        lambda z, a, b: beta_tails(a, b, z),
    ),
    "gamma": (gamma_log, lambda z, a: gamma_tails(a, z)),
    "chi2": (
        lambda z, df: gamma_log(z / 2, df / 2) - log(2),
        lambda z, df: gamma_tails(df / 2, z / 2),
    ),
    "invgamma": (
        lambda z, a: gamma_log(1 / z, a) - 2 * log(z),
        lambda z, a: gamma_tails(a, 1 / z)[::-1],
    ),
    "expon": (lambda z: -z, decay),
    "rayleigh": (lambda z: log(z) - z * z / 2, lambda z: decay(z * z / 2)),
    "weibull_min": (lambda z, c: log(c) + (c - 1) * log(z) - z**c, lambda z, c: decay(z**c)),
    "gompertz": (lambda z, c: log(c) + z - c * expm1(z), lambda z, c: decay(c * expm1(z))),
    "pareto": (lambda z, b: log(b) - (b + 1) * log(z), lambda z, b: decay(b * log(z))),
    "genpareto": (lambda z, c: -(1 + c) * power_log(z, c), lambda z, c: decay(power_log(z, c))),
    "gumbel_r": (lambda z: -z - exp(-z), lambda z: decay(exp(-z))[::-1]),
    "genextreme": (
        lambda z, c: -(1 - c) * power_log(z, -c) - exp(-power_log(z, -c)),
        lambda z, c: decay(exp(-power_log(z, -c)))[::-1],
    ),
    "bernoulli": (lambda k, p: log(p) if k else log1p(-p), lambda k, p: (1 - p, p)),
    "binom": (
        lambda k, n, p: log_choose(n, k) + k * log(p) + (n - k) * log1p(-p),
        lambda k, n, p: beta_tails(k + 1, n - k, p)[::-1],
    ),
    "betabinom": (
        lambda k, n, a, b: log_choose(n, k) + log_beta(k + a, n - k + b) - log_beta(a, b),
        None,
    ),
    "poisson": (lambda k, mu: gamma_log(mu, k + 1), lambda k, mu: gamma_tails(k + 1, mu)[::-1]),
    "nbinom": (
        lambda k, n, p: n * log(p) + k * log1p(-p) - log(n + k) - log_beta(n, k + 1),
        lambda k, n, p: beta_tails(n, k + 1, p),
    ),
    "geom": (lambda k, p: log(p) + (k - 1) * log1p(-p), lambda k, p: decay(-k * log1p(-p))),
}


def method(kind, log_density, tails):
    """A distribution's method, such as "logsf", in the standard form; or None."""
    if kind.endswith(("pdf", "pmf")):
        return log_density if kind.startswith("log") else lambda *x: exp(log_density(*x))

    def tail(*point):
        own, other = tails(*point)[:: 1 if kind.endswith("cdf") else -1]
        if kind.startswith("log"):
            return log(own) if own < other else log1p(-other)
        return own

    return tails and tail


def relative_entropy(x, y):
    return x * log(x / y)


def voigt(x, sigma, gamma):
    z = mp.mpc(x, gamma) / (sigma * sqrt(2))
    return (exp(-z * z) * mp.erfc(-1j * z)).real / (sigma * sqrt(2 * pi))


BESSEL = {"j": mp.besselj, "y": mp.bessely, "i": mp.besseli, "k": mp.besselk}
BESSEL |= {
    "ie": lambda v, x: mp.besseli(v, x) * exp(-abs(x)),
    "ke": lambda v, x: mp.besselk(v, x) * exp(x),
}
SPECIAL = {
    "erf": mp.erf,
    "erfc": mp.erfc,
    "erfi": mp.erfi,
    "erfcx": lambda x: exp(x * x) * mp.erfc(x),
    "dawsn": lambda x: sqrt(pi) / 2 * exp(-x * x) * mp.erfi(x),
    "ndtr": ncdf,
    "log_ndtr": method("logcdf", *DISTRIBUTIONS["norm"]),
    "erfinv": mp.erfinv,
    "erfcinv": lambda y: mp.erfinv(1 - y),
    "ndtri": lambda p: sqrt(2) * mp.erfinv(2 * p - 1),
    "expit": mp.sigmoid,
    "log_expit": lambda x: -log1p(exp(-x)),
    "logit": lambda p: log(p / (1 - p)),
    "exprel": lambda x: expm1(x) / x if x else 1,
    "exp10": lambda x: 10**x,
    "exp1": mp.e1,
    "expi": mp.ei,
    "ellipk": mp.ellipk,
    "ellipe": mp.ellipe,
    "entr": lambda x: -x * log(x),
    "rel_entr": relative_entropy,
    "kl_div": lambda x, y: relative_entropy(x, y) - x + y,
    "xlogy": lambda x, y: x * log(y),
    "xlog1py": lambda x, y: x * log1p(y),
    "boxcox": lambda x, c: expm1(c * log(x)) / c if c else log(x),
    "boxcox1p": lambda x, c: expm1(c * log1p(x)) / c if c else log1p(x),
    "huber": lambda d, r: r * r / 2 if abs(r) < d else d * (abs(r) - d / 2),
    "pseudo_huber": lambda d, r: r * r / (sqrt(1 + (r / d) ** 2) + 1),
    "voigt_profile": voigt,
    "gamma": mp.gamma,
    "factorial": mp.factorial,
    "rgamma": mp.rgamma,
    "gammaln": lambda x: loggamma(x).real,
    "loggamma": loggamma,
    "psi": mp.digamma,
    "beta": mp.beta,
    "betaln": lambda a, b: log_beta(a, b).real,
    "binom": mp.binomial,
    "poch": mp.rf,
    "gammainc": lambda a, x: gamma_tails(a, x)[0],
    "gammaincc": lambda a, x: gamma_tails(a, x)[1],
    "betainc": lambda a, b, x: beta_tails(a, b, x)[0],
    "betaincc": lambda a, b, x: beta_tails(a, b, x)[1],
    "stdtr": lambda df, t: t_tails(t, df)[0],
}
for kind, function in BESSEL.items():
    SPECIAL[f"{kind[0]}v{kind[1:]}"] = function
    for order in (0, 1):
        SPECIAL[f"{kind[0]}{order}{kind[1:]}"] = lambda x, f=function, v=order: f(v, x)
