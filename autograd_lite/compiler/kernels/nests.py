"""Emitting the loops of one nest.

The innermost loop handles several elements at once, in SIMD lanes. If the number of lanes does not
divide its length, the last iteration overlaps the one before. It then stores some numbers twice,
which is harmless, and a sum masks out the lanes that it has already added.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..symbolic import INTEGER
from .arrays import Accumulation, Gather, Lazy, Map
from .emitter import Emitter, Variable
from .positions import Position
from .registers import Register
from .schedule import Address, Element, Nest

_SHORT_BODY = 100  # a loop body of up to this many elements uses two registers at a time
_LONG_AXIS = 32  # but only along an axis of at least this length
_WHOLE_AXIS = 16  # an axis of up to this length is done in a single iteration
_NEAR = 4  # up to this stride, lanes are shuffled out of one wide load
_BLOCK = 16  # iterations that are summed plainly; the sums of these blocks are compensated


class NestWriter:
    """Emits one nest. `pointer` resolves an Address, and `width` is the SIMD width in bytes."""

    def __init__(
        self,
        emitter: Emitter,
        nest: Nest,
        locations: dict[Lazy, Address],
        pointer: Callable[[Address, np.dtype], Register],
        width: int,
    ) -> None:
        self.emitter, self.nest, self.locations, self.pointer = emitter, nest, locations, pointer
        self.values: dict[tuple[Lazy, Position], Register] = {}
        self.lanes, self.iterations = 1, list(nest.extents)
        if nest.extents:
            sizes = [x.dtype.itemsize for x, _, _ in nest.body if x.size > 1]
            lanes = width // (4 if sizes.count(4) > sizes.count(8) else 8)
            if len(nest.body) <= _SHORT_BODY and nest.extents[-1] >= _LONG_AXIS:
                lanes *= 2
            self.lanes = lanes if nest.extents[-1] > max(lanes, _WHOLE_AXIS) else nest.extents[-1]
            self.iterations[-1] = -(-nest.extents[-1] // self.lanes)

    def write(self) -> None:
        """Add the nest to the emitter's function."""
        emitter, nest = self.emitter, self.nest
        emitter.fence()
        self.outside, loops = emitter.depth, [contextlib.ExitStack() for _ in self.iterations]
        self.counters = [
            x.enter_context(emitter.loop(n)) for x, n in zip(loops, self.iterations, strict=True)
        ]
        self.index, self.is_new = list(self.counters), None
        if nest.extents:
            first, last = self.counters[-1] * self.lanes, nest.extents[-1] - self.lanes
            self.index[-1] = first
            if nest.extents[-1] % self.lanes:
                self.index[-1] = (first < last).select(first, last)
                self.is_new = emitter.counting(self.lanes) >= first - self.index[-1]
        for element in reversed(nest.body):
            x, at, _ = element
            self.values[x, at] = self._element(element)
            for address in nest.stores.get((x, at), ()):
                self._store(self._place(address, x, at), at, self.values[x, at])
        sums = self._sums()
        for loop in reversed(loops):
            loop.close()
            for total in sums:
                if total.depth == emitter.depth:
                    total.finish()

    def _place(self, address: Address, x: Lazy, at: Position) -> Register:
        """The pointer to an element, in the first lane."""
        place = self.pointer(address, x.dtype)
        for counter, stride in zip(self.index, at[1:], strict=True):
            if stride and counter.name != "0":
                place = place.offset(counter * stride, x.dtype)
        return place.offset(at[0], x.dtype) if at[0] else place

    def _element(self, element: Element) -> Register:
        x, at, reads = element
        if reads is None:
            if x.numbers is not None and not any(at[1:]):
                return self.emitter.literal(x.numbers.flat[at[0]], x.dtype)
            return self._load(self.locations[x], x, at)
        operands = [self.values[key] for key in reads]
        if isinstance(x, Gather):
            source, position = x.where.source, x.where.position(at, self.nest.extents)
            assert position is not None
            return self._load(self.locations[source], source, position, *operands)
        if not isinstance(x, Map):
            return functools.reduce(operator.add, operands or [self.emitter.literal(0, x.dtype)])
        if x.function is np.astype:
            return operands[0].astype(x.dtype)
        if x.function is np.where:
            return operands[0].select(*operands[1:])
        return self.emitter.apply(x.function, *operands)  # type: ignore[arg-type]

    def _load(
        self, address: Address, x: Lazy, at: Position, shift: Register | None = None
    ) -> Register:
        emitter, place, stride = self.emitter, self._place(address, x, at), _lane_stride(at)
        if shift is not None and shift.lanes == 1:
            place, shift = place.offset(shift, x.dtype), None
        if shift is not None or abs(stride) > _NEAR:
            places = self._each_lane(place, x.dtype, stride, shift)
            return emitter.joined([emitter.load(each, x.dtype) for each in places])
        if stride in (0, 1):
            return emitter.load(place, x.dtype, self.lanes if stride else 1)
        order = [stride * i for i in range(self.lanes)]
        low = min(order)
        wide = emitter.load(place.offset(low, x.dtype), x.dtype, max(order) - low + 1)
        return wide.shuffled([i - low for i in order])

    def _each_lane(
        self, place: Register, dtype: np.dtype, stride: int, shift: Register | None
    ) -> list[Register]:
        places = [place.offset(stride * i, dtype) for i in range(self.lanes)]
        return [
            x if shift is None else x.offset(shift.lane(i), dtype) for i, x in enumerate(places)
        ]

    def _store(self, place: Register, at: Position, value: Register) -> None:
        if (stride := _lane_stride(at)) in (0, 1):
            self.emitter.store(place, value.spread(self.lanes))
            return
        for i, each in enumerate(self._each_lane(place, value.dtype, stride, None)):
            self.emitter.store(each, value.lane(i))

    def _sums(self) -> list[_Total]:
        """Add each term to its result, through a running total if inner loops share a target."""
        emitter, groups = self.emitter, dict[Any, list[Register]]()
        shifts = {}
        for result, term, at, position in self.nest.sums:
            shift = None if term.shift is None else self.values[term.shift, at]
            shifts[key := (result, position, shift and shift.name)] = shift
            groups.setdefault(key, []).append(self.values[term.values, at].spread(self.lanes))
        totals = []
        for key, values in groups.items():
            (result, at, _), shift = key, shifts[key]
            value = functools.reduce(result.ufunc, values)
            if self.is_new is not None:
                value = self.is_new.select(value, result.neutral)
            place = self._place(self.locations[result], result, at)
            depth = max(place.depth, self.outside, 0 if shift is None else shift.depth)
            add = functools.partial(self._add, result, place, _lane_stride(at), shift)
            iterations = math.prod(self.iterations[depth - self.outside :])
            if iterations == 1:
                add(value)
            else:
                totals.append(_Total(result, value, depth, add, iterations > _BLOCK))
        for depth in {total.depth for total in totals if total.exact}:
            iteration: Any = emitter.literal(0, INTEGER)
            for i in range(depth - self.outside, len(self.iterations)):
                iteration = iteration * self.iterations[i] + self.counters[i]
            with emitter.when((iteration + 1) & (_BLOCK - 1) == 0):
                for total in totals:
                    if total.exact and total.depth == depth:
                        total.end_block()
        return totals

    def _add(
        self,
        result: Accumulation,
        place: Register,
        stride: int,
        shift: Register | None,
        value: Register,
    ) -> None:
        emitter, dtype = self.emitter, result.dtype
        if shift is not None and shift.lanes == 1:
            place, shift = place.offset(shift, dtype), None
        if shift is None and stride in (0, 1):
            pairs = [(place, value if stride else value.reduced(result.ufunc))]
        else:  # one lane at a time, since two lanes may have the same target
            places = self._each_lane(place, dtype, stride, shift)
            pairs = [(each, value.lane(i)) for i, each in enumerate(places)]
        for each, x in pairs:
            emitter.store(each, result.ufunc(emitter.load(each, dtype, x.lanes, fresh=True), x))


