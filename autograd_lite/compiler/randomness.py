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

from ..core.messages import user_line
from .origins import Origin, of_file
from .places import Place

Result = TypeVar("Result")
GENERATORS = (
    *(random.Random, np.random.Generator, np.random.RandomState),
    *(np.random.BitGenerator, np.random.SeedSequence),
)


class GeneratorState(Place):
    """How far a random generator has gone. That matters only if the function itself moves it."""

    polled = False

    def __init__(self, name: str, generator: Any) -> None:
        self.name, self.generator = name, getattr(generator, "bit_generator", generator)
        self.old = self._state()
        self.test = "{0}({1}()) == {2}", (pickle.dumps, self._state, pickle.dumps(self.old))

    def _state(self) -> Any:
        x = self.generator
        if isinstance(x, random.Random):
            return None if isinstance(x, random.SystemRandom) else x.getstate()
        if isinstance(x, np.random.RandomState):
            return x.get_state(legacy=False)
        return x.state, getattr(getattr(x, "seed_seq", None), "n_children_spawned", 0)

    def restore(self) -> None:
        if isinstance(self.generator, random.Random):
            self.generator.setstate(self.old)
        elif isinstance(self.generator, np.random.RandomState):
            self.generator.set_state(self.old)
        elif isinstance(self.generator, np.random.BitGenerator):
            self.generator.state = self.old[0]


def global_state() -> object:
    """Changes with each draw from `random` or `np.random`."""
    _, key, *rest = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), rest


def without_draws(
    run: Callable[[], Result], named: Iterable[object], undo: Callable[[], None]
) -> Result:
    """`run()`, unless it draws from a global generator or from one among `named`."""
    generators = [x for x in named if isinstance(x, GENERATORS)]
    generators = [x for x in generators if not isinstance(x, random.SystemRandom)]

    def state() -> object:
        return global_state(), pickle.dumps(generators)

    before = state()
    result = run()
    if state() == before:
        return result
    undo()
    if line := _line_of_draw(run, state):
        raise RuntimeError(
            f"The random draw at {line} cannot be compiled: it would happen once, at the trace, "
            "and not at each call. Draw outside, and pass the numbers as an argument."
        )
    return result


class _Drawn(BaseException):
    """Stops a run at its first draw; `except Exception` in the user's code lets it pass."""


def _line_of_draw(run: Callable[[], object], state: Callable[[], object]) -> str | None:
    """Run again, a line at a time, until the state changes. None if another thread changed it."""
    draw_names = {*np.random.__all__, *random.__all__, *dir(np.random.Generator)}
    draw_names -= set(dir(type))
    alone = threading.active_count() == 1
    seen, line, suspect = state(), "", False

    def may_draw(frame: FrameType) -> bool:
        ours = of_file(frame.f_code.co_filename) is Origin.ENGINE
        return not (ours or draw_names.isdisjoint(frame.f_code.co_names))

    def step(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal seen, line, suspect
        if frame.f_code.co_filename == random.__file__:
            return None  # the line that called it is the one to name
        if not alone and not may_draw(frame):
            return None
        now = state()
        if now != seen and suspect:
            raise _Drawn(line)
        seen = now
        caller = frame.f_back if event == "return" and frame.f_back else frame
        line = user_line(caller)
        suspect = alone or may_draw(caller)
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
