"""Seeded programs of views, copies and writes, which run on plain arrays and on nodes alike."""

import operator

import numpy as np

SHAPE = (3, 4)
MISHANDLES_OVERLAP = np.__version__ == "2.0.0"  # in `a[[1, 0]] = a`
AUGMENTED = [operator.iadd, operator.isub, operator.imul]


def basic_key(rng, shape):
    def part(n):
        if rng.random() < 0.3:
            return int(rng.integers(-n, n))
        start = int(rng.integers(n))
        step = int(rng.choice([1, 1, 2, -1]))
        return slice(start, None, step) if rng.random() < 0.7 else slice(None, start + 1)

    parts = [part(n) for n in shape[: rng.integers(1, len(shape) + 1)]]
    return (*parts, *[(), (), (None,), (...,)][rng.integers(4)])


def any_key(rng, array):
    kind = rng.integers(6)
    if kind == 0:
        return rng.integers(array.shape[0], size=4).tolist()
    if kind == 1:
        return tuple(rng.integers(n, size=3) for n in array.shape)
    if kind == 2:
        return rng.random(array.shape) < 0.5
    return basic_key(rng, array.shape)


MOVES = [
    lambda a, rng: a[basic_key(rng, a.shape)],
    lambda a, rng: a[basic_key(rng, a.shape)],
    lambda a, rng: a[any_key(rng, a)],
    lambda a, rng: a.T,
    lambda a, rng: a.reshape(-1),
    lambda a, rng: a.reshape(a.shape[::-1]),
    lambda a, rng: a.reshape(-1, order="F"),
    lambda a, rng: a.ravel(),
    lambda a, rng: a.flatten(),
    lambda a, rng: a.copy(),
    lambda a, rng: np.copy(a),
    lambda a, rng: a.real,
    lambda a, rng: a.astype(a.dtype, copy=bool(rng.integers(2))),
    lambda a, rng: np.flip(a),
    lambda a, rng: np.squeeze(a),
    lambda a, rng: np.swapaxes(a, 0, -1),
    lambda a, rng: np.atleast_2d(a),
    lambda a, rng: np.rot90(np.atleast_2d(a)),
    lambda a, rng: np.diagonal(np.atleast_2d(a)),
    lambda a, rng: np.broadcast_to(a, (2, *a.shape))[0],
    lambda a, rng: np.array_split(a, 2)[0],
    lambda a, rng: np.einsum("i...->...i", a),
    lambda a, rng: np.take(a, 0, 0),
    lambda a, rng: np.tile(a, 1),
    lambda a, rng: np.clip(a, -9, None),
    lambda a, rng: next(iter(a)),
    lambda a, rng: a * 0.9,
    lambda a, rng: np.sin(a),
    lambda a, rng: np.zeros_like(a),
    lambda a, rng: np.ones(a.shape, a.dtype, like=a),
]


def program(seed, steps=14):
    """A function of one array of shape SHAPE. Which arrays are read-only is learnt from NumPy."""
    read_only = {}

    def f(x):
        rng = np.random.default_rng(seed)
        arrays, used = [x], 0.0

        def pick():
            return arrays[rng.integers(len(arrays))]

        def value(shape):
            source, kind = pick(), rng.integers(5)
            if kind == 0:
                return rng.normal(size=shape)
            if kind == 1:
                return np.cos(source[(0,) * source.ndim])
            if kind == 2 and source.shape == shape:
                return source
            return np.sin(np.resize(source, shape[-1:] if kind == 3 else shape))

        for step in range(steps):
            a, action = pick(), rng.integers(10)
            if action < 4:
                moved = MOVES[rng.integers(len(MOVES))](a, rng)
                arrays += [moved] if np.ndim(moved) and moved.size else []
                continue
            if step not in read_only:  # the first run is on plain arrays
                read_only[step] = not a.flags.writeable
            if action == 4 or read_only[step]:
                used = used + np.sum(np.sin(a))
            elif action == 5:
                AUGMENTED[rng.integers(3)](a, value(a.shape))
            elif action == 6:
                key = any_key(rng, a)
                a[key] *= value(np.empty(a.shape)[key].shape)
            elif action == 7:
                key = any_key(rng, a)
                np.add.at(a, key, value(np.empty(a.shape)[key].shape))
            elif action == 8 and rng.random() < 0.4:
                np.multiply(value(a.shape), 0.5, out=a)
            else:
                key = any_key(rng, a)
                new = value(np.empty(a.shape)[key].shape)
                a[key] = np.copy(new) if MISHANDLES_OVERLAP else new
        weighted = (np.sum(a * np.cos(np.arange(a.size)).reshape(a.shape)) for a in arrays)
        return used + sum(np.sin(total) for total in weighted)

    f(np.zeros(SHAPE))
    return f
