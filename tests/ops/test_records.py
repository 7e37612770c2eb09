"""The checks that every operation's record goes through. record.py explains the records."""

from collections import defaultdict
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite import testing
from autograd_lite.arrays.foreign.wrappers import ForeignLink
from autograd_lite.core.node import Node
from autograd_lite.core.support.hints import Patch
from autograd_lite.core.support.operands import Foreignness
from autograd_lite.core.support.reading import data_of
from autograd_lite.core.support.registry import FUNCTIONS, PRIMITIVES, display_name
from autograd_lite.tracing.trees import flatten
from tests.ops.record import Record, all_records

RECORDS = all_records()
# Its only users, the softmax rules, project twice, and so correct a small fault in it.
SLICE_SUM = Record([], (2, 3), call=lambda x: PRIMITIVES["slice_sum"](x, axis=(-1,)))


def for_records(wanted=lambda record: True):
    chosen = {name: record for name, record in RECORDS.items() if wanted(record)}
    return pytest.mark.parametrize("record", chosen.values(), ids=chosen)


def leaves(tree):
    return flatten(tree)[0]


def numbers(tree):
    return [np.asarray(data_of(x)) for x in leaves(tree)]


def assert_same(found, expected, title, tolerance=1e-11):
    for x, y in zip(numbers(found), numbers(expected), strict=True):
        assert (x.shape, x.dtype) == (y.shape, y.dtype), title
        if y.dtype.kind == "f":
            assert_allclose(x, y, rtol=tolerance, atol=tolerance, err_msg=title)
        else:
            assert np.array_equal(x, y), title


def as_vector(call):
    return lambda *args: np.concatenate([np.ravel(y) for y in leaves(call(*args))]) * 1.0


def gradient_of(call, count):
    """The gradient, by every argument, of a sum in which each result has its own weight."""

    def weighted(*args):
        y = as_vector(call)(*args)
        return np.sum(y * np.cos(np.arange(y.size, dtype=y.dtype)))

    return ag.grad(weighted, tuple(range(count)))


@for_records()
def test_result_is_numpys(record):
    for call, reference, args, title in record.cases():
        expected = reference(*args)
        found = call(*map(ag.Tensor, args))
        assert_same(found, expected, title)
        assert any(isinstance(y, Node) for y in leaves(found)) != record.query, title
        for i in range(len(args) if len(args) > 1 else 0):  # one node among constants
            assert_same(call(*args[:i], ag.Tensor(args[i]), *args[i + 1 :]), expected, title)


@for_records(lambda record: not record.query)
def test_derivatives_to_second_order(record):
    for call, _, args, title in record.cases():
        print(title)
        assert not testing.check_grads(call, *args, order=2).inconclusive


@for_records(lambda record: not record.query)
def test_batched_jacobian(record):
    for call, reference, args, title in record.cases():
        found = ag.jacobian(as_vector(call), tuple(range(len(args))))(*args)
        for i, x in enumerate(args):

            def by_one(x, i=i, args=args, reference=reference):
                return as_vector(reference)(*args[:i], x, *args[i + 1 :])

            assert_same(found[i], testing.finite_difference(by_one)(x), title, 1e-6)


@for_records(lambda record: record.float32 and not record.query)
def test_float32_stays_float32(record):
    for call, reference, args, title in record.cases():
        single = [x.astype(np.float32) if np.ndim(x) else x for x in args]
        pairs = zip(
            numbers(call(*map(ag.Tensor, single))), numbers(reference(*single)), strict=True
        )
        for found, expected in pairs:
            assert found.dtype == expected.dtype or not found.ndim, title  # a Value is a float
            assert_allclose(found, expected, rtol=1e-3, atol=1e-4, err_msg=title)
        gradient = gradient_of(call, len(args))
        for x, found, expected in zip(single, gradient(*single), gradient(*args), strict=True):
            assert np.result_type(found) == np.result_type(x), title
            assert_allclose(found, expected, rtol=1e-2, atol=1e-3, err_msg=title)


