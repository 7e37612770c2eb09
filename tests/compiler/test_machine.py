"""The scalar machine, and the source back end in its place, against eager Values."""

import itertools
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.core.support.registry import PRIMITIVES
from benchmarks import scalar_programs as programs
from tests.compiler.forms import is_one_native_call, needs_fast, running_as

RNG = np.random.default_rng(0)
EDGES = [-np.inf, -800.0, -2.0, -0.5, -0.0, 0.0, 0.5, 1.0, 2.0, 30.0, np.inf, np.nan]
ELEMENTWISE = """
add subtract multiply divide negative square reciprocal power power_log sqrt exp expm1
log log1p over_positive sin cos tan sinh cosh tanh sech_squared relu sigmoid softplus gap logaddexp
absolute fabs sign floor maximum minimum tie_share where arctan2 less less_equal greater
greater_equal equal not_equal logical_and logical_or logical_xor logical_not bitwise_and bitwise_or
invert isfinite isinf isnan"""
PROGRAMS = {
    "moons": (partial(programs.moons, X=RNG.normal(size=(9, 2)).tolist(), y=[1, -1, 1] * 3), 337),
    "attention": (partial(programs.attention, tokens=RNG.normal(size=(5, 12)).tolist()), 468),
    "recurrence": (partial(programs.recurrence, signal=RNG.normal(size=6).tolist()), 288),
}


@pytest.fixture(params=[pytest.param("machine", marks=needs_fast), "source"])
def back_end(request):
    with running_as(request.param):
        yield request.param


