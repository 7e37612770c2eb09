import operator

import numpy as np

from autograd_lite.core.support.registry import FUNCTIONS
from tests.ops.record import POSITIVE, Record

MASK = np.array([[True, False, True], [False, True, True]])
AT = [key for key in FUNCTIONS if isinstance(key, str) and key.endswith(".at")]


def into(write):
    """The array that `write(array, other)` leaves."""

    def call(x, y, **options):
        array = np.array(x, like=y) if type(x) is np.ndarray else x.copy()
        write(array, y, **options)
        return array

    return call


def filled(make):
    def call(x):
        array = make(x)
        array.reshape(-1)[:2] = x
        return array

    return call


def augmented(x, y):
    array = np.ones((2, 3), np.result_type(x), like=y if type(x) is np.ndarray else x)
    row = array[1]
    row *= y
    array += x
    return array


def at(array, y, ufunc):
    ufunc.at(array, ([0, 0, 1], [2, 2, 0]), y)


def assign(array, y, key):
    array[key] = y


KEYS = [1, (..., slice(None, None, -1)), ([0, 1, 0], [2, 0, 2]), (slice(None), [2, 0, 1])]
UFUNCS = [np.add, np.subtract, np.multiply, np.maximum]
MAKERS = {
    np.zeros: lambda x: np.zeros((2, 2), x.dtype, like=x),
    np.ones: lambda x: np.ones(3, x.dtype, like=x),
    np.empty: lambda x: np.empty(2, x.dtype, like=x),
    np.eye: lambda x: np.eye(2, 3, 1, x.dtype, like=x),
    np.identity: lambda x: np.identity(2, x.dtype, like=x),
    np.tri: lambda x: np.tri(2, dtype=x.dtype, like=x),
    np.arange: lambda x: np.arange(4.0, dtype=x.dtype, like=x),
    np.full: lambda x: np.full((2, 2), x[0] * x[1], x.dtype, like=x),
    np.array: lambda x: np.array([[x[1], 1.0], [x[0], x[1]]], x.dtype, like=x),
    np.asarray: lambda x: np.asarray([x, x * x], like=x),
    np.asanyarray: lambda x: np.asanyarray([x, x * x], like=x),
}
WRITERS = {
    np.fill_diagonal: np.fill_diagonal,
    np.put: lambda array, y: np.put(array, [5, 1, 5, 0], y),
    np.place: lambda array, y: np.place(array, MASK, y),
    np.putmask: lambda array, y: np.putmask(array, MASK, y),
    np.put_along_axis: lambda array, y: np.put_along_axis(array, np.array([[1, 0, 1]]), y, 0),
    np.copyto: lambda array, y: np.copyto(array, y, where=MASK),
}

RECORDS = [
    Record(operator.setitem, (2, 3), (3,), call=into(assign), variants=[{"key": k} for k in KEYS]),
    Record(operator.iadd, (2, 3), (3,), call=augmented),
    Record(
        AT, (2, 3), (3,), call=into(at), variants=[{"ufunc": f} for f in UFUNCS], domain=POSITIVE
    ),
    *(Record(key, (2,), call=filled(make)) for key, make in MAKERS.items()),
    *(Record(key, (2, 3), (3,), call=into(write)) for key, write in WRITERS.items()),
]
