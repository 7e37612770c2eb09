"""Sparse Jacobians and Hessians, against dense ones, closed forms and SciPy's solvers."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.optimize import NonlinearConstraint, least_squares, minimize, rosen_hess

import autograd_lite as ag
from autograd_lite.scipy import signal
from autograd_lite.testing.strategies import arrays, programs, scalars
from autograd_lite.tracing.trees import flatten
from autograd_lite.transforms.sparse import entries
from autograd_lite.transforms.sparse.colouring import colours_of
from tests.arrays import random_writes
from tests.ops.record import all_records

RECORDS = {name: record for name, record in all_records().items() if not record.query}
pytestmark = pytest.mark.filterwarnings("error:The function called")  # it must stay compiled


def broyden(x):
    padded = np.concatenate([[0.0], x, [0.0]])
    return (3 - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1


def broyden_matrix(x):
    return sparse.diags_array([-1, 3 - 4 * x, -2], offsets=[-1, 0, 1], shape=(len(x), len(x)))


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def arrow(x):
    return np.concatenate([[np.var(x)], x[1:] ** 2 * x[0]])


def point(n, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 1.5, n)


def assert_equals_dense(found, dense, title=""):
    assert type(found) is sparse.csr_array
    found.check_format()
    assert found.has_canonical_format
    assert_allclose(found.toarray(), dense.reshape(found.shape), 1e-9, 1e-10, err_msg=title)


@pytest.fixture
def sweeps(monkeypatch):
    """How many sweeps each block makes."""
    counts, sweep_block = [], entries.sweep_block

    def counted(*args):
        counts.append(len(args[-1]))
        return sweep_block(*args)

    monkeypatch.setattr(entries, "sweep_block", counted)
    return counts


@pytest.mark.parametrize("name", RECORDS)
def test_every_operation(name):
    record = RECORDS[name]
    for number, (call, _, args, title) in enumerate(record.cases()):
        edges = np.cumsum([0, *map(np.size, args)])

        def f(x, call=call, args=args, edges=edges):
            parts = zip(args, edges, edges[1:], strict=False)
            results = call(*[x[i:j].reshape(np.shape(a)) for a, i, j in parts])
            return np.concatenate([np.ravel(y) for y in flatten(results)[0]]) * 1.0

        def scalar(x, f=f):
            return np.sum(np.sin(f(x)))

        x = np.concatenate([np.ravel(a) for a in args])
        assert_equals_dense(ag.jacobian(f, sparse=True)(x), ag.jacobian(f)(x), title)
        if number == 0 and not name.startswith(("solvers/", "stats/")):  # these two are slow
            assert_equals_dense(ag.hessian(scalar, sparse=True)(x), ag.hessian(scalar)(x), title)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(programs(scalars(), arrays((3,)), arrays((2, 3))))
def test_random_programs(program):
    def f(x):
        return program(x[0], x[1:4], x[4:].reshape(2, 3))

    x = np.concatenate([np.ravel(a) for a in program.args])
    assert_equals_dense(ag.jacobian(f, sparse=True)(x), ag.jacobian(f)(x))
    assert_equals_dense(ag.compile(ag.jacobian(f, sparse=True))(x), ag.jacobian(f)(x))


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_with_writes(seed):
    program = random_writes.program(seed)

    def written(x):
        return program(x), x

    x, other = np.random.default_rng(seed).normal(size=(2, *random_writes.SHAPE))
    gradient, after = ag.jacobian(written)(x)
    assert_equals_dense(ag.jacobian(written, sparse=True)(x), np.append(gradient, after))
    assert_equals_dense(ag.hessian(program, sparse=True)(x), ag.hessian(program)(x))
    if seed % 6 == 0:
        compiled = ag.compile(ag.hessian(program, sparse=True))
        compiled(other)
        assert_equals_dense(compiled(x), ag.hessian(program)(x))


def random_network(seed, n=40):
    """A few steps that each mix some elements; some give dense rows, columns or blocks."""
    rng = np.random.default_rng(seed)
    order, picks = rng.permutation(n), rng.integers(n, size=n)
    matrix = rng.normal(size=(n, n)) * (rng.random((n, n)) < 0.04)

    def scattered(x):
        total = np.zeros(n, like=x)
        np.add.at(total, picks, x**2)
        return total

    def filled(x):
        y = x.copy()
        y[picks[0]], y[picks[1:3]] = np.linalg.norm(x - np.mean(x)), x[:2] * x[5]
        return y

    steps = [
        *(np.sin, scattered, filled, lambda x: x * x[order], lambda x: x[picks] + np.roll(x, 1)),
        *(lambda x: matrix @ x, lambda x: x * x[picks[3]], lambda x: np.sort(x)),
        lambda x: np.convolve(x, [1.0, -2.0, 1.0], "same"),
        lambda x: ag.softmax(x.reshape(20, 2), 0).ravel(),
        lambda x: (x.reshape(2, 20) * np.max(x.reshape(2, 20), 1, keepdims=True)).ravel(),
        lambda x: np.cumsum(x.reshape(2, 20), 1).ravel() / 5,
        lambda x: np.where(x > 0.5, x[order], np.maximum(x, x[picks])),
        lambda x: (x.reshape(10, 2, 2) @ x.reshape(10, 2, 2).mT).ravel(),
    ]
    chosen = rng.choice(len(steps), rng.integers(1, 5))

    def f(x):
        for i in chosen:
            x = np.tanh(steps[i](x) + 0.1 * np.arange(n) / n)
        return x

    return f


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(seed):
    f, (x, other) = random_network(seed), np.random.default_rng(seed).normal(size=(2, 40))
    assert_equals_dense(ag.jacobian(f, sparse=True)(x), ag.jacobian(f)(x))
    scalar = lambda x: np.sum(f(x) ** 3)  # noqa: E731
    assert_equals_dense(ag.hessian(scalar, sparse=True)(x), ag.hessian(scalar)(x))
    if seed % 4 == 0:
        compiled = ag.compile(ag.jacobian(f, sparse=True))
        for y in (np.zeros(40), other, x):
            assert_equals_dense(compiled(y), ag.jacobian(f)(y))


def by_elements(x):
    return [x[i - 1] * np.sin(x[i]) for i in range(len(x))]


def by_writes(x):
    out = np.zeros_like(x)
    out[1:-1] = x[2:] - 2 * x[1:-1] + x[:-2]
    out[0] = x[0] ** 2
    return out


STENCIL = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
TRIDIAGONAL = np.eye(12, k=1) - 2 * np.eye(12) + np.eye(12, k=-1)


@pytest.mark.parametrize(
    ("f", "count"),
    [
        (broyden, 34),
        (by_elements, 24),
        (by_writes, 31),
        (np.cumsum, 78),
        (lambda x: np.convolve(x, [1, 2, 3], "valid"), 30),
        (lambda x: signal.convolve2d(x.reshape(3, 4), STENCIL, "same"), 46),
        (lambda x: signal.fftconvolve(x.reshape(3, 4), STENCIL, "same"), 46),
        (lambda x: TRIDIAGONAL @ x**2, 34),
        (lambda x: x.reshape(2, 6) @ TRIDIAGONAL[:6, :6], 32),
        (lambda x: TRIDIAGONAL[:6, :6] @ x.reshape(6, 2), 32),
        (lambda x: x.reshape(4, 3) @ np.ones((3, 2)), 24),
        (lambda x: np.linalg.norm(x.reshape(4, 3), axis=1), 12),
        (lambda x: np.linalg.inv(x.reshape(3, 2, 2) + 3 * np.eye(2)), 48),
        (lambda x: np.fft.irfft(np.fft.rfft(x.reshape(3, 4)) * 1j), 48),
        (lambda x: np.sin(x).astype(float), 12),
        (lambda x: np.where(x > 1, x, x[::-1]), 24),
        (lambda x: np.floor(x) + ag.stop_gradient(x), 0),
        (ag.checkpoint(broyden), 34),
        (ag.compile(broyden), 34),
        (ag.primitive(np.sin, lambda g, out, x: g * np.cos(x)), 144),
        (ag.primitive(np.sin, lambda g, out, x: g * np.cos(x), elementwise=True), 12),
    ],
)
def test_the_pattern_is_tight_and_the_same_at_every_point(f, count):
    for x in (np.zeros(12), point(12)):
        found = ag.jacobian(f, sparse=True)(x)
        assert found.nnz == count
        assert_equals_dense(found, np.array(ag.jacobian(f)(x)))


def test_a_long_band_takes_three_sweeps(sweeps):
    x = point(200_000)
    assert abs(ag.jacobian(broyden, sparse=True)(x) - broyden_matrix(x)).max() < 1e-14
    assert sum(sweeps) == 3


def test_a_dense_row_and_a_dense_column_take_a_few_sweeps(sweeps):
    x = point(50_000)
    found = ag.jacobian(arrow, sparse=True)(x)
    assert found.nnz == 3 * len(x) - 2 and sum(sweeps) == 3
    assert_allclose(found[[0]].toarray()[0], 2 * (x - x.mean()) / len(x), atol=1e-18)
    assert_allclose(found[:, [0]].toarray()[1:, 0], x[1:] ** 2)
    assert_allclose(found.diagonal()[1:], 2 * x[1:] * x[0])


def test_a_wide_intermediate_that_every_result_uses_costs_no_memory():
    grid, x = np.linspace(0, 1, 40_000), point(40_000)
    found = ag.jacobian(lambda x: x / np.sum(np.exp(x[0] * grid)), sparse=True)(x)
    assert found.nnz == 2 * len(x) - 1
    assert_allclose(found.diagonal()[1:], 1 / np.sum(np.exp(x[0] * grid)))


def test_a_dense_column_behind_a_rule_that_takes_no_nodes():
    sine = ag.primitive(np.sin, lambda g, out, x: np.asarray(g) * np.cos(x), elementwise=True)
    f, x = lambda x: sine(x * x[0]), point(30)
    assert_equals_dense(ag.jacobian(f, sparse=True)(x), ag.jacobian(f)(x))


@pytest.mark.parametrize("seed", range(20))
def test_lines_of_one_colour_never_meet(seed):
    rng = np.random.default_rng(seed)
    offsets = abs(np.subtract.outer(np.arange(30), np.arange(30)))
    pattern = (
        (rng.random((30, 30)) < 0.8) & (offsets < 3) if seed % 2 else rng.random((30, 30)) < 0.1
    )
    rows, columns = np.nonzero(pattern)
    colours = colours_of(rows, columns)
    assert len(set(zip(colours, columns, strict=True))) == len(rows)
    assert len(set(zip(colours, rows, strict=True))) == len(set(rows))
    assert colours.max() < 15


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
def test_an_infinite_slope_stays_in_its_entry(wrap):
    def f(x):
        return np.sqrt(x) + np.roll(x, 1) * x[3] + np.where(x > 1, np.log(x - 1), 0.0)

    x = point(30)
    jacobian = wrap(ag.jacobian(f, sparse=True))
    jacobian(x)
    x[[3, 7]] = 0
    assert np.isinf(jacobian(x).data).sum() == 2
    assert_equals_dense(jacobian(x), ag.jacobian(f)(x))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * x[::-1] if x[0] > 0 else np.roll(x, 2) ** 3,
        lambda x: np.sort(x) ** 2,
        lambda x: x * x[np.argmax(x)],
        lambda x: np.maximum(x, np.roll(x, 1)) + np.max(x[:3]),
        lambda x: np.median(x.reshape(2, 3), 1),
        lambda x: np.interp(x[:2], np.arange(-2.0, 2.0), x[2:]),
    ],
)
def test_compiled_patterns_hold_when_choices_change(f):
    compiled = ag.compile(ag.jacobian(f, sparse=True))
    for x in np.random.default_rng(0).normal(size=(40, 6)):
        assert_equals_dense(compiled(x), ag.jacobian(f)(x))


def test_a_long_compiled_sort_is_traced_again_for_each_order():
    compiled = ag.compile(ag.jacobian(lambda x: np.sort(x) ** 2, sparse=True))
    for x in np.random.default_rng(0).normal(size=(3, 20_000)):
        found = compiled(x)
        assert_array_equal(found.indices, np.argsort(x))
        assert_allclose(found.data, 2 * np.sort(x))


def test_indices_passed_to_a_compiled_function_keep_it_sparse():
    def springs(x, ends):
        return (x[ends] - x) ** 2

    compiled, x = ag.compile(ag.jacobian(springs, sparse=True)), point(20)
    for shift in (1, 2, 1):
        ends = np.roll(np.arange(20), shift)
        assert compiled(x, ends).nnz == 40
        assert_equals_dense(compiled(x, ends), ag.jacobian(springs)(x, ends))


def test_compiled_matrices_share_no_memory_and_sit_among_other_results():
    jacobian, x = ag.jacobian(broyden, sparse=True), point(9)
    both = ag.compile(lambda x: {"value": broyden(x), "slopes": jacobian(x)}, check=True)
    for _ in range(3):
        found = both(x)
        assert_allclose(found["value"], broyden(x))
        assert_equals_dense(found["slopes"], broyden_matrix(x).toarray())
        for part in (found["slopes"].data, found["slopes"].indices, found["slopes"].indptr):
            part[:] = 0


def test_computing_with_the_matrix_runs_uncompiled():
    product = ag.compile(lambda x: ag.jacobian(broyden, sparse=True)(x).tocsc() @ np.ones(9))
    with pytest.warns(RuntimeWarning, match="sparse Jacobian"):
        for x in (point(9), point(9, 1)):
            assert_allclose(product(x), broyden_matrix(x) @ np.ones(9))


@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
def test_the_matrix_is_plain_and_cannot_be_differentiated(wrap):
    k, x = ag.Value(2.0), point(5)
    jacobian = wrap(ag.jacobian(lambda x: k * x**2, sparse=True))
    for k.data in (2.0, 3.0):
        assert_equals_dense(jacobian(x), np.diag(2 * k.data * x))
    with pytest.raises(TypeError, match="cannot be differentiated again"):
        ag.grad(lambda x: jacobian(x).sum())(x)


def test_arguments_and_results_are_flattened_and_joined():
    def f(a, b, scale):
        return {"u": a["v"] * b[0], "w": scale * b[1]}

    found = ag.jacobian(f, (0, 1), sparse=True)({"v": np.array([[1, 2]])}, [3, 4.0], scale=5)
    assert_array_equal(found.toarray(), [[3, 0, 1, 0], [0, 3, 2, 0], [0, 0, 0, 5]])
    assert ag.jacobian(np.sin, sparse=True)(np.ones(3, np.float32)).dtype == np.float32
    assert ag.jacobian(np.sin, sparse=True)(np.ones(0)).shape == (0, 0)
    assert ag.jacobian(lambda x: np.ones(2), sparse=True)(np.ones(3)).shape == (2, 3)
    copy = pickle.loads(pickle.dumps(ag.hessian(np.prod, sparse=True)))
    assert_array_equal(copy(np.array([2.0, 3.0])).toarray(), [[0, 1], [1, 0]])


@pytest.mark.parametrize(
    "f",
    [np.cumsum, ag.softmax, lambda x: x - x.mean(), ag.primitive(np.flip, lambda g, *_: g[::-1])],
)
def test_too_many_nonzeros_are_refused_before_the_memory_is_taken(f):
    x = point(30_000)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"30,000 x 30,000 .* limit of 100,000,000.*max_elements"):
        ag.jacobian(f, sparse=True)(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_a_complex_result_gives_a_complex_matrix():
    def f(x):
        return x[:2] ** 2, np.exp(1j * x) + np.roll(x, 1), x[0] * 1j

    jacobian = ag.jacobian(f, sparse=True)
    for g in (jacobian, ag.compile(jacobian, check=True)):
        for x in (point(4), point(4, 1)):
            wave = np.diag(1j * np.exp(1j * x)) + np.roll(np.eye(4), 1, 0)
            assert_equals_dense(g(x), np.vstack([np.diag(2 * x)[:2], wave, [1j, 0, 0, 0]]))


RNG = np.random.default_rng(0)
FROM, TO = RNG.integers(9, size=(2, 70))  # some rows gather one element twice
MIXING, DATA = np.triu(RNG.normal(size=(3, 4))), RNG.normal(size=(70, 3))
GATHERED = {
    "differences": lambda P, w: np.sin(P[FROM] - P[TO] * w[:, None]),
    "a sum along rows": lambda P, w: np.sum((P[FROM] - DATA) ** 2, 1) * w,
    "a cross product": lambda P, w: np.cross(P[FROM], P[TO] + DATA)[:, :2],
    "a constant matrix": lambda P, w: np.tanh(P[FROM] @ MIXING),
    "a matrix for each row": lambda P, w: (P[TO][:, :, None] * DATA[:, None]) @ P[FROM][..., None],
    "several parts": lambda P, w: (
        np.stack([P[FROM, 0], P[TO, 2] ** 2], 1),
        np.diff(w),
        w**2,
        DATA,
    ),
    "a shared parameter": lambda P, w: P[FROM] * w[0],
    "rows that meet": lambda P, w: np.cumsum(P[FROM], 0) + ag.softmax(P[TO], 0),
    "transposed rows": lambda P, w: (P[FROM][:, :1] * DATA[:, 0]).T[:, :3],
    "a computed source": lambda P, w: np.exp(P)[FROM] * DATA,
    "an unselected NaN": lambda P, w: np.where(DATA > 0, np.sqrt(P[FROM] * DATA), P[TO]),
    "a distance of 0": lambda P, w: np.sqrt(np.sum((P[FROM] - P[TO]) ** 2, 1)),
    "a mask of both axes": lambda P, w: (P[FROM] * DATA)[..., np.eye(3, dtype=bool)[TO % 3]],
    "a sorted index": lambda P, w: P[np.argsort(w) % 9] ** 2,
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize("name", GATHERED)
def test_residuals_of_gathered_rows(name, wrap):
    def f(p):
        parts = flatten(GATHERED[name](p[:27].reshape(9, 3), p[27:]))[0]
        return np.concatenate([np.ravel(x) for x in parts])

    found = wrap(ag.jacobian(f, sparse=True))
    for seed in (0, 1):
        assert_equals_dense(found(point(97, seed)), ag.jacobian(f)(point(97, seed)))


def test_rows_that_share_parameters_need_no_colours(sweeps):
    def residuals(P, rows):
        return np.sin(P[rows] * DATA)[:, :2]

    found, P = ag.compile(ag.jacobian(residuals, sparse=True)), point(27).reshape(9, 3)
    for rows in (FROM, TO):
        assert_equals_dense(found(P, rows), ag.jacobian(residuals)(P, rows))
    assert found(P, TO).nnz == 140 and not sweeps
    with pytest.raises(ValueError, match="140 nonzeros"):
        ag.jacobian(residuals, sparse=True, max_elements=139)(P, TO)


def test_the_limits():
    assert ag.jacobian(broyden, sparse=True, max_elements=28)(point(10)).nnz == 28
    with pytest.raises(ValueError, match="28 nonzeros, past the limit of 27"):
        ag.jacobian(broyden, sparse=True, max_elements=27)(point(10))
    with pytest.raises(ValueError, match="sparse=True"):
        ag.jacobian(broyden)(point(10_001))


@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
class TestSciPyTakesIt:
    def test_least_squares(self, wrap):
        found = least_squares(broyden, -np.ones(500), jac=wrap(ag.jacobian(broyden, sparse=True)))
        assert found.success and abs(broyden(found.x)).max() < 1e-7

    def test_trust_constr(self, wrap):
        hessian, x = wrap(ag.hessian(rosenbrock, sparse=True)), point(12)
        assert_equals_dense(hessian(x), rosen_hess(x))
        curvature = ag.hessian(lambda x, v: v @ np.square(x), sparse=True)
        slopes = ag.jacobian(np.square, sparse=True)
        inside = NonlinearConstraint(np.square, -np.inf, 4, wrap(slopes), wrap(curvature))
        found = minimize(
            rosenbrock,
            x,
            method="trust-constr",
            jac=ag.grad(rosenbrock),
            hess=hessian,
            constraints=inside,
            options={"gtol": 1e-10},
        )
        assert_allclose(found.x, 1, atol=1e-3)

    def test_bdf(self, wrap):
        n = 200

        def heat(t, u):
            return np.diff(u, 2, prepend=0, append=0) * (n + 1) ** 2

        mode = np.sin(np.pi * np.arange(1, n + 1) / (n + 1))
        jacobian = wrap(ag.jacobian(heat, 1, sparse=True))
        found = solve_ivp(heat, (0, 0.1), mode, "BDF", jac=jacobian, rtol=1e-7, atol=1e-9)
        assert found.njev >= 1
        assert_allclose(found.y[:, -1], mode * np.exp(-(np.pi**2) * 0.1), atol=1e-4)
