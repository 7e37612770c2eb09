"""The first call of a derivative checks itself."""

import inspect
import re
import sys

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.transforms import checking
from tests.compiler.spying import runs_compiled


@pytest.fixture(autouse=True)
def _nothing_is_checked_yet():
    checking._attempts.clear()


def shortcut(x):
    if x[0] == 0:
        return x[1] ** 2
    return 3 * x[0] + x[1] ** 2


AT = np.array([0.0, 2.0])


@pytest.mark.parametrize("transform", [ag.grad, ag.value_and_grad, ag.jacobian])
@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
def test_a_shortcut_is_caught_with_both_numbers_its_line_and_the_way_out(transform, wrap):
    with pytest.raises(ag.GradientError, match="check=False") as caught:
        wrap(transform(shortcut))(AT)
    theirs, ours = re.search(r"slope (\S+) on .* gives (\S+)\. ", str(caught.value)).groups()
    assert float(theirs) != pytest.approx(float(ours), rel=0.01)
    assert f"test_checking.py:{inspect.getsourcelines(shortcut)[1] + 1}" in str(caught.value)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.where(x == 0, 0.0, np.sin(x)),
        lambda x: np.where(x > 0, x, np.where(x < 0, np.sin(x), 0.0)),
        lambda x: np.where(x > 0, x, 0.0) + np.where(x < 0, x, 0.0),
    ],
)
def test_a_shortcut_in_np_where_is_not_taken_for_a_kink(f):
    with pytest.raises(ag.GradientError):
        ag.grad(f)(0.0)


def test_a_lost_curvature_is_caught():
    with pytest.raises(ag.GradientError):
        ag.hessian(lambda x: x if x == 0 else np.expm1(x))(0.0)


@pytest.mark.parametrize("second", [ag.hessian, lambda f: ag.grad(ag.grad(f))])
def test_a_second_derivative_checks_the_first(second):
    with pytest.raises(ag.GradientError):
        second(lambda rate: 1.0 if rate == 0 else np.exp(3 * rate))(0.0)


def test_another_value_on_plain_numbers_is_caught():
    with pytest.raises(ag.GradientError, match="gives 4 on plain numbers, but 6"):
        ag.grad(lambda x: x * (2 if type(x) is float else 3))(2.0)


def test_the_alarm_repeats_until_the_check_is_turned_off():
    for _ in range(3):
        with pytest.raises(ag.GradientError):
            ag.grad(shortcut)(AT)
    assert ag.grad(shortcut, check=False)(AT).tolist() == [0, 4]


def test_a_piece_of_code_is_checked_once():
    assert ag.grad(shortcut)(AT + 1).tolist() == [3, 6]
    assert ag.grad(shortcut)(AT).tolist() == [0, 4]


def test_a_function_with_effects_runs_once(capsys):
    calls, rng = [], np.random.default_rng(0)
    for f in (
        lambda x: calls.append(0) or shortcut(x),
        lambda x: print("ran") or shortcut(x),
        lambda x: shortcut(x) + rng.normal(),
    ):
        assert ag.grad(f)(AT).tolist() == [0, 4]
    assert calls == [0] and capsys.readouterr().out == "ran\n"
    assert rng.normal() == np.random.default_rng(0).normal(size=2)[1]


@pytest.mark.parametrize("between", [lambda: ag.no_grad(np.sin)(1.0), lambda: print(end="")])
def test_a_setting_that_is_changed_for_a_while_is_changed_back(between):
    def f(x):
        settings["training"] = False
        between()
        settings["training"] = True
        return x * x

    settings = {"training": True}
    assert ag.grad(f)(3.0) == 6 and settings["training"]


@pytest.mark.parametrize("sign", [1, -1])
def test_nearby_points_neither_fill_a_log_nor_end_the_program(sign):
    log = []
    assert ag.grad(lambda x: log.append(x) or x if sign * x < 0 else x)(0.0) == 1 and not log
    assert ag.grad(lambda x: sys.exit() if sign * x < 0 else x)(0.0) == 1


def test_a_slope_that_is_dropped_on_purpose_is_no_fault():
    assert ag.grad(lambda x: x * ag.stop_gradient(x))(3.0) == 3
    assert ag.grad(lambda x: x * x.data)(3.0) == 3
    assert ag.grad(lambda x: x @ ag.vmap(ag.stop_gradient)(x))(AT).tolist() == [0, 2]


def test_a_steep_region_around_zero_is_no_fault():
    slopes = ag.jacobian(lambda x: x / (np.sqrt(np.sum(x**2) + 1e-40) + 1e-8))(np.zeros(2))
    assert slopes == pytest.approx(1e8 * np.eye(2))
    assert ag.hessian(lambda x: np.sqrt(x**2 + 1e-16))(0.0) == pytest.approx(1e8)
    assert ag.hessian(lambda x: np.exp(-5e-14 / x))(5e-14) == pytest.approx(-4e26 / np.e)
    assert ag.grad(lambda x: np.tanh(1e8 * x))(0.0) == 1e8


@pytest.mark.filterwarnings("error")
def test_the_runs_of_a_check_do_not_count_as_a_compiled_functions_own():
    """Beside the tie, they take a branch that the call itself does not."""
    slope = ag.compile(ag.grad(lambda x: x * x if x == 0 else x**2))
    assert slope(0.0) == 0 and runs_compiled(slope, 0.0)
