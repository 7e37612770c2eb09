"""`scipy.integrate`: ODEs, quadrature, and the integrals of samples.

>>> from autograd_lite.scipy.integrate import odeint, quad
>>> round(ag.grad(lambda k: odeint(lambda y, t: -k * y, 1.0, [0.0, 2.0])[-1, 0])(0.0), 6)
-2.0
>>> round(ag.grad(lambda b: quad(lambda x: b * x, 0.0, b)[0])(2.0), 6)
6.0
"""

from ..mirroring import mirror
from . import _samples  # noqa: F401 (each replaces some of SciPy's functions)
from ._solvers import integrals as _integrals  # noqa: F401
from ._solvers import ivp as _ivp  # noqa: F401

mirror(__name__)
