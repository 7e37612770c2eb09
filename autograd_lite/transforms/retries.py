"""Running a function again, if its arguments acted so much like plain numbers that they lost their
gradient.

That happens if a type test leads to code that needs plain numbers, or if a cache returns the result
that it stored for an equal argument.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Graph
from ..core.support.reading import data_of
from ..tracing.agreement import agree
from ..tracing.context import transforming
from ..tracing.purity.contents import stored_keys
from ..tracing.purity.observer import MAX_BYTES
from ..tracing.purity.snapshot import Snapshot
from ..tracing.trees import Structure


class Attempt(NamedTuple):
    """One call of the function on fresh nodes."""

    transform: transforming
    inputs: list[Any]
    outputs: list[Any]
    output_structure: Structure
    aux: Any
    gave_foreign: bool

    def agrees_with(self, other: Attempt) -> bool:
        """Whether the two gave the same numbers, to rounding."""
        return agree([*map(data_of, self.outputs)], [*map(data_of, other.outputs)])

    def operations(self) -> int:
        """How many operations lead from the inputs to the outputs."""
        return len(Graph(self.outputs, self.transform.start).restrict(self.inputs).order)


def best_attempt(run: Callable[..., Attempt], roots: Sequence[object]) -> Attempt:
    """The first attempt, or a later one if that lost the gradient.

    `run(transform, as_proxies=True, shift=0)` makes an attempt. `roots` lead to all that it reads.
    """

    def again(**options: object) -> Attempt:
        return run(transforming(differentiating=True), **options)

    transform = transforming(differentiating=True)
    try:
        attempt = run(transform)
    except Exception as refused:
        if not (transform.passed_for_plain and transform.refused):
            raise
        try:
            return again(as_proxies=False)
        except Exception:
            raise refused from None  # it says what to do, as the user's own type error cannot
    if transform.matched_stored:
        attempt = _past_last_result(attempt, again)
    return _past_table(attempt, again, roots) if attempt.transform.matched_a_key else attempt


def _past_last_result(first: Attempt, again: Callable[..., Attempt]) -> Attempt:
    """Get past a result that is stored for the last argument, by first running at another point.

    If one call stores a result and uses it too, as for two equal arguments, the derivative is taken
    a few rounding errors away.
    """
    with np.errstate(all="ignore"), contextlib.suppress(Exception):
        again(shift=1e-3)
    exact = again()
    if not (any(exact.transform.matched_stored) or exact.operations() > first.operations()):
        return first  # it skipped no work
    if not exact.agrees_with(first):
        raise TypeError(
            "The function found its argument equal to a stored number, so it may have returned a "
            "stored result, which has no gradient. Running it again gave another value. Remove "
            "the cache while you differentiate, or move the function's side effects outside it."
        )
    if any(exact.transform.matched_stored):
        with contextlib.suppress(Exception):
            if (near := again(shift=1e-12)).agrees_with(exact):
                return near
    return exact


def _past_table(first: Attempt, again: Callable[..., Attempt], roots: Sequence[object]) -> Attempt:
    """Get past a dict of results with ordinary nodes, which hash by identity and match no key."""
    reach = Snapshot(roots, MAX_BYTES, ahead=True).seen.values()
    keys = [*stored_keys(reach)]
    with contextlib.suppress(LookupError):
        second = again(as_proxies=False)
        if second.transform.matched_a_key:  # `.item()` hashes by value, so try a neighbour
            second = again(shift=1e-12)
        if second.transform.matched_a_key:  # the key is rounded; a cache would gain this one
            again(shift=1e-3)
        elif second.agrees_with(first):
            return second
    if [*stored_keys(reach)] != keys:
        raise TypeError(
            "The function keeps results under a number that it is differentiated by, and a "
            "stored result has no gradient. Remove the cache while you differentiate."
        )
    return first  # it was a lookup table, not a cache
