"""autograd_lite.math."""

from tests.ops.record import POSITIVE, UNIT
from tests.scipy.records import mirrored


def of_numbers(names, count=1, **options):
    return [
        mirrored(x, *[()] * count, home="math.", float32=False, **options) for x in names.split()
    ]


RECORDS = [
    *of_numbers(
        "sin cos sinh cosh tanh atan asinh degrees radians exp exp2 expm1 erf erfc fabs modf"
    ),
    *of_numbers("tan asin acos atanh", domain=UNIT),
    *of_numbers("log log2 log10 log1p sqrt cbrt gamma lgamma", domain=POSITIVE),
    *of_numbers("acosh", domain=(1.2, 3)),
    *of_numbers("atan2 copysign hypot", 2),
    *of_numbers("pow log fmod remainder", 2, domain=[(2, 5), (1.2, 1.8)]),
    *of_numbers("hypot", 3),
    *of_numbers("ldexp", call=lambda f, x: f(x, 3)),
    *of_numbers("frexp", call=lambda f, x: f(x)[0]),
    *of_numbers("dist", 2, call=lambda f, x, y: f((x, 1.0), [0.5, y])),
    *of_numbers("fsum", 2, call=lambda f, x, y: f(z * z for z in (x, 1.0, y))),
    *of_numbers("floor ceil trunc isfinite isinf isnan", query=True),
    *of_numbers("isclose", 2, query=True, call=lambda f, x, y: (f(x, y), f(x, y, abs_tol=5))),
]
