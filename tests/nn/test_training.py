import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_info, threadpool_limits

import autograd_lite as ag
from autograd_lite import nn
from autograd_lite.nn.fitting.objective import Objective

unconverged = pytest.mark.filterwarnings("ignore::autograd_lite.nn.ConvergenceWarning")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, 1e-7),
        ({"method": "lm"}, 1e-7),
        ({"method": "lbfgs"}, 1e-4),
        ({"method": "cg"}, 1e-4),
        ({"method": "gd"}, 1e-3),
        ({"method": "gd", "momentum": 0.5}, 1e-3),
        ({"method": "adam"}, 1e-3),
        ({"method": "gd", "batch_size": 1, "learning_rate": 0.003, "max_steps": 100}, 2e-2),
        ({"method": "adam", "batch_size": 10, "learning_rate": 0.01, "max_steps": 300}, 2e-2),
    ],
    ids=str,
)
@unconverged
def test_every_method_finds_the_ridge_solution(wave, options, error):
    x, t = wave
    design = np.c_[x, np.ones(30)]
    expected = np.linalg.solve(design.T @ design + 3 * np.eye(2), design.T @ t)
    net = nn.MLP([1, 1], seed=0)
    result = nn.fit(net, x, t, weight_decay=3, seed=0, **options)
    assert_allclose(net.weights, expected, atol=error)
    assert_array_equal(result.weights, net.weights)
    assert result.beta == pytest.approx(1 / np.mean((net.predict(x) - t) ** 2))  # 5.15


@unconverged
def test_a_step_of_gradient_descent_is_equation_5_41():
    law = nn.Model(lambda x, w: w[0] * x, [0.0])
    nn.fit(law, [1, 2], [2, 4], method="gd", learning_rate=0.01, max_steps=1)
    assert_allclose(law.weights, [0.01 * 10])


def test_logistic_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    t = X[:, 0] + rng.normal(size=50) > 0
    net = nn.MLP([3, 1], output="sigmoid", bias=False, seed=0)
    assert nn.fit(net, X, t, weight_decay=2).converged
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(X, t)
    assert_allclose(net.weights, peer.coef_[0], atol=1e-4)


def test_known_errors_give_weighted_least_squares(wave):
    x, t = wave
    sigma, law = np.linspace(0.1, 1, 30), nn.Model(lambda x, w: w[0] * x + w[1], [0, 0])
    nn.fit(law, x, t, sigma=sigma)
    assert_allclose(law.weights, np.polyfit(x, t, 1, w=1 / sigma), rtol=1e-7)


@unconverged
def test_every_architecture_trains(problem):
    model, X, t = problem(0)
    before = nn.error(model, X, t)(model.weights)
    assert nn.fit(model, X, t, max_steps=20).error < before


def test_digits():
    X, X_test, t, t_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    net = nn.MLP([64, 32, 10], output="softmax", seed=0)
    nn.fit(net, X / 16, t, weight_decay=0.1)
    assert np.mean(net.predict(X_test / 16).argmax(axis=1) == t_test) >= 0.96


def test_early_stopping_keeps_the_best_step(wave):
    x, t = wave
    net = nn.MLP([1, 10, 1], seed=0)
    history = nn.fit(net, x[:12], t[:12], validation=(x[12:], t[12:]), patience=10).history
    assert 0 < history.best_step == np.argmin(history.validation) < len(history.validation) - 1
    assert np.sum((net.predict(x[12:]) - t[12:]) ** 2) / 2 == pytest.approx(min(history.validation))


def test_more_starts_escape_a_local_minimum():
    x = np.linspace(0, 6, 40)
    one, many = (nn.Model(lambda x, w: np.sin(w[0] * x), [1.0]) for _ in range(2))
    assert nn.fit(one, x, np.sin(2 * x)).error > 1
    result = nn.fit(many, x, np.sin(2 * x), starts=20, seed=0)
    assert len(result.scores) == 20
    assert_allclose(many.weights, [2])


def dask_executor(stack):
    from distributed import Client

    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    return stack.enter_context(client).get_executor()


@pytest.mark.parametrize(
    "start",
    [
        lambda stack: stack.enter_context(ThreadPoolExecutor(3)),
        lambda stack: stack.enter_context(
            ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
        ),
        dask_executor,
    ],
    ids=["threads", "processes", "dask"],
)
def test_an_executor_gives_the_serial_result(wave, start):
    def fit(executor):
        net = nn.MLP([1, 3, 1], seed=0)
        return nn.fit(net, *wave, weight_decay=0.01, starts=4, seed=1, executor=executor)

    with ExitStack() as stack:
        shared, serial = fit(start(stack)), fit(None)
    assert_array_equal(shared.weights, serial.weights)
    assert_array_equal(shared.scores, serial.scores)


