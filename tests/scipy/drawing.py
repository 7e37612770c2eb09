"""Running one drawn call twice: on the real library, and on its mirror with nodes."""

import importlib
import os
import traceback
import warnings
import zlib
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.core.support.operands import Pair
from autograd_lite.scipy import sparse

OMITTED = object()
EFFORT = int(os.environ.get("DRAWS", 1))  # how many times the usual number of calls


def _takes_stacks():
    """Older versions of scipy.linalg refuse a stack of matrices, or misread it."""
    try:
        return scipy.linalg.cholesky(np.ones((2, 1, 1))).shape == (2, 1, 1)
    except ValueError:
        return False


STACKS = [(1,), (2,), (2, 1)] if _takes_stacks() else []


class Draw:
    """Arguments from a seed. With `mirrored`, most float arrays are nodes."""

    def __init__(self, seed, mirrored):
        self.rng, self.mirrored, self.log = np.random.default_rng(seed), mirrored, []
        self.has_node = False

    def module(self, name):
        return importlib.import_module("autograd_lite." * self.mirrored + name)

    def pick(self, *choices):
        choice = choices[self.rng.integers(len(choices))]
        self.log.append(getattr(choice, "__name__", choice))
        return choice

    def options(self, **choices):
        """A value for each option, or else the option is left out."""
        drawn = {key: self.pick(OMITTED, *values) for key, values in choices.items()}
        given = {key: x for key, x in drawn.items() if x is not OMITTED}
        self.log[-len(drawn) :] = [given]
        return given

    def size(self):
        return self.pick(1, 2, 3, 3, 4, 5)

    def shape(self, *axes):
        return tuple(self.size() for _ in range(self.pick(*axes)))

    def batch(self):
        return self.pick((), (), (), (), *STACKS)

    def broadcastable(self, shape):
        return tuple(self.pick(n, n, 1) for n in shape[self.pick(0, 0, *range(len(shape) + 1)) :])

    def numbers(self, *shape):
        return self.rng.normal(size=shape)

    def node(self, x):
        """`x`, which is a node for the mirror. After the first, some stay plain."""
        plain, self.has_node = self.has_node and self.rng.random() < 0.3, True
        self.log.append(f"{'array' if plain else 'node'}{np.shape(x)}")
        if plain or not self.mirrored:
            return np.array(x, float)[()]
        return ag.Tensor(x) if np.ndim(x) else ag.Value(float(x))

    def array(self, *shape):
        return self.node(self.numbers(*shape))

    def maybe_complex(self, x):
        return x + 1j * self.array(*x.shape) if self.pick(False, False, True) else x

    def regular(self, n, batch=None):
        """Matrices that are not symmetric, with either triangle positive definite."""
        noise = self.numbers(*(self.batch() if batch is None else batch), n, n)
        return self.node(noise / 3 + np.diag(3.0 + 2 * np.arange(n)))


def _numbers(x):
    if isinstance(x, Pair):
        return _numbers(x.real) + 1j * _numbers(x.imag)
    return np.asarray(x.data if isinstance(x, (ag.Tensor, ag.Value)) else x)


def assert_same(ours, theirs):
    """In kind, in shape and in value."""
    assert sparse.issparse(ours) == scipy.sparse.issparse(theirs), "only one is sparse"
    assert isinstance(ours, np.matrix) == isinstance(theirs, np.matrix), "only one is a np.matrix"
    if scipy.sparse.issparse(theirs):
        assert isinstance(ours, getattr(sparse, type(theirs).__name__)), type(theirs)
        assert ours.format == theirs.format
        assert_same(ours.toarray(), theirs.toarray())
    elif isinstance(theirs, (tuple, list)):
        assert isinstance(ours, (tuple, list)) and len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        ours, theirs = _numbers(ours), np.asarray(theirs)
        assert ours.shape == theirs.shape, f"shape {ours.shape}, not {theirs.shape}"
        assert np.iscomplexobj(ours) == np.iscomplexobj(theirs), f"{ours.dtype}, not {theirs.dtype}"
        assert_allclose(ours, theirs, 1e-7, 1e-9)


def _is_refusal(error):
    """Whether the library raised it on purpose."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    ours = Path(ag.__file__).parent in Path(last.filename).parents
    return ours and last.line.startswith("raise ") and isinstance(error, (TypeError, ValueError))


def _outcome(case, draw):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return case(draw)
        except Exception as error:
            return error


def assert_agrees(case, name, count, may_take_more):
    """Each call is answered alike or refused, and most are answered."""
    alike, refused, failures = 0, [], []
    for i in range(count * EFFORT):
        real, mirror = (Draw([zlib.crc32(name.encode()), i], x) for x in (False, True))
        theirs, ours = _outcome(case, real), _outcome(case, mirror)
        try:
            if isinstance(theirs, Exception):
                assert may_take_more or isinstance(ours, Exception), f"Not refused: {theirs}"
            elif not isinstance(ours, Exception):
                assert_same(ours, theirs)
                alike += 1
            elif _is_refusal(ours):
                refused.append(str(ours))
            else:
                raise ours
        except Exception as error:
            failures.append(f"Draw {i}, {real.log}: {' '.join(repr(error).split())[:200]}")
    assert not failures, f"{len(failures)} differ:\n" + "\n".join(failures[:8])
    assert alike > max(len(refused), count // 8), set(refused)
