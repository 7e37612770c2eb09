"""`vmap` equals the loop for every operation's record, alone and among the other transforms."""

import contextlib
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.core.support.reading import data_of
from autograd_lite.tracing.trees import flatten
from autograd_lite.transforms.vmap import mapping, steps
from tests.arrays import random_writes
from tests.ops.record import all_records

RECORDS = all_records()
ROWS = 4


def loop(f, axes):
    def looped(*args):
        rows = [
            flatten(
                f(*[x if a is None else np.take(x, i, a) for x, a in zip(args, axes, strict=True)])
            )[0]
            for i in range(ROWS)
        ]
        return [np.stack(column) for column in zip(*rows, strict=True)]

    return looped


def assert_same(found, expected, title):
    for x, y in zip(flatten(found)[0], flatten(expected)[0], strict=True):
        x, y = np.asarray(data_of(x)), np.asarray(data_of(y))
        assert (x.shape, x.dtype) == (y.shape, y.dtype), title
        assert_allclose(x * 1, y * 1, rtol=1e-8, atol=1e-9, err_msg=title)


def weighted(f):
    def total(*args):
        y = np.concatenate([np.ravel(y) for y in flatten(f(*args))[0]])
        return np.sum(y * np.cos(np.arange(y.size)))

    return total


def stacked_cases(record):
    """Each case, with its arguments stacked along the first axis or the last; then with one alone.

    Where the rows' numbers do not suit each other, or their results' shapes differ, the first row
    is repeated.
    """
    for number, cases in enumerate(zip(*map(record.cases, range(ROWS)), strict=True)):
        call, _, first, title = cases[0]
        axis, count = -(number % 2), len(first)
        for chosen in [range(count), [number % count]][: min(count, 2)]:
            axes = tuple(axis if i in chosen else None for i in range(count))
            for rows in (cases, cases[:1] * ROWS):
                args = [
                    np.stack([case.args[i] for case in rows], axis) if i in chosen else first[i]
                    for i in range(count)
                ]
                with contextlib.suppress(ValueError):
                    expected = loop(call, axes)(*args)
                    break
            yield call, args, axes, expected, f"{title}, mapped along {axes}"


@pytest.fixture
def faults(monkeypatch):
    """What sent `vmap` back to the loop. There it would hide a wrong rule."""
    found, all_at_once = [], mapping._all_at_once

    def watched(*args):
        try:
            return all_at_once(*args)
        except Exception as error:
            found.append(error)
            raise

    monkeypatch.setattr(mapping, "_all_at_once", watched)
    return found


@pytest.mark.parametrize("name", RECORDS)
def test_every_operation(name):
    record = RECORDS[name]
    for number, (call, args, axes, expected, title) in enumerate(stacked_cases(record)):
        assert_same(ag.vmap(call, axes)(*args), expected, title)
        if number == 0 and not (record.query or name.startswith("stats/")):  # those are slow
            gradient = ag.grad(weighted(call), tuple(range(len(args))))
            assert_same(ag.vmap(gradient, axes)(*args), loop(gradient, axes)(*args), title)


# Each takes `vmap`, or the loop in its place.
COMPOSITIONS = {
    "grad outside": lambda over, f: ag.grad(weighted(over(f))),
    "jacobian outside": lambda over, f: ag.jacobian(lambda *a: flatten(over(f)(*a))[0][0] * 1.0),
    "jacobian inside": lambda over, f: over(ag.jacobian(lambda *a: flatten(f(*a))[0][0] * 1.0)),
    "compile outside": lambda over, f: (ag.compile if over is ag.vmap else lambda g: g)(over(f)),
    "compile inside": lambda over, f: over(ag.compile(f) if over is ag.vmap else f),
    "twice": lambda over, f: (
        lambda *args: over(over(f))(
            *[np.stack([np.roll(x, i, 0) for i in range(ROWS)]) for x in args]
        )
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_every_operation_among_the_transforms(name, request):
    """One composition for each record; all of them under `--hypothesis-profile=stress`."""
    call, args, axes, _, title = next(stacked_cases(RECORDS[name]))
    chosen = list(COMPOSITIONS)
    if request.config.getoption("--hypothesis-profile") != "stress":
        chosen = [chosen[zlib.crc32(name.encode()) % len(chosen)]]
    for kind in chosen:
        found, expected = (COMPOSITIONS[kind](x, call) for x in (ag.vmap, lambda f: loop(f, axes)))
        for rows in [args, [x[::-1] for x in args]][: 1 + ("compile" in kind)]:
            assert_same(found(*rows), expected(*rows), f"{kind}: {title}")


@pytest.mark.parametrize("family", ["arithmetic", "products", "reductions", "shapes", "indexing"])
def test_the_common_operations_never_loop(family, faults, monkeypatch):
    in_turn = []
    monkeypatch.setattr(steps, "_in_turn", lambda step: in_turn.append(step.call.primitive.name))
    for name, record in RECORDS.items():
        for call, args, axes, _, title in stacked_cases(record) if name.startswith(family) else ():
            ag.vmap(call if record.query else ag.grad(weighted(call)), axes)(*args)
            assert not in_turn, title
            assert all(isinstance(x, mapping.OtherPath) for x in faults), title


@pytest.mark.parametrize("seed", range(20))
def test_random_programs_with_writes(seed, faults):
    f = ag.value_and_grad(random_writes.program(seed))
    x = np.random.default_rng(seed).normal(size=(ROWS, *random_writes.SHAPE))
    assert_same(ag.vmap(f)(x), loop(f, [0])(x), seed)
    assert not faults


@pytest.mark.parametrize("seed", range(30))
def test_random_keys_whose_arrays_differ_by_row(seed, faults):
    rng = np.random.default_rng(seed)
    kinds = ["i", *rng.choice(["i", "j", "fixed", "int", "slice", "slice"], 2)]
    kinds += [["...", "new", "slice"][seed % 3]]
    rng.shuffle(kinds)

    def f(x, i, j):
        parts = {"i": i, "j": j, "fixed": [1, 0], "int": -1, "slice": slice(1, 3), "...": ...}
        return np.sin(x[tuple(parts.get(kind) for kind in kinds)])

    x, j = rng.normal(size=(ROWS, 3, 4, 3, 5)), rng.integers(3, size=(ROWS, 3, 1))
    i = rng.integers(-3, 3, size=(ROWS, 2)[: 1 + seed % 2])
    for args, axes in [((x, i, j), (0, 0, 0)), ((x[0], i, j[0]), (None, 0, None))]:
        for g in (f, ag.grad(weighted(f)), ag.jacobian(lambda *a: np.ravel(f(*a))[:3])):
            assert_same(ag.vmap(g, axes)(*args), loop(g, axes)(*args), kinds)
    assert not faults
