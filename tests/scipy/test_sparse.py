"""Our sparse matrices take nodes and otherwise pass for SciPy's, which are left alone."""

import copy
import operator
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.scipy import io, sparse
from tests.compiler.spying import runs_compiled

M, X = np.array([[4.0, 1, 0], [0, 3, 0], [-1, 0, 5]]), np.array([1.0, 2.0, 3.0])
FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
KINDS = [f"{format}_{family}" for format in FORMATS for family in ("array", "matrix")]
pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

UNTOUCHED = """
import sys, scipy.sparse.linalg, scipy.sparse.csgraph

def members():
    modules = [x for name, x in sys.modules.items() if name.startswith("scipy.sparse")]
    classes = [x for module in modules for x in vars(module).values() if isinstance(x, type)]
    return {(owner, key): id(x) for owner in modules + classes for key, x in vars(owner).items()}

before = members()
import autograd_lite.scipy.sparse.linalg, autograd_lite.scipy.sparse.csgraph
assert members() == before
"""


def test_importing_changes_nothing_of_scipys():
    subprocess.run([sys.executable, "-c", UNTOUCHED], check=True)


def assert_stands_in(ours, theirs):
    assert type(ours) is getattr(sparse, type(theirs).__name__)
    assert isinstance(ours, type(theirs)) and isinstance(theirs, type(ours))
    assert repr(ours) == repr(theirs)
    assert_allclose(ours.toarray(), dense := theirs.toarray())
    if ours.ndim == 2:
        rows, columns = map(np.ones, ours.shape)
        assert_allclose(ag.grad(lambda x: np.sum(ours @ x), check=False)(columns), rows @ dense)
        assert_allclose(ag.grad(lambda x: np.sum(x @ ours), check=False)(rows), dense @ columns)


DERIVED = [
    *(operator.methodcaller(f"to{format}") for format in FORMATS),
    *map(operator.attrgetter, ("T", "real", "imag")),
    *map(operator.itemgetter, (slice(2), [0, 2], 1, (slice(None), [1]))),
    *(copy.copy, copy.deepcopy, abs, operator.neg, lambda a: pickle.loads(pickle.dumps(a))),
    *(lambda a: a + a.T, lambda a: a - a, lambda a: a * a, lambda a: a @ a, lambda a: a.dot(a)),
    *(lambda a: 2 * a, lambda a: a / 2, lambda a: a**2, lambda a: a**0, lambda a: a > 1),
    *(lambda a: a.multiply(X), lambda a: a.maximum(a.T), lambda a: a.max(0), lambda a: a.copy()),
    *(lambda a: a.reshape(1, 9), lambda a: a.astype(int), lambda a: next(iter(a))),
    *(lambda a: a.getrow(0), lambda a: a.getcol(0), lambda a: a.tensordot(a, 1)),
]


