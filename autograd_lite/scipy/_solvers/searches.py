"""What the root finders and the minimisers share: their callbacks, as SciPy calls them."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.support.hints import Array
from ...core.support.reading import data_of
from ...mirroring import Function
from .._arguments import settings_of
from .branches import Numbers
from .captures import Captures, UsersCallback
from .operation import Outcome, as_arguments
from .roots import Attempt, Root


def find(
    kind: Callable[..., Root],
    name: str,
    search: Callable[..., Attempt],
    own: list[Array],
    shape: tuple[int, ...],
    args: object,
    functions: dict[str, Any],
    options: dict[str, Any],
) -> tuple[Outcome, Root]:
    """Search for an unknown of this `shape`, as an operation of this `kind`.

    `search(f, *own, **options)` runs SciPy. `functions` has `f`, and then options like `fprime`. As
    in SciPy, one of those that is True says that `f` returns it too.
    """
    captures, extra = Captures(), as_arguments(args)
    (_, f), *others = functions.items()
    joined = [key for key, x in others if x is True or x is np.True_ or (type(x) is int and x)]
    unused = {key: x for key, x in others if x and not callable(x) and key not in joined}
    options = settings_of(name, options) | unused

    def traced(function: Function, part: int | None = None) -> UsersCallback:
        if part is None:
            return UsersCallback(lambda *x: function(*x, *extra), captures)
        return UsersCallback(lambda x: function(x, *extra)[part], captures)

    main = traced(f, 0 if joined else None)
    helpers = {key: traced(f, i) for i, key in enumerate(joined, 1)}
    helpers |= {key: traced(x) for key, x in others if callable(x)}

    def shaped(x: Array) -> Array:
        return x if isinstance(x, float) and not shape else np.asarray(x, float).reshape(shape)[()]

    def run(own: Numbers, captured: Numbers) -> Attempt:
        def bound(callback: UsersCallback) -> Function:
            return lambda *x: callback.at([*map(shaped, x), *captured])

        given = {key: bound(callback) for key, callback in helpers.items()}
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            attempt = search(bound(main), *map(copy.copy, own), **given, **options)
        return attempt._replace(root=np.reshape(attempt.root, shape))

    solve = kind(name, len(own), main, run, _loosest(options))
    outcome = solve.first(*own)
    numbers = [*map(data_of, own), *captures.numbers]
    solve.check(solve.outcome(numbers), numbers)
    return outcome._replace(details=outcome.details[1]), solve


def _loosest(options: dict[str, Any]) -> float:
    """The loosest tolerance among these options."""
    inner = options.get("options") or {}
    given = (x for key, x in (options | inner).items() if "tol" in key and x is not None)
    return max([1e-8, *map(np.max, given)])
