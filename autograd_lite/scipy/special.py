"""`scipy.special`. Its ufuncs are in `ops/special`; here they also take lists of nodes.

>>> from autograd_lite.scipy import special
>>> ag.grad(lambda a: special.logsumexp([a, a], b=[1.0, 3.0]))(0.0)
1.0
"""

from __future__ import annotations

import math
import operator

import numpy as np
import scipy.special

from ..arrays.complex.pairs import operand
from ..core.detours.nodes import stop_gradient
from ..core.support.hints import Array
from ..core.support.operands import FOREIGN, as_operand, holds_nodes
from ..core.support.registry import load_all
from ..mirroring import mirror, plainly, replaces, stand_in_for
from ..ops import activations
from ..ops.special import gamma as _gamma
from ._arguments import fixed_integers
from ._proxy import Proxy

Axes = int | tuple[int, ...] | None


class _Ufunc(Proxy):
    def __call__(self, *args: object, **options: object) -> object:
        if holds_nodes(args):
            return self._original(*(x if FOREIGN[type(x)] else operand(x) for x in args), **options)
        return plainly(self._original, args, options)


for _key in [key for key in map(str, load_all()) if key.startswith("scipy.special.")]:
    stand_in_for(_key, _Ufunc(_key, getattr(scipy.special, _key.rpartition(".")[2])))


@replaces("scipy.special.logsumexp")
def logsumexp(
    a: Array,
    axis: Axes = None,
    b: Array | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Array | tuple[Array, Array]:
    a = np.atleast_1d(as_operand(a))
    if b is None:
        out = activations.logsumexp(a, axis, keepdims=keepdims)
        return (out, np.where(out == -np.inf, 0.0, 1.0)) if return_sign else out
    a, b = np.broadcast_arrays(a, as_operand(b))
    # A term of weight 0 is left out, even if it is infinite. Its weight still has a gradient.
    peak = stop_gradient(np.max(np.where(b == 0, -np.inf, a), axis, keepdims=True, initial=-np.inf))
    peak = np.where(np.isfinite(peak), peak, 0.0)
    absent = (b == 0) & np.logical_not(a - peak < math.log(np.finfo(peak.dtype).max))
    total = np.sum(b * np.exp(np.where(absent, -np.inf, a - peak)), axis, keepdims=True)
    out = peak + np.log(abs(total) if return_sign else total)
    if not keepdims:
        out, total = np.sum(out, axis), np.sum(total, axis)
    return (out, np.sign(total)) if return_sign else out


@replaces("scipy.special.softmax")
def softmax(x: Array, axis: Axes = None) -> Array:
    return activations.softmax(x, axis)


@replaces("scipy.special.log_softmax")
def log_softmax(x: Array, axis: Axes = None) -> Array:
    return activations.log_softmax(x, axis)


@replaces("scipy.special.polygamma")
def polygamma(n: Array, x: Array) -> Array:
    orders = fixed_integers(as_operand(n)) if holds_nodes(n) else np.array(n)
    x = np.broadcast_to(as_operand(x), np.broadcast_shapes(orders.shape, np.shape(as_operand(x))))
    return _gamma.polygamma(x, order=orders if orders.ndim else orders.item())


@replaces("scipy.special.multigammaln")
def multigammaln(a: Array, d: int) -> Array:
    a, d = as_operand(a), operator.index(d)
    if np.any(a <= 0.5 * (d - 1)):
        raise ValueError(f"multigammaln needs a > (d - 1) / 2, which is {0.5 * (d - 1)}.")
    terms = _gamma.gammaln(np.expand_dims(a, -1) - np.arange(d) / 2)
    return d * (d - 1) / 4 * math.log(math.pi) + np.sum(terms, -1)


@replaces("scipy.special.factorial")
def factorial(n: Array) -> Array:
    n = as_operand(n)
    return np.where(n < 0, 0.0, _gamma.gamma(np.where(n < 0, 0.0, n) + 1.0))


@replaces("scipy.special.comb")
def comb(N: Array, k: Array) -> Array:
    N, k = as_operand(N), as_operand(k)
    return np.where((k >= 0) & (k <= N), scipy.special.binom(N, k), 0.0)


mirror(__name__)
