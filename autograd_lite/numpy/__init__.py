"""NumPy, for functions that will be differentiated: change the import, and nothing else.

Inside a transform, every float array made here can have nodes written into it. Lists of nodes
are accepted wherever lists of numbers are. Everything else behaves as it does in NumPy.

>>> import autograd_lite.numpy as anp
>>> def f(x):
...     y = anp.zeros(3)
...     y[1:] = x
...     return y.dot(anp.array([x[0], x[1], 1.0]))
>>> ag.grad(f)(np.array([2.0, 3.0]))
array([3., 3.])
"""

from .. import mirroring as _mirroring
from . import _adapting, _brackets, _callbacks  # noqa: F401 (they register themselves)

_mirroring.ADAPTERS["numpy"] = _adapting.counterpart
_mirroring.mirror(__name__)
