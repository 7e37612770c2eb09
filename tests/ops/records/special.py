"""The ufuncs of scipy.special."""

from tests.ops.record import POSITIVE, UNIT, Record


def special(names, **options):
    return [Record(f"scipy.special.{name}", **options) for name in names.split()]


RECORDS = [
    *special("expit log_expit erf erfc ndtr"),
    *special("log_ndtr", domain=(-6, 2)),
    *special("erfcx", domain=(-1, 5)),
    *special("erfinv", domain=UNIT),
    *special("logit ndtri erfcinv", domain=(0.1, 0.9)),
    *special("gamma gammaln psi entr", domain=POSITIVE),
    *special("gammaln psi", domain=(-1.8, -1.2)),
    *special("xlogy xlog1py", domain=[(-2, 2), POSITIVE]),
]
