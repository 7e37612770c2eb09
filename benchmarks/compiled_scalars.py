"""Compiled scalar code against CasADi SX, interpreted and as generated C: loss and gradient."""

import hashlib
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import casadi
import numpy as np

import autograd_lite as ag
from autograd_lite.nn.scalar import MLP

from . import scalar_programs as programs
from .harness import Row, duration, show, speedup, times_of

FLAGS = "-O2", "-march=native", "-fno-math-errno", "-ffinite-math-only"
CASADI = SimpleNamespace(
    exp=casadi.exp, log=casadi.log, tanh=casadi.tanh, relu=lambda x: casadi.fmax(x, 0)
)


def with_casadi(program, w):
    """CasADi's function, and the time to build it."""
    start = time.perf_counter()
    symbols = casadi.SX.sym("w", len(w))
    loss = program(casadi.vertsplit(symbols), CASADI)
    function = casadi.Function("f", [symbols], [loss, casadi.gradient(loss, symbols)])
    return function, time.perf_counter() - start


def as_c(function):
    """Its generated C, compiled. That takes minutes, so the library is kept for the next run."""
    generator = casadi.CodeGenerator("f")
    generator.add(function)
    source = generator.dump()
    digest = hashlib.sha256(f"{FLAGS}{source}".encode()).hexdigest()
    library = Path(tempfile.gettempdir(), f"casadi_{digest}.so")
    if not library.exists():
        command = ["cc", *FLAGS, "-shared", "-fPIC", "-xc", "-", "-o", library, "-lm"]
        subprocess.run(command, input=source, text=True, check=True)
    return casadi.external("f", str(library))


def buffered(function, w):
    """CasADi's quickest call, which reuses its buffers and converts nothing."""
    buffer, evaluate = function.buffer()
    value, gradient = np.zeros(1), np.zeros(len(w))
    buffer.set_arg(0, memoryview(w))
    buffer.set_res(0, memoryview(value))
    buffer.set_res(1, memoryview(gradient))

    def call(keep_alive=(function, buffer)):
        evaluate()
        return value[0], gradient

    return call


def timed_first_call(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(work, ours, function, w):
    peers = {
        "CasADi's generated C": buffered(as_c(function), w),
        "CasADi SX": buffered(function, w),
    }
    for theirs in peers.values():
        for mine, peer in zip(ours(), theirs(), strict=True):
            np.testing.assert_allclose(mine, peer, rtol=1e-8, atol=1e-11)
    mine, *others = times_of(ours, *peers.values())
    ratios = [f"{t / mine:.3g}x {peer}" for peer, t in zip(peers, others, strict=True)]
    return Row(work, f"{', '.join(ratios)} ({duration(mine)})")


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
    function, built = with_casadi(program, w)
    theirs = buffered(as_c(function), w)
    # Numba loads once in a process, whatever is compiled; that cost gets a row of its own.
    loading = timed_first_call(compiled(lambda w, _: sum(x * x for x in w), np.ones(1000)))
    ours = compiled(program, w)
    first = timed_first_call(ours)
    np.testing.assert_allclose(ours()[0], programs.MOONS_FIRST_LOSS, rtol=1e-14)

    loss = ag.compile(lambda: programs.moons_with_model(model, ag.Value, X, y))
    first_captured = timed_first_call(loss)
    loss().backward()
    np.testing.assert_allclose([p.grad for p in model.parameters()], theirs()[1], atol=1e-12)
    captured, peer = times_of(lambda: loss().backward(), theirs)
    return [
        compare("Moons, compiled `value_and_grad`", ours, function, w),
        speedup("Moons, compiled `loss().backward()`", captured, "CasADi's generated C", peer),
        first_call_row("Moons, first call of `value_and_grad`", first, built, 1.5),
        first_call_row("Moons, first call of `loss()`", first_captured, built, 1.5),
        first_call_row("Moons, first call plus loading Numba", first + loading, built),
    ]


def run():
    rng = np.random.default_rng(0)
    tokens, features = rng.normal(size=(24, 12)).tolist(), rng.normal(size=(150, 20)).tolist()
    labels, signal = rng.integers(10, size=150).tolist(), np.sin(np.arange(120) / 5).tolist()
    others = [
        ("4,000 Euler steps", programs.predator_prey, np.array([1.1, 0.4, 0.4, 0.1])),
        ("Scalar attention", partial(programs.attention, tokens=tokens), 468),
        (
            "Scalar softmax regression",
            partial(programs.softmax_regression, X=features, labels=labels),
            210,
        ),
        ("Scalar recurrent network", partial(programs.recurrence, signal=signal), 288),
    ]
    rows = moons_rows()
    for work, program, w in others:
        w = rng.normal(0, 0.2, w) if isinstance(w, int) else w
        rows.append(
            compare(f"{work}, compiled", compiled(program, w), with_casadi(program, w)[0], w)
        )
    return rows


if __name__ == "__main__":
    show(run())
