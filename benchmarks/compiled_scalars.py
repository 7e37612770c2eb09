"""Compiled scalar code against CasADi's SX virtual machine: loss and gradient."""

import time
from functools import partial
from types import SimpleNamespace

import casadi
import numpy as np

import autograd_lite as ag
from autograd_lite.nn.scalar import MLP

from . import scalar_programs as programs
from .harness import Row, duration, show, speedup, times_of

CASADI = SimpleNamespace(
    exp=casadi.exp, log=casadi.log, tanh=casadi.tanh, relu=lambda x: casadi.fmax(x, 0)
)


def with_casadi(program, w):
    """CasADi's quickest call, which reuses its buffers and converts nothing; and its build time."""
    start = time.perf_counter()
    symbols = casadi.SX.sym("w", len(w))
    loss = program(casadi.vertsplit(symbols), CASADI)
    function = casadi.Function("f", [symbols], [loss, casadi.gradient(loss, symbols)])
    built = time.perf_counter() - start
    buffer, evaluate = function.buffer()
    value, gradient = np.zeros(1), np.zeros(len(w))
    buffer.set_arg(0, memoryview(w))
    buffer.set_res(0, memoryview(value))
    buffer.set_res(1, memoryview(gradient))

    def call(keep_alive=(function, buffer)):
        evaluate()
        return value[0], gradient

    return call, built


def timed_first_call(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(work, ours, theirs, target=None):
    for mine, peer in zip(ours(), theirs(), strict=True):
        np.testing.assert_allclose(mine, peer, rtol=1e-8, atol=1e-11)
    mine, peer = times_of(ours, theirs)
    return speedup(work, mine, "CasADi SX", peer, target)


def compiled(program, w):
    step = ag.compile(ag.value_and_grad(lambda w: program(list(w), programs.NUMPY)))
    return lambda: step(w)


def first_call_row(work, ours, built, target=None):
    times = f"{duration(ours)} against {duration(built)}"
    result = f"{ours / built:.2f} times as long as CasADi's build ({times})"
    return (
        Row(work, result, f"at most {target}x", ours <= target * built)
        if target
        else Row(work, result)
    )


def moons_rows():
    X, y = programs.moons_data()
    model = MLP(2, [16, 16, 1])
    w = np.array([p.data for p in model.parameters()])
    program = partial(programs.moons, X=X, y=y)
    theirs, built = with_casadi(program, w)
    # Numba loads once in a process, whatever is compiled; that cost gets a row of its own.
    loading = timed_first_call(compiled(lambda w, _: sum(x * x for x in w), np.ones(500)))
    ours = compiled(program, w)
    first = timed_first_call(ours)
    np.testing.assert_allclose(ours()[0], programs.MOONS_FIRST_LOSS, rtol=1e-14)

    loss = ag.compile(lambda: programs.moons_with_model(model, ag.Value, X, y))
    first_captured = timed_first_call(loss)
    loss().backward()
    np.testing.assert_allclose([p.grad for p in model.parameters()], theirs()[1], atol=1e-12)
    captured, peer = times_of(lambda: loss().backward(), theirs)
    return [
        compare("Moons, compiled `value_and_grad`", ours, theirs, 4),
        speedup("Moons, compiled `loss().backward()`", captured, "CasADi SX", peer, 4),
        first_call_row("Moons, first call of `value_and_grad`", first, built, 1.5),
        first_call_row("Moons, first call of `loss()`", first_captured, built, 1.5),
        first_call_row("Moons, first call plus loading Numba", first + loading, built),
    ]


def run():
    rng = np.random.default_rng(0)
    tokens, features = rng.normal(size=(24, 12)).tolist(), rng.normal(size=(150, 20)).tolist()
    labels, signal = rng.integers(10, size=150).tolist(), np.sin(np.arange(120) / 5).tolist()
    others = [
        ("4,000 Euler steps", programs.predator_prey, np.array([1.1, 0.4, 0.4, 0.1]), 3),
        ("Scalar attention", partial(programs.attention, tokens=tokens), 468, None),
        (
            "Scalar softmax regression",
            partial(programs.softmax_regression, X=features, labels=labels),
            210,
            None,
        ),
        ("Scalar recurrent network", partial(programs.recurrence, signal=signal), 288, None),
    ]
    rows = moons_rows()
    for work, program, w, target in others:
        w = rng.normal(0, 0.2, w) if isinstance(w, int) else w
        rows.append(
            compare(f"{work}, compiled", compiled(program, w), with_casadi(program, w)[0], target)
        )
    return rows


if __name__ == "__main__":
    show(run())
