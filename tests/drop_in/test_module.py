"""autograd_lite.numpy: NumPy outside a transform, and arrays that take nodes inside one."""

import importlib
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite.scipy.sparse.linalg import cg
from autograd_lite.testing import finite_difference

P = np.array([0.7, -0.4, 1.3])
DATA = np.array([0.5, 1.5, 2.5])
MODULES = "numpy numpy.linalg numpy.fft numpy.random numpy.ma numpy.lib.stride_tricks numpy.testing"


def inside(action):
    """What `action(p)` returns while a transform runs."""
    found = []
    ag.grad(lambda p: found.append(action(p)) or p[0])(P)
    return found[0]


def assert_differentiates(f):
    """`f(np, p)` has plain NumPy's value and slope: eagerly, and from a compiled program."""
    both = ag.value_and_grad(lambda p: f(anp, p))
    compiled = ag.compile(both)
    compiled(P * 1.01)
    for value, slope in (both(P), compiled(P)):
        assert_allclose(value, f(np, P.copy()), rtol=1e-10)
        assert_allclose(slope, finite_difference(lambda p: f(np, p))(P), rtol=1e-6, atol=1e-7)


def defined(expression):
    return lambda module, p: eval(expression, {"np": module, "p": p, "DATA": DATA, "pd": pd})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", [*MODULES.split(), "numpy.polynomial.legendre"])
def test_every_name_resolves_with_its_signature(name):
    theirs, ours = map(importlib.import_module, (name, f"autograd_lite.{name}"))
    for attribute in (x for x in dir(theirs) if x[0] != "_"):
        original, found = getattr(theirs, attribute), getattr(ours, attribute)
        if inspect.isfunction(original) or isinstance(original, type(np.sum)):
            try:
                signature = inspect.signature(original)
            except ValueError:
                continue
            assert inspect.signature(found) == signature, attribute


def test_outside_a_transform_it_is_numpy():
    for made in (anp.zeros(2), anp.exp(DATA), anp.r_[1.0, 2.0], anp.vectorize(abs)(P)):
        assert type(made) is np.ndarray
    assert anp.ndarray is np.ndarray and anp.float64 is np.float64 and anp.asarray(DATA) is DATA
    assert type(anp.random.default_rng(0)) is np.random.Generator
    assert isinstance(anp.add, np.ufunc) and anp.add.nin == 2 and anp.abs is anp.absolute
    for function in (anp.exp, anp.sum, anp.zeros, anp.linalg.solve, anp.r_, anp.random.normal):
        assert pickle.loads(pickle.dumps(function)) is function


MAKERS = """np.zeros(3); np.ones_like(DATA); np.full(3, 2.0); np.linspace(0, 1, 3); np.exp(DATA)
np.copy(DATA); np.array([1.0, 2, 3]); np.arange(3.0); np.diag(DATA)[1]; np.eye(3)[0] * 2 + DATA
np.random.default_rng(0).normal(size=3); np.random.RandomState(0).rand(3); np.r_[DATA]
np.add.accumulate(DATA); np.linalg.eigh(np.diag(DATA))[0]; np.meshgrid(DATA, DATA)[0][0]
np.mgrid[0:1:3j]; np.zeros(3).copy().cumsum(); np.fft.fft(DATA).real; np.asarray(pd.Series([*DATA]))
np.fromfunction(lambda i: i / 2, (3,)); np.vectorize(abs)(DATA); np.interp(DATA, DATA, DATA)
np.polynomial.legendre.leggauss(3)[0]; np.zeros_like(p); np.zeros(3, np.float64)
DATA - np.ones(3); np.hanning(3); np.arange(3) / 2; np.array([1, 0, 2]).astype(float)"""


