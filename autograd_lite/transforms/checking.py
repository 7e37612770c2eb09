"""The first call of a derivative checks itself, if the function can be run again unnoticed."""

from __future__ import annotations

import functools
import gc
from collections.abc import Hashable, Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..core.detours.nodes import stop_gradient
from ..core.support.hints import Array
from ..core.support.modes import current
from ..tracing.arguments import has_identity
from ..tracing.observer import Observer, Stopped
from ..tracing.trees import flatten, states_in, unflatten
from .differences import Differences
from .recording import Argnums, Recording, positions_of
from .running import Checked, Function, Transformed

MAX_BYTES = 2**25  # of the arrays that a checked function can reach, since each is copied
_ATTEMPTS = 2  # since the first run may only have filled a cache
_REMEMBERED = 4096  # pieces of code

_attempts: dict[Hashable, int] = {}  # by a function's code, so that a new closure is not checked


class GradientError(AssertionError):
    """A derivative is NaN, or finite differences contradict it.

    `operation` names the operation at fault, or is None if no single one is.

    >>> ag.grad(lambda x: x if x else 0.0)(0.0)
    Traceback (most recent call last):
    autograd_lite.GradientError: The derivative would be wrong: ...
    """

    def __init__(self, message: str, operation: str | None = None) -> None:
        super().__init__(message)
        self.operation = operation


def begin_check(
    f: Any, args: Sequence[object], options: dict[str, object], argnums: Argnums, aux: bool = False
) -> tuple[Function, _Check | None]:
    """The user's function, and the check to call on its Recording if one is due."""
    if type(f) is not Checked:
        return f, None
    mode = current()
    if f.pending and not (mode.differentiating or mode.trace or mode.checking):
        key = (*_codes(f.__wrapped__), repr(argnums))
        if _attempts.get(key, 0) < _ATTEMPTS:
            return f.__wrapped__, _Check(key, f.__wrapped__, args, options, argnums, aux)
        f.pending = False
    return f.__wrapped__, None


def _codes(f: Any, depth: int = 4) -> Iterator[object]:
    """The code of a function, and of those that it wraps or closes over."""
    inner: Sequence[object] = ()
    if type(f) is FunctionType:
        yield f.__code__, f.__code__.co_filename
        inner = gc.get_referents(*f.__closure__ or ())
    elif isinstance(f, functools.partial):
        inner = f.func, *f.args
    elif type(f) is MethodType:
        inner = f.__func__, f.__self__
    else:
        yield type(f), str(getattr(f, "__name__", ""))
        inner = list(getattr(f, "__dict__", {}).values())
    for x in inner if depth else ():
        if callable(x):
            yield from _codes(x, depth - 1)


def _is_gradient(f: object) -> bool:
    return isinstance(f, Transformed) and f.func.__name__ == "_gradient"


class _Check:
    """Made before the function runs on nodes, so that it can tell whether that changed anything."""

    def __init__(
        self,
        key: Hashable,
        f: Function,
        args: Sequence[object],
        options: dict[str, object],
        argnums: Argnums,
        aux: bool,
    ) -> None:
        positions = positions_of(argnums, len(args))
        self.key, self.first_order = key, not _is_gradient(f)
        self.leaves, structure = flatten([args[i] for i in positions])

        def of_leaves(*leaves: object) -> object:
            replaced = dict(zip(positions, unflatten(structure, leaves), strict=True))
            result = f(*[replaced.get(i, x) for i, x in enumerate(args)], **options)
            return result[0] if aux else result

        others = [x for i, x in enumerate(args) if i not in positions]
        self.f = of_leaves
        self.observer = Observer(
            (f, others, options, states_in(structure)), MAX_BYTES, cautious=True
        )

    def __call__(self, run: Recording, found: Sequence[Array | None] | None = None) -> None:
        """Raise if the run's derivative is clearly wrong. `found` is its gradient, if any."""
        snapshot = self.observer.snapshot  # a stop that is handed to `vmap` is called by us
        stops = "stop_gradient" in snapshot.users_words or id(stop_gradient) in snapshot.seen
        if run.node_went_in or run.is_excused or stops or self.observer.impurity():
            attempts = _attempts.get(self.key, 0) + 1
        elif objection := self._objection(run, found):
            raise GradientError(
                f"The derivative would be wrong: {objection}. Look for a shortcut, a stored "
                "result, a test of a type, or a number that leaves the graph. Give a special case "
                "its slope too, and search with a solver of autograd_lite.scipy. If this is the "
                "derivative that you mean, pass check=False."
            )
        else:
            attempts = _ATTEMPTS
        if len(_attempts) >= _REMEMBERED:
            _attempts.clear()
        _attempts[self.key] = attempts

    @np.errstate(all="ignore")
    def _objection(self, run: Recording, found: Sequence[Array | None] | None) -> str | None:
        arrays = [id(x) for x in self.leaves if has_identity(x)]
        aliased = len({*arrays} - self.observer.snapshot.seen.keys()) < len(arrays)
        try:
            return Differences(
                self.f, self.leaves, run, found, self.observer, self.first_order
            ).objection(aliased)
        except (Stopped, Exception, SystemExit):  # it may take only nodes, or numbers on one side
            return None
