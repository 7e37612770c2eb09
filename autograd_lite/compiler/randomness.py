"""Catching random draws during a trace, which would otherwise be frozen into the program."""

from __future__ import annotations

import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from ..core.modes import user_line

Result = TypeVar("Result")


def without_draws(run: Callable[[], Result], named: Iterable[Any]) -> Result:
    """`run()`, unless it draws from a global generator or from one among `named`."""
    kinds = (random.Random, np.random.Generator, np.random.RandomState)
    generators = [x for x in named if isinstance(x, kinds) and type(x) is not random.SystemRandom]

    def state() -> Any:
        _, key, *rest = np.random.get_state()
        return random.getstate(), np.asarray(key).tobytes(), rest, pickle.dumps(generators)

    before = state()
    result = run()
    if state() != before and (line := _line_of_draw(run, state)):
        raise RuntimeError(
            f"The random draw at {line} cannot be compiled: it would happen once, at the trace, "
            "and not at each call. Draw outside, and pass the numbers as an argument."
        )
    return result


class _Drawn(BaseException):
    """Stops a run at its first draw; `except Exception` in the user's code lets it pass."""


def _line_of_draw(run: Callable[[], Any], state: Callable[[], Any]) -> str | None:
    """Run again, a line at a time, until the state changes. None if another thread changed it."""
    draw_names = {*np.random.__all__, *random.__all__, *dir(np.random.Generator)}
    alone = threading.active_count() == 1
    seen, line, suspect = state(), "", False

    def step(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal seen, line, suspect
        if frame.f_code.co_filename == random.__file__:
            return None  # the line that called it is the one to name
        if not alone and draw_names.isdisjoint(frame.f_code.co_names):
            return None
        now = state()
        if now != seen and suspect:
            raise _Drawn(line)
        seen = now
        caller = frame.f_back if event == "return" and frame.f_back else frame
        line = user_line(caller)
        suspect = alone or not draw_names.isdisjoint(caller.f_code.co_names)
        return step

    earlier = sys.gettrace()
    sys.settrace(step)
    try:
        run()
    except _Drawn as drawn:
        return str(drawn)
    finally:
        sys.settrace(earlier)
    return None