@pytest.mark.parametrize("maker", [x.strip() for x in MAKERS.replace("\n", ";").split(";")])
def test_what_it_makes_takes_nodes(maker):
    def f(module, p):
        x = defined(maker)(module, p)
        x = x if x.flags.writeable else x.copy()
        first, tail = x.dot(p), x[1:]
        x[1] = p[0] ** 2
        tail *= p[1:]
        return first + module.sum(x**2)

    assert_differentiates(f)
    assert_array_equal(DATA, [0.5, 1.5, 2.5])


EXPRESSIONS = [
    "np.array([[p[0], 1], [2, p[1]]]) @ p[1:]",
    "np.asarray([p, DATA], dtype=float)",
    "np.array(p[0], ndmin=2)",
    "np.linalg.solve([[p[0], 1], [2, p[1]]], [1, p[2]])",
    "np.sum([p, p**2], axis=0) + np.exp([p[0], 1, 2]) + np.max([p[0], 0])",
    "np.full_like(DATA, p[0]) + np.full(3, p[1])",
    "np.pad(DATA, 1, constant_values=p[0])",
    "np.trapezoid(DATA, dx=p[0])",
    "np.asarray(DATA).dot(p) + np.transpose(DATA[:, None]).dot(p)",
    "np.array([[1, 0, 2]]).T.ravel().dot(p) + p[np.arange(2) + 1] * np.arange(2).sum()",
    "np.meshgrid(p, DATA)[1].dot(p) + np.asarray(1j * DATA).dot(p).imag",
    "np.pad([1.0], 1, constant_values=p[0]) + np.array(p, subok=True)",
    "np.float64(p[0]) * np.float64(2)",
    "np.r_[1, -p, p[0], 0:2]",
    "np.r_['0,2', p, DATA]",
    "np.r_[p[0] : p[2] : 4j]",
    "np.c_[p, DATA, [1, p[0], 2]]",
    "np.mgrid[p[1] : p[0] : 3j, 0:2]",
    "np.vectorize(lambda a, b: a * b if a > 0 else b**2)(p[:, None], DATA)",
    "np.vectorize(lambda a: a * p[0] + 1j * p[1])(DATA).imag",
    "np.vectorize(lambda a: 0 if a < 1 else a * p[2])(DATA) * p",
    "np.vectorize(lambda a: 0 if a < 1 else a * p[2], otypes=[float])(DATA)",
    "np.vectorize(lambda a, k: (a * k[0], a), excluded=['k'])(p, k=p)[0]",
    "np.vectorize(np.dot, signature='(n),(n)->()')(np.outer(p, p), DATA)",
    "np.piecewise(DATA, [DATA < 1, DATA > 2], [p[0], lambda t: t * p[1], lambda t: 1.0])",
    "np.piecewise(p[0], [p[0] < 0, p[0] >= 0], [0, np.sqrt])",
    "np.apply_along_axis(lambda row: row.dot(p), 1, np.eye(3) + DATA)",
    "np.fromiter((x * x for x in p), float)",
    "np.fromfunction(lambda i, j: p[0] ** abs(i - j), (2, 2))",
    "np.random.default_rng(0).normal(p, p[0], (2, 3))",
    "np.random.default_rng(0).lognormal(p[0], p[2])",
    "np.random.RandomState(0).uniform(p[1], p[0], 4) + np.random.default_rng(1).exponential(p[0])",
    "np.poly1d(p)(DATA) + np.poly1d(p).deriv()(p[0]) + np.poly1d(DATA)(p)",
    "(np.poly1d(p) * np.poly1d(DATA) + p[0]).coeffs",
    "np.polynomial.Polynomial(p)(DATA) + np.polynomial.Polynomial(DATA, domain=[0, 3])(p)",
    "(np.polynomial.Chebyshev(p) ** 2 + 1).deriv().integ(k=2)(DATA)",
    "np.polynomial.Polynomial.fit(DATA, p, 1)(2.0)",
    "np.polynomial.polynomial.polyval2d(DATA, p, np.outer(p, p))",
    "np.array(p.tolist()) * p.itemsize * p.flat[1] + p.imag",
    "np.exp(p, dtype=float) + np.vecdot(np.outer(p, DATA), p[:, None], axis=0)",
]
FAMILIES = "polynomial.poly chebyshev.cheb legendre.leg laguerre.lag hermite.herm hermite_e.herme"
SERIES = "val(DATA, p);val(p, DATA);vander(p, 3);mul(p, p[1:]);der(p);int(p, 2, 1);fromroots(p)"


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_nodes_serve_wherever_numbers_do(expression):
    assert_differentiates(lambda module, p: module.sum(module.sin(defined(expression)(module, p))))


