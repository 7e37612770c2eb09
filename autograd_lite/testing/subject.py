"""A function under test, seen as a map from one flat vector to another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..core.backward import Seen
from ..core.node import Node
from ..core.support.hints import Array, Operand
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..tracing.context import transforming
from ..tracing.trees import as_parts, as_vector, flatten
from ..transforms.derivatives import jvp, vjp
from ..transforms.recording import Recording, fresh_input, seeds_of, zeros_if_none


class Subject:
    """`f(*args)`, recorded at one point. Use it under `no_grad`, so that results are plain.

    `order` is 1 for a function itself, 2 for its gradient, and so on.
    """

    def __init__(self, f: Callable[..., object], args: Sequence[Operand], order: int = 1) -> None:
        self.f, self.args, self.order = f, list(args), order
        self.run = Recording(self.results, args, {}, range(len(args)))
        self.x, self.y = as_vector(args), as_vector(self.run.outputs)
        self.shapes = [shape_of(arg) for arg in args]
        self.result_shapes = [out.shape for out in self.run.outputs]

    def results(self, *args: object) -> list[Operand]:
        """What `f` returns, as a list."""
        return flatten(self.f(*args))[0]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        args = as_parts(x, self.shapes)
        if self.order > 1:  # a gradient makes its own nodes, and is quicker on plain numbers
            return as_vector(self.results(*args))
        with transforming(differentiating=True):
            return as_vector(map(as_operand, self.results(*map(fresh_input, args))))

    def beside(self, x: np.ndarray) -> Subject | None:
        """The same function at a point nearby, or None if that is outside its domain."""
        try:
            other = Subject(self.f, as_parts(x, self.shapes), self.order)
        except Exception:  # it works here, so the point is to blame
            return None
        alike = other.result_shapes == self.result_shapes
        return other if alike and not np.any(np.isnan(other.y) & ~np.isnan(self.y)) else None

    def reverse(self, u: np.ndarray, **options: object) -> np.ndarray:
        """The gradient of `u @ f`. The results that have a weight of 0 take no part."""
        seeds = seeds_of(self.run.outputs, as_parts(u, self.result_shapes))
        gradient = self._pull(dict(seeds), **options)
        if u.all() or np.isfinite(gradient).all():
            return gradient
        return self._pull(seeds, live={out: g != 0 for out, g in seeds.items()}, **options)

    def _pull(self, seeds: dict[Node, Array], **options: object) -> np.ndarray:
        return as_vector(map(zeros_if_none, self.run.pull(seeds, **options), self.run.inputs))

    def forward(self, v: np.ndarray) -> np.ndarray:
        """The derivative of each result along `v`."""
        return as_vector(jvp(self.results, self.args, as_parts(v, self.shapes))[1])

    def gradient(self, u: np.ndarray) -> Subject:
        """The gradient of `u @ f`, whose derivatives are of the next order."""
        weights = as_parts(u, self.result_shapes)
        return Subject(lambda *x: vjp(self.results, *x)[1](weights), self.args, self.order + 1)

    def pullback(self) -> Subject:
        """The gradient as a function of the weights, which is what `jvp` differentiates."""
        weights = as_parts(np.ones_like(self.y), self.result_shapes)
        return Subject(lambda *u: vjp(self.results, *self.args)[1](u), weights, self.order + 1)

    def rounding(self, u: np.ndarray) -> float:
        """How far `u @ f` moves if every operation in its graph is off in the last digit."""
        seen = Seen()
        self.reverse(u, seen=seen)
        total = 0.0
        for node, g in [*seen.cotangents.items(), *zip(seen.scalars, seen.totals, strict=True)]:
            if g is None:
                continue
            if node._call is None or node._call.primitive.structure != "moves":
                effect = np.abs(np.multiply(g, node._numbers, dtype=float))
                total += np.finfo(node.dtype).eps * np.sum(effect, where=np.isfinite(effect))
        return total

    @cached_property
    def single_precision(self) -> bool:
        """Whether the function computes anything in float32."""
        return any(node.dtype == np.float32 for node in self.run.graph.order)


def locate(position: int, shapes: list[tuple[int, ...]]) -> tuple[int, tuple[int, ...]]:
    """Which part of a flat vector holds `position`, and the index within that part."""
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    part = int(np.searchsorted(ends, position, side="right"))
    within = position - (ends[part - 1] if part else 0)
    return part, tuple(map(int, np.unravel_index(within, shapes[part])))