@for_records(lambda record: record.elementwise and not record.query)
def test_values_agree_with_tensors(record):
    for call, _, args, title in record.cases():
        for point in np.broadcast(*args):
            results = []
            for nodes in ([ag.Value(x) for x in point], [ag.Tensor([x]) for x in point]):
                y = sum(leaves(call(*nodes)))
                y.backward()
                results.append(np.ravel([y.data, *(x.grad for x in nodes)]))
            assert_same(*results, f"{title} at {point}")


@for_records(lambda record: record.kinks)
def test_slopes_at_kinks(record):
    for call in record.calls:
        for point, slopes in record.kinks.items():
            for kind in (ag.Value, lambda x: ag.Tensor([x])):
                nodes = [kind(x) for x in np.atleast_1d(point)]
                call(*nodes).backward()
                assert_allclose(np.ravel([x.grad for x in nodes]), slopes, err_msg=f"at {point}")


@for_records()
def test_compiled_agrees_with_eager(record):
    for (call, _, args, title), other in zip(record.cases(), record.cases(seed=1), strict=True):
        for f in [call] if record.query else [call, gradient_of(call, len(args))]:
            compiled = ag.compile(f)
            for point in (args, other.args):
                assert_same(compiled(*point), f(*point), title, 1e-9)


def test_every_function_has_a_record():
    covered = {key for record in RECORDS.values() for key in record.covers}
    missing = map(
        display_name, set(FUNCTIONS) - covered - {Node.backward, Foreignness, ForeignLink}
    )
    assert sorted(missing) == []
    assert sorted(map(display_name, covered - set(FUNCTIONS))) == []


def tamper(monkeypatch, primitive, change):
    """Pass each share that the primitive's rules give through `change(position, share)`."""

    def changed(i, share):
        if type(share) is Patch:
            return share._replace(values=change(i, share.values))
        return share if share is None else change(i, share)

    def wrapped(i, rule):
        return rule and (lambda *args, **params: changed(i, rule(*args, **params)))

    if joint := primitive.joint:
        every_share = lambda *a, **k: [changed(0, share) for share in joint(*a, **k)]  # noqa: E731
        monkeypatch.setattr(primitive, "joint", every_share)
    monkeypatch.setattr(primitive, "rules", tuple(map(wrapped, range(99), primitive.rules)))


@pytest.fixture(scope="module")
def cases_by_rule():
    """For each (primitive's name, position), the cases whose first two derivatives use the rule."""
    found, used = defaultdict(list), set()

    def note(name, i, share):
        if np.any(data_of(share)):
            used.add((name, i))
        return share

    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, primitive in PRIMITIVES.items():
            tamper(monkeypatch, primitive, partial(note, name))
        for case in (c for r in [SLICE_SUM, *RECORDS.values()] if not r.query for c in r.cases()):
            gradient = gradient_of(case.call, len(case.args))
            forward = lambda *args, call=case.call: ag.jvp(call, args, args)  # noqa: E731
            for order, f in [
                (1, gradient),
                (1, forward),
                (2, gradient_of(gradient, len(case.args))),
            ]:
                f(*case.args)
                while used:
                    found[used.pop()].append((order, case))
    return found


RULES = [
    (name, i)
    for name, primitive in PRIMITIVES.items()
    for i, rule in enumerate(primitive.rules or [primitive.joint])
    if rule and name != "scan"  # which is no NumPy function, and has tests of its own
]


@pytest.mark.parametrize(("name", "position"), RULES)
def test_fault_of_one_in_ten_thousand_is_caught_and_named(
    name, position, cases_by_rule, monkeypatch
):
    cases = sorted(cases_by_rule[name, position], key=lambda pair: pair[0])
    assert cases, "No record uses this rule."
    tamper(monkeypatch, PRIMITIVES[name], lambda i, x: x * 1.0001 if i == position else x)
    with pytest.raises(testing.GradientError) as caught:
        for order, case in cases:
            testing.check_grads(case.call, *case.args, order=order)
    assert caught.value.operation == name