@pytest.mark.parametrize("family", FAMILIES.split())
def test_series_of_each_family(family):
    for call in [*SERIES.split(";"), "roots(p).real", "fit(DATA, p, 1)"]:
        f = defined(f"np.polynomial.{family}{call}")
        value, slope = ag.jvp(lambda p, f=f: f(anp, p), (P,), (DATA,))
        assert_allclose(value, f(np, P), atol=1e-12, err_msg=call)
        expected = finite_difference(lambda p, f=f: f(np, p))(P) @ DATA
        assert_allclose(slope, expected, rtol=1e-6, atol=1e-7, err_msg=call)


def test_flat_can_be_written():
    def f(module, p):
        a = module.outer(DATA, DATA)
        a.flat[::4] += p
        return module.linalg.det(a)

    assert_differentiates(f)


def _fill_plain(b):
    plain = np.zeros(3)
    plain[:] = b
    return plain


USES = [np.asarray, _fill_plain, DATA.dot, scipy.linalg.norm]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("view", [lambda b: b, lambda b: b[::-1]])
def test_plain_code_reads_it_until_a_node_enters_and_is_refused_after(use, view):
    def action(p):
        b = anp.linspace(1, 3, 3)
        seen = view(b)
        assert_array_equal(use(seen), use(view(np.linspace(1, 3, 3))))
        b[0] = p[0]
        with pytest.raises(TypeError, match="autograd_lite"):
            use(seen)

    with pytest.raises(TypeError, match="was caught"):
        inside(action)


def test_memory_that_was_handed_out_never_shows_stale_numbers():
    def action(p):
        b = anp.ones(3)
        alias = np.asarray(b)
        b[0] = p[0]
        return alias

    assert np.isnan(inside(action)).all()


def test_a_view_of_a_plain_array_refuses_nodes():
    with pytest.raises(TypeError, match=r"np\.copy"):
        inside(lambda p: anp.asarray(DATA).__setitem__(0, p[0]))
    assert_array_equal(DATA, [0.5, 1.5, 2.5])


