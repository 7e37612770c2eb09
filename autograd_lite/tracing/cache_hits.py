"""Noticing that a proxy equals a cache's key, so that transforms/retries.py can get past it."""

from __future__ import annotations

import dis
import functools
import gc
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ..core.node import Node
from ..core.support.messages import user_frame
from ..core.support.modes import current
from ..core.support.reading import data_of
from ..core.support.registry import FUNCTIONS
from ..ops import queries  # noqa: F401 (it registers the comparisons that are wrapped here)

_HOLD_NO_STATE = (type, ModuleType, FunctionType, Node, set, frozenset)
_are_equal = FUNCTIONS[np.array_equal]


def note_equality(*pair: Any) -> None:
    """Note a match with a hashed proxy. It may be a cache hit, whose result has no gradient."""
    transform: Any = current().transform
    if transform and any(id(x) in transform.keys and type(x._numbers) is float for x in pair):
        transform.matched_a_key |= bool(np.array_equal(*map(data_of, pair)))


def note_stored(a: object, b: object) -> None:
    """Note that one of two equal operands was stored, as a function's last argument may be."""
    mode: Any = current()
    if mode.differentiating and mode.transform and a is not b and not isinstance(b, int):
        frame = user_frame()
        if all(b is not x for x in frame.f_code.co_consts):
            stored = [x for x in (a, b) if _is_stored(x, frame)]
            if len(stored) == 1:
                is_new = getattr(stored[0], "_serial", 0) > mode.transform.since
                mode.transform.matched_stored |= {is_new}


def noting_stored(compare: Callable[..., Any], if_equal: bool) -> Callable[..., Any]:
    """Wrap a comparison of arrays so that it notes a stored operand too.

    The two must be exactly equal, since a test of convergence also finds them close.
    """

    def noting(*args: object, **options: object) -> object:
        outcome = compare(*args, **options)
        is_plain = type(outcome) in (bool, np.bool_, np.ndarray)
        if is_plain and len(args) > 1 and np.all(outcome == if_equal) and _are_equal(*args[:2]):
            note_stored(*args[:2])
        return outcome

    return noting


def _is_stored(x: object, frame: FrameType) -> bool:
    """Whether running code could have read `x` from an attribute, a dict or an outer variable."""
    code, variables = frame.f_code, frame.f_locals
    outer = {name: frame.f_globals.get(name) for name in code.co_names}
    outer |= {name: variables.get(name) for name in code.co_freevars}
    found = [outer.get(name) for name in _assigned_outer_names(code)]  # the others are constants
    holders = [*outer.values()] + [y for y in variables.values() if type(y) not in (list, tuple)]
    for _ in range(3):  # an object, its dict, and a tuple in that
        parts = (  # a match with a dict's key is seen when the number is hashed
            y.values() if type(y) is dict else gc.get_referents(y)
            for y in holders
            if not issubclass(type(y), _HOLD_NO_STATE)
        )
        holders = [y for part in parts if len(part) < 1000 for y in part]
        found += holders
    return any(y is x for y in found)


@functools.lru_cache(maxsize=1024)
def _assigned_outer_names(code: CodeType) -> set[str]:
    stores = (x for x in dis.get_instructions(code) if x.opname in ("STORE_GLOBAL", "STORE_DEREF"))
    return {x.argval for x in stores}


for _test in (np.array_equal, np.allclose, np.isclose):
    FUNCTIONS[_test] = noting_stored(FUNCTIONS[_test], True)
