"""check_grads raises no false alarm, misses no small fault, and blames the right rule."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.testing import GradientError, check_grads, finite_difference
from tests.testing.awkward import NOISY, SHARP, operation, wave


def points(domain):
    return np.random.default_rng(0).uniform(*domain, 3)


@pytest.mark.parametrize("name", [*SHARP, *NOISY])
def test_a_right_rule_raises_no_alarm(name):
    functions, domain = (SHARP | NOISY)[name]
    order = 2 if name in SHARP else 1
    for x in points(domain):
        assert check_grads(operation(functions), x, order=order).order == order


@pytest.mark.parametrize("name", SHARP)
def test_a_rule_off_by_a_ten_thousandth_is_caught(name):
    functions, domain = SHARP[name]
    for x in points(domain):
        with pytest.raises(GradientError, match="mine"):
            check_grads(operation(functions, first=1.0001), x, order=1)


def test_a_fault_only_at_second_order():
    faulty = operation(wave(1), second=1.0001)
    check_grads(faulty, 0.7, order=1)
    with pytest.raises(GradientError, match="my_slope"):
        check_grads(faulty, 0.7)


def test_one_wrong_element_is_named_with_both_values():
    factors = np.ones((20, 30))
    factors[7, 11] = 1.0001
    double = ag.primitive(lambda x: 2 * x, lambda g, out, x: 2 * g * factors, name="double")
    with pytest.raises(GradientError) as caught:
        check_grads(lambda a, x: a * double(x), 1.0, np.ones((20, 30)))
    for part in ["argument 1", "7, 11", "2.0002", "double"]:
        assert part in str(caught.value)


def test_the_faulty_rule_is_found_among_sound_ones():
    sound = ag.primitive(np.sinh, lambda g, out, x: g * np.cosh(x), name="innocent")
    faulty = ag.primitive(np.sin, lambda g, out, x: g * np.cos(x) * 1.001, name="guilty")
    with pytest.raises(GradientError, match="guilty") as caught:
        check_grads(lambda x: np.sum(sound(faulty(sound(x)) * x) ** 2), np.array([0.3, 0.8]))
    assert "innocent" not in str(caught.value)


def test_a_rule_that_ignores_its_cotangent():
    faulty = ag.primitive(np.sin, lambda g, out, x: np.cos(x), name="deaf")
    with pytest.raises(GradientError, match="deaf"):
        check_grads(faulty, 0.3)


def test_float32_lists_and_nested_arguments_pass():
    def f(p, name):
        return {name: np.sin(p["a"]) * np.sum(np.array(p["b"]) ** 2)}

    assert not check_grads(f, {"a": np.float32([0.1, 30]), "b": [1, 2]}, "y").inconclusive


def test_a_kink_is_inconclusive_but_its_sides_are_checked():
    assert check_grads(np.abs, 0.0).inconclusive
    faulty = ag.primitive(abs, lambda g, out, x: g * (x > 0))
    with pytest.raises(GradientError):
        check_grads(faulty, 0.0)


def test_a_nan_derivative_fails():
    with pytest.raises(GradientError, match="NaN"):
        check_grads(ag.primitive(np.sin, lambda g, out, x: g * np.nan), 1.0)


def test_a_rule_for_plain_numbers_asks_for_order_one():
    plain = ag.primitive(math.sin, lambda g, out, x: g * math.cos(x))
    check_grads(plain, 1.0, order=1)
    with pytest.raises(TypeError, match="order=1"):
        check_grads(plain, 1.0)


def test_a_random_function_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="random"):
        check_grads(lambda x: x * rng.random(), 1.0)


def test_nodes_are_left_as_they_were():
    w, x = ag.Value(2.0), ag.Tensor([1.0, 2.0])
    check_grads(lambda x: w * x**2, x)
    assert (w.grad, x.grad.tolist(), x.data.tolist()) == (0, [0, 0], [1, 2])


def test_finite_difference():
    x = np.array([0.5, 2.0])
    assert_allclose(finite_difference(lambda x: np.sum(np.exp(x)))(x), np.exp(x), rtol=1e-10)


@pytest.mark.parametrize("x", [0.0, -1e-157, 1e-20])
def test_a_tie_that_only_rounding_makes_is_inconclusive(x):
    assert check_grads(lambda x: np.maximum(np.exp(x) * x, x), x, order=3).inconclusive
