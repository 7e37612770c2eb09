"""Complex numbers that are computed from a Series or a data frame follow pandas' rules."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import autograd_lite.numpy as anp

FREQUENCY = pd.Series([1.0, 2.0, 4.0], index=[2, 0, 1])
MEASURED = pd.Series([1 - 1j, 2 + 0.5j, -3j], index=[0, 1, 2])
GAPPY = pd.Series([1.0, np.nan, 4.0])
FRAME = pd.DataFrame({"a": [1.0, 2.0, 4.0], "b": [3.0, -1.0, 0.5]})


def impedance(c, frequency=FREQUENCY):
    return 2 + 1 / (1j * frequency * c)


def through_an_alias(c):
    z = alias = impedance(c)
    z -= MEASURED
    return abs(alias)[0]


def subtracted_from_an_array(c, measured):
    residuals = c * np.arange(3) * measured.dtype.type(1)
    residuals -= measured
    return abs(residuals).std() + abs(residuals[0])


def as_a_state(c):
    z, _ = ag.scan(lambda z, _: (z * 0.99, None), impedance(c), length=40)
    return abs(z - MEASURED)[0]


CASES = {
    "a real array minus a Series, in place": lambda c: subtracted_from_an_array(c, FREQUENCY),
    "a complex array minus a Series, in place": lambda c: subtracted_from_an_array(c, MEASURED),
    "a checkpoint's result": lambda c: abs(ag.checkpoint(impedance)(c) - MEASURED)[0],
    "a checkpoint's argument": lambda c: ag.checkpoint(lambda z: abs(z)[0])(impedance(c)),
    "the rows of vmap": lambda c: abs(ag.vmap(lambda z: z * z)(impedance(c))[0]),
    "a scan's state": as_a_state,
    "a test of the type": lambda c: c * (2 + isinstance(impedance(c), pd.Series)),
    "aligned by label": lambda c: np.sum(abs(impedance(c) - MEASURED) ** 2),
    "the Series on the left": lambda c: np.sum(abs(MEASURED - impedance(c)) ** 2),
    "a complex scalar": lambda c: abs(np.exp(1j * c) * FREQUENCY - MEASURED)[1],
    "a complex array": lambda c: abs(np.exp(1j * c * np.arange(3)) + FREQUENCY)[0],
    "two of nodes": lambda c: abs(impedance(c) * np.exp(MEASURED * c))[2],
    "a real one of nodes": lambda c: abs(c * abs(MEASURED) + impedance(c))[2],
    "the ddof of the modulus": lambda c: abs(impedance(c)).std(),
    "a skipped NaN": lambda c: abs(impedance(c, GAPPY)).mean(),
    "a label": lambda c: impedance(c)[0].imag,
    "a position": lambda c: impedance(c).iloc[0].imag,
    "a shift": lambda c: abs(impedance(c).shift() + 1j).sum(),
    "a sum": lambda c: abs(impedance(c).sum()),
    "the columns of a frame": lambda c: abs(impedance(c, FRAME).mean())["b"],
    "the plain real part": lambda c: np.real(np.exp(impedance(c))).std(),
    "the plain array": lambda c: abs(impedance(c).to_numpy() - MEASURED.to_numpy())[0],
    "a new array": lambda c: abs(anp.r_[anp.array(impedance(c)), impedance(c)])[0],
    "a complex dtype": lambda c: abs(anp.array(c * FREQUENCY, complex) + 1j)[0],
    "a Fourier transform": lambda c: abs(np.fft.fft(impedance(c)))[1],
    "a product": lambda c: abs(impedance(c) @ MEASURED),
    "a negation": lambda c: abs(-np.conj(impedance(c)) + MEASURED)[0],
    "a write in place": through_an_alias,
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("transform", [lambda f: f, ag.compile])
@pytest.mark.parametrize("name", CASES)
def test_the_value_and_the_derivative_are_those_of_pandas(name, transform):
    f = CASES[name]
    both = transform(ag.value_and_grad(f, check=False))
    for c in (0.7, 1.3):
        expected = f(c), (f(c + 1e-6) - f(c - 1e-6)) / 2e-6
        assert_allclose(both(c), expected, rtol=1e-6)


def test_a_compiled_function_follows_other_labels():
    def f(c, frequency, weights):
        return abs(np.exp(1j * c) * frequency + weights).iloc[0]

    compiled = ag.compile(f)
    for order in ([2, 0, 1], [0, 1, 2], [1, 2, 0]):
        weights = pd.Series([5.0, 6.0, 7.0], index=order)
        assert_allclose(compiled(0.7, FREQUENCY, weights), f(0.7, FREQUENCY, weights))


@pytest.mark.filterwarnings("ignore:.*uncompiled")
def test_a_compiled_function_keeps_the_labels_of_its_arguments_and_results():
    compiled, first = ag.compile(impedance), ag.compile(lambda z: abs(z)[0])

    def f(c):
        return abs(compiled(c) - MEASURED)[0] + first(impedance(c).to_numpy()) + first(impedance(c))

    for c in (0.7, 1.3):
        z = impedance(c)
        assert_allclose(
            ag.jvp(f, (c,), (1.0,))[0], abs(z - MEASURED)[0] + abs(z).iloc[[0, 1]].sum()
        )


def test_the_jacobian_of_a_complex_series_is_a_plain_array():
    assert_allclose(ag.jacobian(impedance)(0.5), 4j / FREQUENCY.to_numpy())


@pytest.mark.parametrize("data", [[1.0, 2.0], [1j, 2j]])
@pytest.mark.parametrize("factor", [lambda c: c, lambda c: np.exp(1j * c)])
def test_a_mask_is_never_dropped(data, factor):
    masked = np.ma.array(data, mask=[False, True])
    with pytest.raises(TypeError, match="masked array"):
        ag.grad(lambda c: abs(factor(c) * masked * 1j).sum(), check=False)(0.5)
