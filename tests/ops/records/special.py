"""scipy.special. The ufuncs are called from plain SciPy."""

import numpy as np
import scipy.special

from autograd_lite.ops.special.incomplete import tail_integral
from tests.ops.record import POSITIVE, UNIT, Record
from tests.scipy.records import mirrored

SHAPE, CHANCE = (0.5, 4.0), (0.1, 0.9)


def special(names, **options):
    return [Record(f"scipy.special.{name}", **options) for name in names.split()]


def weighted_tail_integral(rate, power, odds):
    return tail_integral(rate + 3, power, odds, 1, 1, 1)


def of_order_two(name):
    function = getattr(scipy.special, name)
    return Record(f"scipy.special.{name}", call=lambda x: function(2, x), domain=(0.5, 3))


RECORDS = [
    *special("expit log_expit erf erfc erfi dawsn ndtr exp10 exprel j0 j1 i0 i1 i0e i1e"),
    *(
        mirrored(f"special.{name}", (3,), domain=POSITIVE)
        for name in ("expm1", "log1p", "exp2", "cbrt")
    ),
    *special("log_ndtr", domain=(-6, 2)),
    *special("erfcx", domain=(-1, 5)),
    *special("erfinv ellipk ellipe", domain=UNIT),
    *special("logit ndtri erfcinv", domain=CHANCE),
    *special("gamma gammaln loggamma psi entr exp1 expi", domain=POSITIVE),
    *special("beta betaln poch rel_entr kl_div", domain=POSITIVE),
    *special("gammaln psi gammasgn", domain=(-1.8, -1.2)),
    *special("rgamma", domain=(-3, 3)),
    *special("huber", domain=[(0.5, 1.5), (-3, 3)]),
    *special("huber", domain=[(0.5, 1), (1.5, 3)]),
    *special("binom", domain=[(3, 6), POSITIVE]),
    *special("xlogy xlog1py", domain=[(-2, 2), POSITIVE]),
    *special("pseudo_huber boxcox boxcox1p stdtr", domain=[POSITIVE, (-3, 3)]),
    *special("y0 y1 k0 k1 k0e k1e jv yv iv kv jve yve ive kve", domain=(0.5, 3)),
    *special("ive kve", domain=[POSITIVE, (45, 60)]),
    *map(of_order_two, ("yn", "kn")),
    *special("gammainc gammaincc", domain=SHAPE),
    *special("gammaincinv", domain=[SHAPE, CHANCE]),
    *special("betainc betaincc betaincinv", domain=[SHAPE, SHAPE, CHANCE]),
    Record([], (), (), (), call=weighted_tail_integral, domain=(0.5, 1.5), float32=False),
    *special("owens_t"),
    *special("voigt_profile", domain=[(-3, 3), POSITIVE, POSITIVE]),
    mirrored("special.logsumexp", (2, 3), variants=[{}, {"axis": 1, "keepdims": True}]),
    mirrored(
        "special.logsumexp",
        (2, 3),
        (3,),
        call=lambda f, a, b, **options: f(a, b=b, return_sign=True, **options),
        variants=[{}, {"axis": -1}],
    ),
    mirrored("special.softmax", (2, 3), variants=[{}, {"axis": 0}]),
    mirrored("special.log_softmax", (2, 3), variants=[{}, {"axis": 0}]),
    mirrored(
        "special.polygamma", (2,), call=lambda f, x: f(np.c_[:3], x), domain=(1, 3), float32=False
    ),
    mirrored("special.multigammaln", (2,), variants=[{"d": 3}], domain=(1.5, 4), float32=False),
    mirrored("special.factorial", (2,), domain=POSITIVE, float32=False),
    mirrored("special.comb", (2,), (2,), domain=[(3, 6), POSITIVE]),
]
