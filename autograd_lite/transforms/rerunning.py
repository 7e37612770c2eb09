"""Running a user's function again, at other points, to check a derivative against it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays.foreign import around, numbers_in, template_of
from ..core.support.modes import changed
from ..core.support.operands import as_operand
from ..core.support.reading import data_of
from ..tracing.purity.observer import Observer, Route, Stopped
from ..tracing.trees import as_parts, as_vector, flatten, flatten_parts, states_in, unflatten

MAX_BYTES = 2**25  # of the arrays that a checked function can reach, since each is copied
_PATTERN = (np.sin(np.arange(1.0, 1022.0) ** 2) * 1e4) % 1 - 0.5  # as good as random
_PATTERN += np.copysign(0.5, _PATTERN)


def arbitrary_weights(count: int) -> np.ndarray:
    """Numbers of either sign and of size 0.5 to 1, which are the same at every call."""
    return np.resize(_PATTERN, count)


class Rerun:
    """`f` as a function of `leaves`, the numbers and arrays in its arguments at `positions`.

    The `observer` stops a run before its first side effect, and notices any change after this
    object was made.
    """

    def __init__(
        self,
        f: Callable[..., Any],
        args: Sequence[object],
        options: Mapping[str, object],
        positions: list[int],
        has_aux: bool,
    ) -> None:
        self.leaves, structure = flatten([args[i] for i in positions])

        def of_leaves(*leaves: object) -> object:
            replaced = dict(zip(positions, unflatten(structure, leaves), strict=True))
            result = f(*[replaced.get(i, x) for i, x in enumerate(args)], **options)
            return result[0] if has_aux else result

        others = [x for i, x in enumerate(args) if i not in positions]
        self.f = of_leaves
        self.observer = Observer(
            (f, others, options, states_in(structure)), MAX_BYTES, cautious=True
        )

    def leaves_at(self, point: np.ndarray | None = None) -> list[object]:
        """New leaves of the user's types: copies, or the float64 numbers of a flat `point`."""
        numbers = [data_of(numbers_in(x)) for x in self.leaves]
        if point is None:
            arrays = [np.array(x, np.result_type(x, 1.0)) for x in numbers]
        else:
            arrays = [np.empty_like(x, float, subok=False) for x in numbers]  # in its memory order
            for array, part in zip(arrays, as_parts(point, map(np.shape, arrays)), strict=True):
                array[...] = part
        return list(map(_like, self.leaves, arrays))

    def plain(self, leaves: list[object], route: Route | None = None) -> np.ndarray:
        """The results on plain numbers, as a flat vector. Raises Stopped if `f` is not pure."""
        with changed(transform=None):
            outputs = flatten_parts(self.observer.run(lambda: self.f(*leaves), route))[0]
        if self.observer.cause:
            raise Stopped
        return as_vector(map(as_operand, outputs))


def _like(original: Any, numbers: np.ndarray) -> object:
    """Numbers in the form in which the user gave an argument."""
    if (template := template_of(original)) is not None:
        return around(numbers, template)
    if isinstance(original, np.ndarray) or numbers.ndim:
        return numbers
    return numbers[()] if isinstance(original, np.generic) else float(numbers)
