"""Choosing the form in which programs run, whatever their size and however often they have run."""

import contextlib
from unittest import mock

from autograd_lite.compiler import executable, phases
from autograd_lite.compiler.machine import loops

_identical = executable._identical


def _must_be_identical(found, expected):
    assert _identical(found, expected), "the rolled loop was wrong, and would have been dropped"
    return True


@contextlib.contextmanager
def running_as(form, small=phases.SMALL):
    """Programs traced inside are "source", or go to the "machine", or are "rolled" after a call."""
    settings = [
        (executable, "LARGE", 10**9 if form == "source" else 0),
        (executable, "PATIENCE", 10**18),
        (executable.Executable, "_steps_run", 0),
        (executable, "HOT", 0 if form == "rolled" else 10**18),
        (executable, "LONG", 0),
        (executable, "_identical", _must_be_identical),
        (loops, "MIN_RUNS", 10),
        (loops, "_MIN_TURNS", 2),
        (phases, "STAGE_COST", 0),
        (phases, "SMALL", small),
    ]
    with contextlib.ExitStack() as stack:
        for setting in settings:
            stack.enter_context(mock.patch.object(*setting))
        yield


def is_one_native_call(text):
    """Whether the text of a program has one stage, and no step that NumPy does."""
    made = [line for line in text.splitlines() if line.lstrip().startswith("v")]
    return text.count("scalar machine") == 1 and all(
        " = r" in line or " = bool(" in line for line in made
    )
