"""What must hold whether the core is plain Python or compiled. `.ci/run` runs it both ways."""

import contextlib
import copy
import gc
import inspect
import operator
import os
import pickle
import subprocess
import sys
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Tensor, Value
from autograd_lite.core.node import Node
from autograd_lite.core.support.collector import BUILT
from autograd_lite.nn.scalar import MLP

FIELDS = [name for name in Node.__slots__ if name != "__weakref__"]
USES = [
    *(repr, hash, bool, abs, copy.copy, pickle.dumps, np.tanh, operator.neg, gc.get_referents),
    *(lambda v: v + v, lambda v: v * 2, lambda v: v[0], lambda v: v.relu(), lambda v: v.parents),
    *(lambda v: v.backward(), lambda v: (v * v).sum().backward(), lambda v: v._backward()),
    *(lambda v: ag.grad(lambda x: np.sum(x * v))(1.0), lambda v: setattr(v, "label", [v])),
]


def test_ci_tests_the_kind_that_it_means_to():
    assert str(BUILT) == os.environ.get("EXPECT_BUILT", str(BUILT))
    assert (Node.__flags__ & 1 << 8 != 0) == BUILT  # only an extension's class is immutable


def use_every_way(node):
    for use in USES:
        with contextlib.suppress(Exception):
            use(node)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("field", FIELDS)
def test_no_field_can_crash_the_interpreter(field):
    for wrong in (None, "text", 1, 2.5, [], (0,), object(), np.ones(2), Tensor([1.0])):
        for node in (Value(1.0), Value(1.0) * Value(2.0), Tensor([1.0])[0], Tensor([1.0]) * 2):
            with contextlib.suppress(AttributeError, TypeError, NotImplementedError):
                setattr(node, field, wrong)
            use_every_way(node)
            with contextlib.suppress(AttributeError, TypeError, NotImplementedError):
                delattr(node, field)
            use_every_way(node)
    gc.collect()
    assert (Value(2.0) * 3).data == 6


def test_a_value_that_was_never_initialised_raises():
    blank = Value.__new__(Value)
    use_every_way(blank)
    for use in (lambda: blank + 1, lambda: blank * Value(1.0), blank.tanh):
        with pytest.raises((AttributeError, TypeError)):
            use()


class Noted(Value):
    pass


def through_its_closure():
    a = Value(1.0)
    out = Value(2.0, (a,), "double")
    out._backward = lambda: setattr(a, "grad", a.grad + 2 * out.grad)
    return out * a


def through_a_later_result():
    y = Value(1.0) * Value(2.0)
    z = (y + 1).tanh()
    y._backward = lambda: z
    return z


def through_an_attribute():
    a = Noted(1.0)
    a.result = (a * Value(2.0)).tanh() + 1
    return a.result


def through_a_label():
    a = Value(1.0)
    y = a * a + a
    a.label = [y]
    return y


def through_a_tensors_label():
    t = Tensor([1.0])
    t.label = y = t[0] * t[0]
    return y


def through_a_write():
    h = Tensor([1.0, 2.0]) * 2
    h[1] = y = h[0] * Value(2.0) + 1
    return y


@pytest.mark.parametrize(
    "cycle",
    [
        *(through_its_closure, through_a_later_result, through_an_attribute, through_a_label),
        *(through_a_tensors_label, through_a_write),
    ],
)
def test_cycles_that_users_make_are_collected(cycle):
    watcher = weakref.ref(cycle())
    gc.collect()
    assert watcher() is None


def test_an_ordinary_graph_is_hidden_from_the_collector_where_it_is_built():
    y = (Value(1.0) * Value(2.0) + Tensor([1.0])[0] - 1).tanh()
    assert gc.is_tracked(y) != BUILT


def test_value_can_be_given_new_methods(monkeypatch):
    monkeypatch.setattr(Value, "double", lambda self: self + self, raising=False)
    assert Value(2.0).double().data == 4


def test_help_is_kept():
    assert Value.__doc__.startswith("A real number") and ">>> a.grad" in Value.backward.__doc__
    assert list(inspect.signature(Value).parameters)[:4] == ["data", "_children", "_op", "label"]


def test_a_pickle_names_nothing_that_only_one_kind_has():
    """These bytes load in both kinds, so what either writes is read by the other."""
    a = Value(2.0, label="a")
    a.grad = 3.0
    expected = (
        b"cautograd_lite.stored\nrestored_leaf\np0\n(cautograd_lite\nValue\np1\n"
        b"F2.0\nF3.0\nVa\np2\ntp3\nRp4\n."
    )
    assert pickle.dumps(a, 0) == expected
    assert repr(pickle.loads(expected)) == repr(a)


def test_a_long_chain_is_freed_in_a_thread_with_a_small_stack():
    code = """if True:
        import threading
        from autograd_lite import Value

        def work():
            y = a = Value(1.0)
            for _ in range(300_000):
                y = a * y
            del y
            print("freed")

        threading.stack_size(1 << 21)
        threading.Thread(target=work).start()
    """
    environment = os.environ | {"PYTHONPATH": str(Path(ag.__file__).parents[1])}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"freed"
    )


def test_training_holds_memory_flat():
    model, held = MLP(1, [1]), []
    tracemalloc.start()
    for steps in (500, 10_000):
        for _ in range(steps):
            model.zero_grad()
            ((model([1.0]) - 1) ** 2).backward()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 20_000
