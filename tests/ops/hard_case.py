"""A point where derivatives are easy to get wrong, checked by every route to them."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag


def by_backward(f):
    def gradient(x):
        leaf = ag.Tensor(x)
        y = f(leaf)
        if isinstance(y, ag.Value):  # else it ignores its argument
            y.backward()
        return leaf.grad

    return gradient


def by_jvp(f):
    def gradient(x):
        directions = np.eye(np.size(x)).reshape(np.size(x), *np.shape(x))
        return np.reshape([ag.jvp(f, (x,), (v,))[1] for v in directions], np.shape(x))

    return gradient


@dataclass
class Case:
    """The gradient and Hessian of `f` at `x`. A Hessian may be given flat, as (size, size)."""

    name: str
    f: object
    x: object
    gradient: object
    hessian: object = None  # None where there is none, or floats cannot hold it
    atol: float = 1e-12  # 0 where the point is that a tiny number keeps its digits
    may_be_nan: str = ""  # "gradient" or "hessian" may be NaN or infinite, but never a wrong number

    def check(self):
        f, x = self.f, np.array(self.x) if np.ndim(self.x) else self.x
        gradients = {
            "grad": ag.grad(f),
            "backward": by_backward(f),
            "jvp": by_jvp(f),
            "compiled grad": ag.compile(ag.grad(f)),
            "compiled backward": by_backward(ag.compile(f)),
        }
        hessians = {"hessian": ag.hessian(f), "compiled hessian": ag.compile(ag.hessian(f))}
        self._compare("gradient", gradients, x, np.shape(x))
        if self.hessian is not None:
            self._compare("hessian", hessians, x, np.shape(x) * 2)

    def _compare(self, kind, routes, x, shape):
        expected = np.reshape(getattr(self, kind), shape)
        for route, derivative in routes.items():
            with np.errstate(all="ignore"):
                found = derivative(x)
            assert np.shape(found) == shape, route
            if kind in self.may_be_nan:
                found = np.where(np.isfinite(found), found, expected)
            assert_allclose(found, expected, rtol=1e-9, atol=self.atol, err_msg=route)


def for_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])
