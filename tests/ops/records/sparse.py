"""scipy.sparse: products with nodes, matrices of nodes, and solves."""

import numpy as np

from autograd_lite.scipy.sparse import csc_array, csr_array
from tests.scipy.records import mirrored

ROWS, COLUMNS = [0, 1, 2, 2, 2], [0, 1, 2, 0, 0]
CONSTANT = csc_array(np.array([[4.0, 1, 0], [0, 3, 0], [-1, 0, 5]]))


def sparse(name, call, *shapes):
    return mirrored(f"sparse.{name}", *shapes, call=call, domain=(1, 2), float32=False)


def products(kind, x):
    a = kind(CONSTANT)
    return a @ x, x[:, 0] @ a, a.T.dot(x[:, 1]), (a * x[0, 0]).toarray()


def algebra(kind, data):
    a = kind((data, (ROWS, COLUMNS)), shape=(3, 3))
    b = (CONSTANT - a.T @ a / 2 + a * a).tocsr()
    return b[[2, 0]][:, :2].toarray(), b.diagonal()


def bands(kind, data):
    return kind((data, [0, -1]), shape=(3, 3)).T.tocsc().data


def dense(*rest, nest=lambda *parts: list(parts)):
    return lambda f, x, y: f(nest(x, y), *rest).toarray()


def blocks(x, y):
    return [csr_array(x), y * CONSTANT[:2]]


RECORDS = [
    *(sparse(name, products, (3, 2)) for name in ("csr_matrix", "csc_array")),
    *(
        sparse(name, algebra, (5,))
        for name in ("coo_matrix", "coo_array", "csr_array", "csc_matrix")
    ),
    *(sparse(f"dia_{x}", bands, (2, 3)) for x in ("array", "matrix")),
    *(
        sparse(f"bsr_{x}", lambda f, x: (f(x) @ CONSTANT).toarray(), (2, 3))
        for x in ("array", "matrix")
    ),
    sparse("diags", dense([0, -1]), (3,), (2,)),
    sparse("diags_array", lambda f, x: f([x, -2 * x], offsets=[0, 1], shape=(2, 3)).toarray(), ()),
    sparse("spdiags", lambda f, x: f(x, [0, 1], 3, 3).toarray(), (2, 3)),
    *(sparse(name, dense(nest=blocks), (2, 3), ()) for name in ("block_diag", "hstack", "vstack")),
    sparse("bmat", dense(nest=lambda x, y: [blocks(x, y), [None, CONSTANT]]), (2, 3), ()),
    sparse("kron", lambda f, x: f(CONSTANT, x).toarray(), (1, 2)),
    sparse("linalg.spsolve", lambda f, b: (f(CONSTANT, b), f(CONSTANT, b[:, 0])), (3, 2)),
    sparse("linalg.spsolve", lambda f, k, b: f(k * CONSTANT + CONSTANT.T.tocsc(), b), (), (3,)),
    sparse("linalg.splu", lambda f, k, b: f(k * CONSTANT).solve(b, "T"), (), (3,)),
    sparse("linalg.factorized", lambda f, b: f(CONSTANT)(b), (3,)),
]