def _lane_stride(at: Position) -> int:
    return at[-1] if len(at) > 1 else 0


class _Total:
    """A running total over the loops deeper than `depth`, which is then passed to `add`."""

    def __init__(
        self,
        result: Accumulation,
        value: Register,
        depth: int,
        add: Callable[[Register], None],
        long: bool,
    ) -> None:
        self.depth, self.add = depth, add
        self.exact = long and result.ufunc is np.add and value.dtype.kind == "f"
        self.parts = [
            Variable(value.emitter, value.dtype, value.lanes) for _ in range(3 if self.exact else 1)
        ]
        for part in self.parts:
            part.set(result.neutral, depth)
        self.parts[0].set(result.ufunc(self.parts[0].get(), value))

    def end_block(self) -> None:
        """Add a block's sum to the earlier ones, and keep what rounding loses (Knuth's TwoSum)."""
        block, earlier, lost = self.parts
        x, y = earlier.get(), block.get()
        total = x + y
        taken = total - x
        lost.set(lost.get() + ((x - (total - taken)) + (y - taken)))
        earlier.set(total)
        block.set(0.0)

    def finish(self) -> None:
        """Pass the total on, once its loops have ended."""
        total = self.parts[0].get()
        if self.exact:
            earlier, lost = self.parts[1].get(), self.parts[2].get()
            total = earlier + (total + (abs(lost) < np.inf).select(lost, 0.0))
        self.add(total)
