"""Noticing a generator that is made without a seed in a trace, and so leaves no state to watch.

Every such generator asks the operating system for entropy. While any thread traces, the few
functions through which they ask are wrapped; the wrappers change no result.
"""

from __future__ import annotations

import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..core.messages import user_line

_requests: ContextVar[list[str] | None] = ContextVar("autograd_lite_entropy", default=None)
_lock = threading.Lock()
_originals: list[tuple[object, str, object]] = []
_listeners = 0


class _Seed(int):
    """NumPy's entropy. `RandomState(0)` asks for some too, but drops it within the same call."""

    made_at: tuple[int, int]
    requests: list[str]

    def __del__(self) -> None:
        frame = sys._getframe().f_back
        if frame and (id(frame), frame.f_lasti) == self.made_at and self.requests:
            self.requests.pop()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return int, (int(self),)


def _for_numpy(original: Callable[[int], int]) -> Callable[[int], int]:
    def randbits(count: int) -> int:
        requests, frame = _requests.get(), sys._getframe(1)
        token = _requests.set(None)  # it asks `random` in turn
        bits = original(count)
        _requests.reset(token)
        if requests is None or frame.f_globals.get("__name__") == "numpy.random._pickle":
            return bits  # the copy of a generator takes that one's state
        seed = _Seed(bits)
        seed.made_at, seed.requests = (id(frame), frame.f_lasti), requests
        requests.append(user_line())
        return seed

    return randbits


def _note() -> None:
    if (requests := _requests.get()) is not None:
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("random", "secrets", "uuid"):
            frame = frame.f_back
        requests.append(user_line(frame))


def _for_bytes(original: Callable[[int], bytes]) -> Callable[[int], bytes]:
    def urandom(count: int) -> bytes:
        _note()
        return original(count)

    return urandom


def _for_seed(original: Callable[..., None]) -> Callable[..., None]:
    def seed(self: random.Random, a: object = None, version: int = 2) -> None:
        if a is None:
            _note()
        original(self, a, version)

    return seed


@contextmanager
def entropy_requests() -> Iterator[list[str]]:
    """Gives a list of the user's lines at which this thread asks for entropy inside the block."""
    global _listeners
    sources: list[tuple[object, str, Callable[[Any], object]]] = [
        (np.random.bit_generator, "randbits", _for_numpy),
        (random.Random, "seed", _for_seed),
        (random, "_urandom", _for_bytes),
        (os, "urandom", _for_bytes),
    ]
    with _lock:
        _listeners += 1
        for holder, name, wrap in sources if _listeners == 1 else ():
            if original := getattr(holder, name, None):
                _originals.append((holder, name, original))
                setattr(holder, name, wrap(original))
    requests: list[str] = []
    token = _requests.set(requests)
    try:
        yield requests
    finally:
        _requests.reset(token)
        with _lock:
            _listeners -= 1
            while _originals and not _listeners:
                setattr(*_originals.pop())