@pytest.mark.parametrize("kind", KINDS)
def test_derived_matrices_take_nodes(kind):
    for derive in DERIVED:
        try:
            theirs = derive(getattr(scipy.sparse, kind)(M))
        except (AttributeError, TypeError, NotImplementedError):
            continue  # not every format has every method
        assert_stands_in(derive(getattr(sparse, kind)(M)), theirs)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "build",
    [
        *(lambda s, a: s.eye(3), lambda s, a: s.identity(3), lambda s, a: s.diags(X)),
        *(lambda s, a: s.kron(a, M), lambda s, a: s.bmat([[a, a]]), lambda s, a: s.tril(a)),
        *(lambda s, a: s.linalg.inv(a), lambda s, a: s.linalg.spsolve(a, a)),
        *(lambda s, a: s.linalg.splu(a).L, lambda s, a: s.linalg.spilu(a).U),
        lambda s, a: s.random(3, 3, 0.5, random_state=0),
        lambda s, a: s.csgraph.laplacian(a, return_diag=True)[0],
        lambda s, a: s.csgraph.minimum_spanning_tree(a),
    ],
)
def test_built_matrices_take_nodes(build):
    plain = scipy.sparse.csc_array(M)
    for given in (plain, sparse.csc_array(M)):
        assert_stands_in(build(sparse, given), build(scipy.sparse, plain))
    assert type(plain) is scipy.sparse.csc_array


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_loaded_matrices_take_nodes(tmp_path):
    sparse.save_npz(path := tmp_path / "a.npz", sparse.csr_array(M))
    assert_stands_in(sparse.load_npz(path), scipy.sparse.load_npz(path))
    io.savemat(path := tmp_path / "a.mat", {"a": sparse.csr_array(M)})
    assert_stands_in(io.loadmat(path)["a"], scipy.io.loadmat(path)["a"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_matrix_of_scipys_own_is_right_or_refused(kind):
    plain = getattr(scipy.sparse, kind)(M)
    assert_allclose(ag.grad(lambda x: np.sum(x @ plain), check=False)(X), M.sum(1))
    assert ag.grad(lambda t: (t * plain).toarray().sum(), check=False)(0.0) == 12
    try:
        assert ag.grad(lambda t: (plain * t).toarray().sum(), check=False)(0.0) == 12
    except TypeError as error:  # older versions do not let the node answer
        assert "from autograd_lite.scipy import sparse" in str(error)
    with pytest.raises(TypeError, match=r"from autograd_lite\.scipy import sparse"):
        plain @ ag.Tensor(X)


def test_a_users_subclass_is_a_class_of_its_own():
    class Tagged(sparse.csr_array):
        def __init__(self, entries, tag=None, **options):
            super().__init__(entries, **options)

    assert isinstance(Tagged(M, "tag", shape=(3, 3)), sparse.csr_array)
    assert not isinstance(sparse.csr_array(M), Tagged)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_a_captured_matrix_stays_compiled_and_a_change_is_noticed(kind):
    a = getattr(sparse, kind)(M)
    fast = ag.compile(lambda x: a @ x + x @ (2 * a.T))
    assert_allclose(fast(X), 3 * M @ X)
    assert runs_compiled(fast, X)
    if a.format in ("lil", "dok"):
        a[0, 0] = 7.0
    else:
        a.data[0] = 7.0
    assert_allclose(fast(X), 3 * a.toarray() @ X)


def test_a_series_keeps_its_meaning_once_this_module_is_imported():
    data = pd.Series([1.0, np.nan, 3.0])
    assert ag.value_and_grad(lambda a: (a * data).mean())(2.0) == (4, 2)


def test_data_is_in_the_order_of_the_format_and_has_slopes_at_zero():
    places, weights = ([1, 0, 1], [0, 2, 1]), np.array([1.0, 10.0, 100.0])
    for format, slope in ("coo", [1, 10, 100]), ("csr", [10, 1, 100]), ("csc", [1, 100, 10]):
        kind = getattr(sparse, f"{format}_array")
        found = ag.grad(lambda v, kind=kind: kind((v, places)).data @ weights)(np.zeros(3))
        assert_allclose(found, slope)


@pytest.mark.parametrize("prepare", [lambda f: f, ag.compile])
def test_storage_is_refused_once_scipy_would_have_dropped_a_zero(prepare):
    mean = prepare(ag.grad(lambda x: (sparse.diags(x) + sparse.eye(3)).tocoo().data.mean()))
    assert_allclose(mean(X), [1 / 3] * 3)
    with pytest.raises(TypeError, match="keeps zeros that may vary"):
        mean(-X)


def test_an_entry_that_is_zero_keeps_its_slope_and_its_compiled_program():
    fast = ag.compile(ag.grad(lambda x: np.sum((sparse.csr_array(x) + sparse.eye(3)) @ X)))
    for x in (M + 9, M):
        assert_allclose(fast(x), [X] * 3)
    assert runs_compiled(fast, np.zeros((3, 3)))


def test_a_constant_zero_that_changes_is_noticed():
    mask = np.eye(3)
    fast = ag.compile(lambda t: (t * sparse.csr_array(M)).multiply(mask).toarray())
    fast(2.0)
    mask[0, 1] = 5.0
    assert_allclose(fast(2.0), 2 * M * mask)


def test_kron_and_spsolve_keep_the_meaning_of_a_star():
    x = ag.Tensor(M)
    assert_allclose((sparse.kron(x, [[1.0]]) * X).data, M @ X)
    solution = sparse.linalg.spsolve(sparse.csc_matrix(x), sparse.csc_matrix(M))
    assert_allclose((solution * X).data, X)


@pytest.mark.filterwarnings("ignore:.*compares a sparse matrix")
@pytest.mark.parametrize("prepare", [lambda f: f, ag.compile])
def test_a_comparison_is_elementwise_and_follows_the_numbers(prepare):
    count = prepare(lambda t: t * (t * sparse.csr_array(M) > 4).sum())
    assert [ag.grad(count)(t) for t in (1.0, 2.0)] == [1, 3]


def test_a_subclass_of_scipys_own_class_keeps_its_arguments():
    class Tagged(scipy.sparse.csr_array):
        def __init__(self, entries, tag=None, shape=None):
            super().__init__(entries, shape=shape)

    assert Tagged(M, "tag", shape=(3, 3)).shape == (3, 3)


def test_what_cannot_be_honoured_is_refused():
    a = sparse.csr_matrix(ag.Tensor(M + 9))
    with pytest.raises(TypeError, match=r"np\.matrix"):
        a + M
    with pytest.raises(TypeError, match="dtype other than float"):
        sparse.csr_array(ag.Tensor(M), dtype=int)
    with pytest.raises(ValueError, match="read-only"):
        a.data[0] = 1.0
