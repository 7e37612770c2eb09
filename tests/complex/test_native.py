"""Complex functions in native code, against NumPy's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.arrays.complex.formulas import FORMULAS
from autograd_lite.arrays.complex.pairs import from_parts
from tests.compiler.forms import is_one_native_call, needs_fast, running_as

RNG = np.random.default_rng(0)
ORDINARY = RNG.normal(size=(2, 40)) * 10.0 ** RNG.uniform(-6, 1.5, (2, 40))
ON_THE_AXES = np.array([[-4.0, -4.0, 4.0, 0.0, 0.0], [0.0, -0.0, -0.0, 2.0, -2.0]])
EXTREME = np.array([[0.0, np.inf, 1e300, -1e-300, np.nan], [0.0, 1.0, 1e300, 1e-300, 800.0]])
FUNCTIONS = {
    **{f.__name__: f for f in FORMULAS if f.nin == 1},
    "divide": lambda z: (2 - 1j) / z + z / z[::-1],
    "power": lambda z: z ** (0.3 + 0.1j),
    "whole powers": lambda z: np.sqrt(z**2) + z**5 + z**-3.0,
}


@pytest.mark.parametrize("form", ["kernels", "machine"])
@pytest.mark.parametrize("name", FUNCTIONS)
@needs_fast
def test_a_compiled_function_gives_what_numpy_does(name, form):
    def in_parts(x, y):
        z = FUNCTIONS[name](from_parts(x, y))
        return z.real, z.imag

    with running_as(form), np.errstate(all="ignore"):
        for x, y in (ORDINARY, ON_THE_AXES, EXTREME):
            compiled, z = ag.compile(in_parts), x.astype(complex)
            z.imag = y
            assert is_one_native_call(compiled.explain(x * 0 + 1, np.ones(len(y))))
            (real, imag), expected = compiled(x, y), FUNCTIONS[name](z)
            finite = np.isfinite(expected)
            assert_allclose((real + 1j * imag)[finite], expected[finite], rtol=1e-13)
            assert not np.isfinite(real + imag)[~finite].any()
