"""Programs that were written for plain NumPy are differentiated once their import is changed."""

from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.testing import finite_difference

SOURCE = Path(__file__).with_name("programs.py").read_text("utf-8")


def programs(module):
    names = {}
    exec(SOURCE.replace("import numpy", f"import {module}"), names)
    return names["PROGRAMS"]


PLAIN, OURS = programs("numpy"), programs("autograd_lite.numpy")


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.filterwarnings("error")
def test_value_and_two_derivatives(name):
    (plain, x), (f, _) = PLAIN[name], OURS[name]
    both = ag.value_and_grad(f)
    compiled = ag.compile(both)
    compiled(x * 1.001)
    for value, slope in (both(x), compiled(x)):
        assert_allclose(value, plain(x.copy()), rtol=1e-9)
        assert_allclose(slope, finite_difference(plain)(x), rtol=1e-5, atol=1e-7)
    h = 1e-6
    curvature = (both(x * (1 + h))[1] - both(x * (1 - h))[1]) / (2 * h)
    assert_allclose(ag.hvp(f)(x, x), curvature, rtol=1e-4, atol=1e-6)