def test_data_as_people_hold_it(wave):
    x, t = wave

    def fitted(X, t):
        return nn.fit(nn.MLP([1, 2, 1], seed=0), X, t, weight_decay=0.1).weights

    frame = pd.DataFrame({"x": x, "t": t})
    for X, targets in [
        (list(x), list(t)),
        (x[:, None], t),
        (x, t[:, None]),
        (frame[["x"]], frame.t),
    ]:
        assert_array_equal(fitted(X, targets), fitted(x, t))


def test_a_frame_must_repeat_its_columns():
    frame = pd.DataFrame({"a": [0, 1, 2], "b": [1, 0, 5]})
    net = nn.MLP([2, 1], seed=0)
    nn.fit(net, frame, [1, 2, 3])
    with pytest.raises(ValueError, match="columns"):
        net.predict(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("X", "t", "options", "message"),
    [
        ([0, np.nan, 2], [0, 1, 2], {}, "row 1"),
        ([0, 1, 2], [0, 1, np.inf], {}, "row 2"),
        ([0, "a", 2], [0, 1, 2], {}, "row 1"),
        ([], [], {}, "empty"),
        ([0, 1, 2], [0, 1], {}, "3 rows"),
        ([[0, 1]], [0], {}, "shape"),
        ([0], [[0, 1]], {}, "shape"),
        ([0], [0], {"method": "newton"}, "lbfgs"),
        ([0], [0], {"weight_decay": -1}, "weight_decay"),
        ([0], [0], {"starts": 0}, "starts"),
        ([0], [0], {"sigma": 0}, "sigma"),
        ([0], [0], {"method": "lm", "batch_size": 1}, "batch_size"),
        ([0], [0], {"validation": ([np.nan], [0])}, "validation"),
    ],
)
def test_bad_input_changes_no_weight(X, t, options, message):
    net = nn.MLP([1, 2, 1], seed=0)
    before = net.weights.copy()
    with pytest.raises((ValueError, TypeError), match=message):
        nn.fit(net, X, t, **options)
    assert_array_equal(net.weights, before)


def test_divergence_warns_and_keeps_the_best_weights(wave):
    net = nn.MLP([1, 3, 1], seed=0)
    E = nn.error(net, *wave)
    before = E(net.weights)
    with pytest.warns(nn.ConvergenceWarning, match="learning_rate"):
        assert not nn.fit(net, *wave, method="gd", learning_rate=50).converged
    assert E(net.weights) <= before


@pytest.mark.parametrize("method", ["lm", "lbfgs", "cg", "gd", "adam"])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interruption_keeps_the_progress(wave, method, stop, monkeypatch):
    calls = itertools.count()

    def failing(original):
        def call(*args, **options):
            if next(calls) == (30 if method == "lm" else 12):
                raise stop
            return original(*args, **options)

        return call

    for name in ["value", "value_and_gradient", "residuals"]:
        monkeypatch.setattr(Objective, name, failing(getattr(Objective, name)))
    net = nn.MLP([1, 3, 1], seed=0)
    E = nn.error(net, *wave)
    before = E(net.weights)
    with pytest.raises(stop):
        nn.fit(net, *wave, method=method)
    assert E(net.weights) < before


def test_a_short_fit_prints_nothing(wave, capsys):
    nn.fit(nn.MLP([1, 1]), *wave)
    assert capsys.readouterr() == ("", "")


def test_optimisers_step_values_and_tensors():
    a, b = ag.Value(1.0), ag.Tensor([2.0, -3.0])
    descent = nn.GradientDescent([a, b], learning_rate=0.1)
    (a * a + b @ b).backward()
    descent.step()
    assert_allclose([a.data, *b.data], [0.8, 1.6, -2.4])
    nn.Adam([a, b], learning_rate=0.1).step()  # Adam's first step has the length of its rate
    assert_allclose([a.data, *b.data], [0.7, 1.5, -2.3])
    descent.zero_grad()
    assert a.grad == 0 and not b.grad.any()


def test_an_optimiser_refuses_a_nan_gradient():
    a, b = ag.Value(1.0), ag.Value(1.0, label="b")
    a.grad, b.grad = 1.0, np.nan
    with pytest.raises(FloatingPointError, match="parameter b"):
        nn.GradientDescent([a, b], learning_rate=0.1).step()
    assert a.data == 1


def test_fits_restore_the_thread_limits(wave):
    def limits():
        return [pool["num_threads"] for pool in threadpool_info()]

    nn.fit(nn.MLP([1, 1]), *wave)  # loads SciPy's BLAS
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = limits()
        nn.fit(nn.MLP([1, 3, 1], seed=0), *wave, weight_decay=0.1, starts=6, executor=pool)
        assert limits() == before


def test_a_large_classifier_that_stops_near_its_minimum_says_so():
    X, t = load_digits(return_X_y=True)
    with pytest.warns(nn.ConvergenceWarning, match="near a minimum but not at it"):
        result = nn.fit(nn.MLP([64, 16, 10], output="softmax", seed=0), X / 16, t, weight_decay=0.1)
    assert not result.converged
