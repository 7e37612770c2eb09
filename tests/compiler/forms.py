"""Choosing the form in which programs run, whatever their size and however often they have run."""

import contextlib
from unittest import mock

import pytest

from autograd_lite.compiler import executable, phases
from autograd_lite.compiler.kernels import jit
from autograd_lite.compiler.machine import loops


def _imports(name):
    try:
        __import__(name)
    except ModuleNotFoundError:
        return False
    return True


HAS_FAST = _imports("llvmlite") and _imports("numba")
needs_fast = pytest.mark.skipif(not HAS_FAST, reason="It needs the `fast` extra.")

_identical = executable._identical
_with_kernels = phases.with_kernels


def _must_be_identical(found, expected):
    assert _identical(found, expected), "the rolled loop was wrong, and would have been dropped"
    return True


@contextlib.contextmanager
def running_as(form, small=phases.SMALL, width=None):
    """Programs traced inside are "source" or "kernels", or go to the "machine".

    There they are "rolled" after a call. `width` stands for that of another processor's registers.
    """
    chosen = {"kernels": _with_kernels, "source": lambda tape, whole, results: whole}
    settings = [
        (executable, "with_kernels", chosen.get(form, lambda *args: None)),
        (executable, "HOT", 0 if form == "rolled" else 10**18),
        (executable, "LONG", 0),
        (executable, "_identical", _must_be_identical),
        (loops, "MIN_RUNS", 10),
        (loops, "_MIN_ITERATIONS", 2),
        (phases, "STAGE_COST", 0),
        (phases, "SMALL", small),
        (jit, "register_width", (lambda: width) if width else jit.register_width),
    ]
    with contextlib.ExitStack() as stack:
        for setting in settings:
            stack.enter_context(mock.patch.object(*setting))
        yield


def count_stages(text):
    """The native calls in the text of a program."""
    return text.count("if end :=")


def is_one_native_call(text):
    """Whether the text of a program has one stage, and no step that NumPy does."""
    made = [line for line in text.splitlines() if line.lstrip().startswith("v")]
    moves = " = r", " = empty("
    return count_stages(text) == 1 and all(any(map(line.count, moves)) for line in made)
