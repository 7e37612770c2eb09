"""Einstein sums. test_products.py draws many more."""

import numpy as np

from tests.ops.record import Record


def einsum(subscripts, *shapes):
    return Record(np.einsum, *shapes, call=lambda *operands: np.einsum(subscripts, *operands))


RECORDS = [
    einsum("iij->ji", (2, 2, 3)),
    einsum("...ij,...jk", (2, 2, 3), (1, 3, 2)),
    einsum("i,ij,jk->j", (2,), (2, 3), (3, 2)),
    Record(np.einsum, (2, 3), (3,), call=lambda a, b: np.einsum(a, [0, 1], b, [1], [1, 0])),
]
