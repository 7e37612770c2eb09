"""Compiled models over small arrays, against `jax.jit` with `lax.scan`, and against CasADi."""

import time
import tracemalloc
from functools import partial

import casadi
import jax
import jax.numpy as jnp
import numpy as np

import autograd_lite as ag

from . import array_programs as programs
from .harness import Row, duration, show, speedup, times_of

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # quicker for calls this short

TARGETS = {"runge_kutta": 2.5, "recurrent": 2, "network": 4, "logistic": 4, "hierarchical": 6}


def loop_by(scan):
    """The `loop` that the programs take, from our `scan` or JAX's."""
    return lambda step, state, items: scan(lambda x, item: (step(x, item), None), state, items)[0]


def jitted(f, *args):
    """JAX's quickest call: its arguments are on the device, and its results stay there."""
    f, args = jax.jit(f), jax.tree.map(jnp.asarray, args)
    return lambda: jax.block_until_ready(f(*args))


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(work, ours, peer, theirs, target=None):
    """Both run for a while first, so that each is timed in its last form."""
    deadline = time.perf_counter() + 0.5
    while time.perf_counter() < deadline:
        ours()
    for mine, expected in zip(jax.tree.leaves(ours()), jax.tree.leaves(theirs()), strict=True):
        np.testing.assert_allclose(mine, expected, rtol=1e-8, atol=1e-10)
    mine, expected = times_of(ours, theirs, seconds=1.5)
    return speedup(work, mine, peer, expected, target)


def model_rows():
    speeds, first_calls = [], []
    for model, p in programs.STARTS.items():
        name, target = model.__name__, TARGETS.get(model.__name__)
        theirs = jitted(jax.value_and_grad(partial(model, xp=jnp, loop=loop_by(jax.lax.scan))), p)
        forms, their_first = {f"`{name}`": model}, seconds(theirs)
        if "step" in model.__code__.co_varnames:
            scanned = partial(model, loop=loop_by(ag.scan))
            forms = {f"`{name}`, with `for`": model, f"`{name}`, with `ag.scan`": scanned}
        for work, f in forms.items():
            ours = partial(ag.compile(ag.value_and_grad(f)), p)
            first_calls.append((seconds(ours), their_first, work))
            speeds.append(compare(work, ours, "`jax.jit`", theirs, target))
    ours, theirs, name = max(first_calls, key=lambda row: row[0] / row[1])
    times = f"{duration(ours)} against {duration(theirs)}"
    result = f"{ours / theirs:.2f} times as long as JAX's ({times}; {name})"
    return [*speeds, Row("The worst first call of these", result, "at most 2x", ours <= 2 * theirs)]


def jacobian_row():
    p, symbols = programs.STARTS[programs.runge_kutta], casadi.SX.sym("p", 3)
    residuals = programs.runge_kutta_residuals(symbols, casadi.vcat)
    function = casadi.Function(
        "f", [symbols], [casadi.densify(casadi.jacobian(residuals, symbols))]
    )
    buffer, evaluate = function.buffer()
    columns = np.zeros((3, residuals.numel()))
    buffer.set_arg(0, memoryview(p))
    buffer.set_res(0, memoryview(columns.reshape(-1)))

    def theirs(keep_alive=(function, buffer)):
        evaluate()
        return columns.T

    ours = partial(ag.compile(ag.jacobian(programs.runge_kutta_residuals)), p)
    return compare("Compiled `jacobian` of 300 Runge-Kutta residuals", ours, "CasADi SX", theirs, 1)


def hessian_row():
    p = programs.STARTS[programs.network]
    ours = partial(ag.compile(ag.hessian(programs.network)), p)
    theirs = jitted(jax.hessian(partial(programs.network, xp=jnp)), p)
    return compare("Compiled `hessian`, 31 weights", ours, "`jax.jit`", theirs, 1)


def alternating(v, iterations):
    """Alternating scalar and array operations, and a sort, which only NumPy can do."""
    for i in range(iterations):
        s = np.sum(v)
        for j in range(20):
            s = s * (1 - 1e-9 * (20 * i + j))
        v = np.sort(np.tanh(v * s))
    return v


def growth_row(work, f, iterations):
    def first_call(iterations):
        ag.compile(partial(f, iterations=iterations))(np.array([0.1, 0.2, 0.3]))

    def peak(iterations):
        tracemalloc.start()
        first_call(iterations)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        return megabytes

    short, long = (
        min(seconds(partial(first_call, n)) for _ in range(2))
        for n in (iterations, 10 * iterations)
    )
    less, more = peak(iterations), peak(10 * iterations)
    result = f"{duration(short)} to {duration(long)}; {less:.1f} to {more:.1f} MB"
    work = f"Compiling {work}, {iterations} to {10 * iterations:,} iterations"
    return Row(work, result, "about 10-fold", long < 15 * short and more < 15 * less)


def epidemic_gradient(p, iterations):
    def infected(p):
        y, advance = programs.epidemic(p, np.stack)
        for _ in range(iterations):
            y = advance(y)
        return y[1]

    return ag.grad(infected)(p)


def run():
    # Each loads once in a process, whatever is compiled.
    ag.compile(ag.value_and_grad(lambda w: sum(x * x for x in w)))(np.ones(1000))
    jitted(jnp.tanh, 1.0)()
    return [
        *model_rows(),
        jacobian_row(),
        hessian_row(),
        growth_row("a Runge-Kutta gradient", epidemic_gradient, 25),
        growth_row("alternating scalar and array operations", alternating, 100),
    ]


if __name__ == "__main__":
    show(run())
