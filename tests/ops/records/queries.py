"""Questions about a node that have no derivative."""

import numpy as np

from tests.ops.record import Record

ODD = np.array([[0.0, -1.5, np.inf], [np.nan, 2.0, -np.inf]])
SPARSE = np.array([[0.0, -1.5, 0.0], [3.0, 2.0, 0.0]])


def query(covers, *arguments, **options):
    return Record(covers, *arguments, query=True, **options)


def on_integers(function):
    def call(*operands):
        return function(*(np.astype(9 * np.abs(x), int) for x in operands))

    return query(function, *[(3,)] * function.nin, call=call)


RECORDS = [
    query([np.less, np.less_equal, np.greater, np.greater_equal], (2, 1), (3,)),
    query([np.equal, np.not_equal, np.isclose, np.isin], SPARSE, SPARSE[0]),
    query([np.logical_and, np.logical_or, np.logical_xor], SPARSE, SPARSE[0]),
    query([np.allclose, np.array_equal, np.array_equiv], shapes=[[ODD, ODD], [SPARSE, SPARSE]]),
    query([np.allclose, np.array_equal], ODD, ODD, variants=[{"equal_nan": True}]),
    *map(on_integers, (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.bitwise_count)),
    *map(on_integers, (np.left_shift, np.right_shift, np.gcd, np.lcm)),
    query([np.isfinite, np.isinf, np.isnan, np.isposinf, np.isneginf, np.signbit], ODD),
    query([np.logical_not, np.isreal, np.iscomplex, np.isrealobj, np.iscomplexobj], SPARSE),
    query([np.argmax, np.argmin], (2, 3), variants=[{}, {"axis": -1, "keepdims": True}]),
    query([np.nanargmax, np.nanargmin, np.argsort], ODD, variants=[{}, {"axis": 0}]),
    query([np.any, np.all], SPARSE, variants=[{}, {"axis": 0, "where": SPARSE != 3}]),
    query(np.count_nonzero, SPARSE, variants=[{}, {"axis": 1}]),
    query(np.argpartition, (5,), variants=[{"kth": 2}]),
    query(np.lexsort, (2, 4)),
    query([np.nonzero, np.argwhere, np.flatnonzero], (2, 3), prepare=lambda x: np.maximum(x, 0)),
    query(np.searchsorted, np.arange(-2.0, 2), (3,), variants=[{}, {"side": "right"}]),
    query(np.searchsorted, (4,), (), call=lambda a, v: np.searchsorted(a, v, sorter=np.argsort(a))),
    query(np.digitize, (4,), np.arange(-2.0, 2)),
    query([np.shape, np.ndim, np.size, np.zeros_like, np.ones_like, np.imag], (2, 3)),
    query([np.diag_indices_from, np.tril_indices_from, np.triu_indices_from], (3, 3)),
    query(np.unravel_index, (2, 3), call=lambda x: np.unravel_index(np.argmax(x), x.shape)),
    query(np.empty_like, (2, 3), call=lambda x: np.empty_like(x).shape),
    query(np.result_type, (2,), call=lambda x: np.result_type(x, np.float32).itemsize),
    query(np.full_like, (2, 3), variants=[{"fill_value": 2, "dtype": int}]),
    Record(np.full_like, (2, 3), (3,), call=lambda a, fill: np.full_like(a * fill, fill)),
]
