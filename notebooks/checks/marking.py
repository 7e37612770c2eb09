"""Trying an answer, and saying what is wrong with it."""

import copy
import traceback

import numpy as np

import autograd_lite as ag

CHECKS = {}  # by the name of the function that the student writes
TRIALS = {}  # likewise
ONLY_EXAMPLES = "It passed the first examples, so look for something that holds only for those."


class Wrong(Exception):
    """What to tell the student."""


class Unanswered(Exception):
    """The function still returns `...`."""


def exercise(test):
    """Register `test(answer)`, which raises Wrong, for the exercise of the same name."""
    CHECKS[test.__name__] = test
    return test


def trial(draw):
    """Register `draw(rng)`, which gives a random question's arguments and its right answer."""
    TRIALS[draw.__name__] = draw
    return draw


def check(answer):
    """Print whether the function `answer` solves the exercise of its name, and if not, why not."""
    name = getattr(answer, "__name__", None)
    if name not in CHECKS:
        print("Pass the exercise's function itself, under the name it was given: check(name).")
        return
    try:
        with np.errstate(all="ignore"):
            CHECKS[name](answer)
            rng = np.random.default_rng(0)
            for _ in range(20 if name in TRIALS else 0):
                expect(answer, *TRIALS[name](rng), ONLY_EXAMPLES, tolerance=1e-5)
    except Unanswered:
        print(
            f"○ {name} is not answered yet. Replace its ... when you are ready, and run this again."
        )
    except Wrong as wrong:
        print(f"✗ Not yet. {wrong}")
    else:
        print(f"✓ {name} is right.")


def ask(answer, *args):
    """Call `answer` on copies of any arrays, so that it cannot spoil the next question."""
    try:
        got = answer(*(copy.copy(x) if isinstance(x, (np.ndarray, list)) else x for x in args))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.line for frame in frames if frame.name == answer.__name__ and frame.line]
        where = f"\nThe line was: {lines[-1]}" if lines else ""
        raise Wrong(
            f"{spelt(answer, args)} raised {type(error).__name__}: {error}{where}"
        ) from None
    if got is ... or (isinstance(got, tuple) and any(part is ... for part in got)):
        raise Unanswered
    if got is None:
        raise Wrong(f"{answer.__name__} returned nothing. Does it end with `return`?")
    return got


def expect(answer, args, expected, hint, slips=None, tolerance=1e-6):
    """Ask one question. `slips` maps the explanation of a usual mistake to the result it gives."""
    compare(spelt(answer, args), ask(answer, *args), expected, hint, slips, tolerance)


def compare(what, got, expected, hint, slips=None, tolerance=1e-6):
    """Raise Wrong unless `got` is `expected`, with the slip that explains it, or else `hint`."""
    got = as_numbers(what, got)

    def matches(other):
        same_shape = got.shape == np.shape(other)
        return same_shape and np.allclose(got, other, tolerance, tolerance / 100, equal_nan=True)

    if matches(expected):
        return
    reason = next((why for why, result in (slips or {}).items() if matches(result)), hint)
    if got.shape != np.shape(expected):
        raise Wrong(
            f"{what} has shape {got.shape}, but should have {np.shape(expected)}.\n{reason}"
        )
    raise Wrong(f"{what} is {shown(got)}, but should be {shown(expected)}.\n{reason}")


def as_numbers(what, got):
    """An array of floats, from numbers in any form. A node stands for its data."""
    try:
        return np.array(got.data if isinstance(got, (ag.Value, ag.Tensor)) else got, float)
    except (TypeError, ValueError):
        raise Wrong(f"{what} should be plain numbers, but is a {type(got).__name__}.") from None


def spelt(answer, args):
    """The call, as the student might type it."""
    return f"{answer.__name__}({', '.join(map(shown, args))})"


def shown(x):
    """A short form of an argument or a result."""
    if callable(x):
        return x.__name__
    if not isinstance(x, (int, float, list, tuple, np.ndarray, np.number)):
        return f"<a {type(x).__name__}>"
    x = np.asarray(x)
    if x.size > 12:
        return f"<array of shape {x.shape}, starting {shown(x.flat[0])}>"
    return f"[{', '.join(map(shown, x))}]" if x.ndim else f"{x:.6g}"