def test_arrays_of_integers_act_as_plain_ones():
    def uses(module):
        k, plain = module.arange(6).reshape(2, 3), np.zeros((2, 3), complex)
        k += 1
        np.copyto(plain, k * 1j)
        found = [k.mean(0), k.std(1), k.sum(), k // 2, divmod(k, 2)[1], k > 2, plain, k.tolist()]
        return [*found, np.histogram(k)[1], pd.Series(k[0]) / 2, DATA[k[0] - 1], repr(k)]

    for found, expected in zip(inside(lambda p: uses(anp)), uses(np), strict=True):
        assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


def test_a_write_that_would_miss_a_complex_array_is_refused():
    for write in (lambda z: np.asarray(z).fill(1), lambda z: np.multiply.at(z, [0], 2)):
        with pytest.raises((ValueError, TypeError), match=r"read-only|not supported"):
            inside(lambda p, write=write: write(anp.ones(2, complex)))


def test_setting_the_shape_is_refused():
    with pytest.raises(TypeError, match="reshape"):
        inside(lambda p: setattr(anp.zeros(3), "shape", (3, 1)))


@pytest.mark.parametrize("scale", [1.0, 1j])
def test_until_a_node_enters_it_serves_as_a_plain_array(scale):
    def uses(module):
        x, plain = module.linspace(1, 3, 3) * scale, np.zeros(3) * scale
        plain += x
        return [
            *(type(plain) is np.ndarray, plain, isinstance(x, module.ndarray), complex(x[1])),
            *(scipy.linalg.expm(module.diag(x)), scipy.special.erf(x), x.tolist(), x.nbytes),
            *(scipy.sparse.eye(3) @ x, pd.Series(x).sum(), pd.Series(DATA) * x, DATA[abs(x) > 1]),
            *(pd.DataFrame({"x": x})["x"], DATA[abs(x).astype(int) - 1], float(abs(x)[0]), len(x)),
            *(pickle.loads(pickle.dumps(x)), x.dtype == module.float64, 2 in x, list(x)),
        ]

    for found, expected in zip(inside(lambda p: uses(anp)), uses(np), strict=True):
        assert_allclose(np.asarray(found) * 1, np.asarray(expected) * 1)


def test_compiled_routines_of_scipy_get_real_arrays():
    def action(p):
        target = anp.linspace(1, 2, 3)
        found = scipy.optimize.minimize(
            lambda x: anp.sum((x - target) ** 2),
            0 * target,
            jac=lambda x: 2 * (x - target),
            method="L-BFGS-B",
        )
        return found.x, cg(anp.eye(3), target)[0]

    assert_allclose(inside(action), [[1, 1.5, 2]] * 2, atol=1e-6)


def test_nodes_are_instances_of_its_types():
    def action(p):
        return [isinstance(x, kind) for x in (p, p[0]) for kind in (anp.ndarray, anp.float64)]

    assert inside(action) == [True, False, False, True]


def _fill(p):
    np.zeros(2)[0] = p[0]


@pytest.mark.parametrize(
    "f", [_fill, DATA.dot, np.asarray, lambda p: np.r_[1, p], lambda p: np.float64(p[0])]
)
def test_refusals_of_plain_numpy_name_the_import(f):
    with pytest.raises((TypeError, ValueError)) as caught:
        ag.grad(f)(P)
    assert "import autograd_lite.numpy as np" in f"{caught.value} {caught.value.__cause__}"


def test_numba_compiles_calls_to_the_drop_in_modules():
    numba = pytest.importorskip("numba")
    from autograd_lite import math

    def f(x):
        return anp.sum(anp.abs(anp.full(3, x))) + math.exp(0 * x) + anp.linalg.norm(anp.ones(4))

    assert numba.njit(f)(-2.0) == 9


def test_a_masked_array_made_outside_takes_a_node_on_its_right():
    seen = anp.ma.array([1.0, 2.0], mask=[False, True])
    assert ag.grad(lambda p: anp.sum((seen - p) ** 2))(np.zeros(2)).tolist() == [-2, 0]
    assert type(pickle.loads(pickle.dumps(seen))) is np.ma.MaskedArray


def test_math_at_the_ends_of_its_range():
    from autograd_lite import math

    assert math.floor(ag.Value(2.5e19)) == 25 * 10**18 and math.ceil(ag.Value(-1.5)) == -1
    with pytest.raises(ValueError, match="NaN"):
        math.trunc(ag.Value(math.nan))
    assert ag.value_and_grad(math.remainder)(2.5, math.inf) == (2.5, 1.0)
    assert ag.value_and_grad(math.remainder)(1e17, 3.0) == (10**17 % 3, 1.0)
    stairs = ag.compile(lambda x: x * math.floor(x))
    assert [stairs(x) for x in (1.5, 1.25, 2.5)] == [1.5, 1.25, 5.0]


def test_the_roots_of_a_series_lie_in_its_domain():
    def larger_root(a):
        return anp.polynomial.Polynomial([-a, 0, 1], domain=[0, 10]).roots()[1].real

    assert ag.value_and_grad(larger_root)(4.0) == pytest.approx((5 + 5 * 2, 5 / 4))