def assert_same(f, back_end, *points):
    compiled = ag.compile(f)
    assert ("scalar machine" in compiled.explain(points[0])) == (back_end == "machine")
    for x in points:
        for found, expected in zip(compiled(x), f(x), strict=True):
            assert_allclose(found, expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("name", PROGRAMS)
def test_scalar_programs(name, back_end):
    program, size = PROGRAMS[name]
    f = ag.value_and_grad(lambda w: program(list(w), programs.NUMPY))
    assert_same(f, back_end, *np.random.default_rng(1).normal(0, 0.4, (2, size)))


def test_scalars_and_tensors_in_turn(back_end):
    def f(W):
        state = [W[0][j] for j in range(6)]
        for _ in range(3):
            state = [sum(W[i][j] * W.T[j, i] * state[j] for j in range(6)).tanh() for i in range(6)]
            vector = ag.softmax(np.stack(state)) @ W
            state = list(vector * (2 if state[0] > 0 else state[1]))
        return sum(state) + np.sum(W[1:3] ** 2)

    W = np.random.default_rng(2).normal(size=(6, 6))
    assert_same(ag.value_and_grad(f), back_end, W, -W, W / 2, -W / 2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("form", ["machine", "kernels"])
@pytest.mark.parametrize("name", ELEMENTWISE.split())
@needs_fast
def test_each_instruction_is_its_primitive(name, form):
    """On scalars, which the interpreter does, and on arrays, which may go to NumPy's loops."""
    primitive = PRIMITIVES[name]
    arity = len(primitive.rules) or getattr(primitive.forward, "nin", 1)
    booleans = name.startswith(("bitwise", "invert"))
    cases = list(itertools.product([np.True_, np.False_] if booleans else EDGES, repeat=arity))
    if name == "power_log":
        cases = [args for args in cases if args[2] in (0, 1, 2)]  # it counts factors of log(x)
    columns = np.tile(np.transpose(cases), 20).copy()
    with running_as(form):
        f = ag.compile(primitive)
        assert is_one_native_call(f.explain(*cases[0]))
        expected = primitive.forward(*columns[:, :5000])
        assert_allclose(f(*columns[:, :5000]), expected, rtol=1e-14, atol=1e-300)
        found = np.array([f(*args) for args in cases], float)
    assert_allclose(found, expected[: len(cases)].astype(float), rtol=1e-14, atol=1e-300)


def _damped(w, signal):
    x, v, loss = 1.0, 0.0, 0.0
    for force in signal:
        if w[0] * v > 2:
            break
        x, v = x + 0.01 * v, v + 0.01 * (force - w[0] * np.sin(x) - w[1] * v / (1 + x * x))
        loss = loss + ag.relu(x - force) ** 2
    return loss


@needs_fast
def test_a_long_narrow_program_becomes_loops():
    signal = np.round(RNG.normal(size=60), 1).tolist()  # repeated constants share a register
    f = ag.value_and_grad(lambda w: _damped(list(w), signal))
    w = np.array([0.5, 0.1])
    with running_as("rolled"):
        assert "a loop of" in ag.compile(f).explain(w)
        assert_same(f, "machine", w, 2 * w, -9 * w, w)


@pytest.mark.parametrize("penalty_first", [False, True])
@needs_fast
def test_matrices_of_dots_with_terms_of_their_own(penalty_first):
    X = RNG.normal(size=(41, 7)).tolist()

    def loss(W):
        rows = [list(row) for row in W]
        penalty = penalty_first and sum(w * w for row in rows for w in row)
        fit = sum(programs.dot(row[0], row, x).tanh() for x in X for row in rows)
        return fit + (penalty if penalty_first else sum(w * w for row in rows for w in row))

    W = RNG.normal(size=(6, 7))
    text = ag.compile(ag.value_and_grad(loss)).explain(W)
    assert "36 dot in SIMD lanes" in text and "246 tanh in SIMD" in text
    assert_same(ag.value_and_grad(loss), "machine", W, -W / 2)


@needs_fast
def test_functions_with_no_opcode_stay_on_the_machine():
    f = ag.value_and_grad(lambda w: sum(np.arctan2(x, np.logaddexp(x, w[0])) for x in w))
    w = RNG.normal(size=80)
    with running_as("machine"):
        assert ag.compile(f).explain(w).count("scalar machine") == 1
        assert_same(f, "machine", w, -w)


def test_sums_keep_their_order():
    def compensated(numbers):
        total = error = 0.0
        for number in numbers:
            corrected = number - error
            error, total = ((total + corrected) - total) - corrected, total + corrected
        return total, sum(x * y for x, y in itertools.pairwise(numbers))

    numbers = (RNG.normal(size=300) * 10.0 ** RNG.integers(-9, 9, 300)).tolist()
    f = ag.compile(compensated)
    f(numbers)
    assert f(numbers) == tuple(x.data for x in compensated([ag.Value(x) for x in numbers]))


def test_large_integers_stay_exact():
    def f(x, n):
        return sum(x * k for k in range(300)), n * 3 + 1, n + 1 > n

    compiled = ag.compile(f)
    compiled(1.0, np.int64(1))
    assert_array_equal(compiled(0.0, np.int64(2**60))[1:], (3 * 2**60 + 1, True))


FIRST_PROGRAM = """
import numpy as np
import autograd_lite as ag
print(ag.compile(lambda x: sum(np.sin(x * k) for k in range(1500))).explain(1.0))
"""


@needs_fast
def test_loading_numba_is_not_taken_for_a_random_draw():
    command = [sys.executable, "-c", FIRST_PROGRAM]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "scalar machine" in done.stdout and not done.stderr


WITHOUT_NUMBA = """
import warnings
import autograd_lite as ag
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for _ in range(2):
        assert ag.compile(lambda x: sum(x * k for k in range(3000)))(1.0) == 4498500
print(len(caught), caught[0].message)
"""


@pytest.mark.parametrize(
    ("package", "failure", "advice"),
    [
        ("numba", "ModuleNotFoundError(name='numba')", ".[fast]"),
        ("llvmlite", "ModuleNotFoundError(name='llvmlite')", ".[fast]"),
        ("numba", "ImportError('Numba needs an older NumPy')", "needs an older NumPy"),
        ("llvmlite", "OSError('no llvmlite.so')", "--upgrade numba"),
    ],
)
@needs_fast
def test_a_missing_or_broken_extra_gives_one_warning(package, failure, advice, tmp_path):
    (tmp_path / f"{package}.py").write_text(f"raise {failure}")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_NUMBA],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.startswith("1 ") and advice in done.stdout
