"""Deciding which loops compute which elements, and which arrays are stored between them.

A *nest* is a set of nested loops with one body. It computes everything it needs that is not already
in memory, so a chain of steps makes one pass. The scheduler works backward from the results, so at
each array it knows every element that later arrays need. It stores the array if it must, or if that
avoids repeated work. Arrays that are stored at the same *time* by loops of the same lengths share a
nest.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core.support.hints import Shape
from .arrays import Accumulation, Call, Gather, Given, Lazy, Map, Patches, Reads, Term, View
from .positions import LONG, Cuts, Position, count_boxes, covering, strides_of

# A time is the number of reductions and calls before, and minus the number of stored arrays after.
Time: TypeAlias = tuple[int, int]
_NEVER: Time = (2**31, 0)

# Costs are in additions.
_COSTLY = 20
_CHEAP = {np.add, np.subtract, np.multiply, np.absolute, np.maximum, np.minimum, np.copysign}
_CHEAP |= {np.less, np.less_equal, np.equal, np.not_equal, np.where, np.astype}  # type: ignore[arg-type]
_OUT_OF_LANES = 4  # scalar code costs this many times as much as SIMD code
_WORTH_CUTTING, _MOST_BOXES = 512, 16  # the smallest array to cut, and its most parts


@dataclass(eq=False)
class Buffer:
    """Memory that holds something from the time `first` to `last`."""

    size: int  # in bytes
    first: Time = _NEVER
    last: Time = (-1, 0)

    def use(self, time: Time) -> None:
        self.first, self.last = min(self.first, time), max(self.last, time)


class Address(NamedTuple):
    """Where an array's first element is: `start` elements into a buffer."""

    buffer: Buffer
    start: int


class Element(NamedTuple):
    """One line of a nest's body. If `reads` is None, the element is loaded from memory."""

    array: Lazy
    at: Position
    reads: Reads | None


@dataclass(eq=False)
class Nest:
    """Loops of these `extents`. `body` lists the elements that they compute, in reverse order."""

    time: Time
    extents: Shape
    body: list[Element] = field(default_factory=list)
    stores: dict[tuple[Lazy, Position], list[Address]] = field(default_factory=dict)
    # For each element of a term: the result, the term, the element, and its place in the result.
    sums: list[tuple[Accumulation, Term, Position, Position]] = field(default_factory=list)


class Schedule:
    """`steps` lists the nests and calls that fill `outputs`. `locations` has stored arrays."""

    def __init__(self, arrays: list[Lazy], outputs: Sequence[tuple[Lazy, Buffer]]) -> None:
        self.locations: dict[Lazy, Address] = {}
        self._nests: dict[tuple[Time, Shape], Nest] = {}
        self._calls: list[tuple[Time, Call]] = []
        self._wanted: dict[Lazy, dict[tuple[Nest, Position], None]] = defaultdict(dict)
        self._read_at: dict[Lazy, list[Time]] = defaultdict(list)  # straight from memory
        self._due: dict[Lazy, list[tuple[Address, Time]]] = defaultdict(list)  # where, and by when
        live = self._measure(arrays, [x for x, _ in outputs])
        self._cuts: dict[tuple[int, Shape], Cuts] = defaultdict(frozenset)
        self._find_cuts(live)
        for x, buffer in outputs:
            self._due[x].append((Address(buffer, 0), (self._levels[x], 0)))
        for x in reversed(live):
            if isinstance(x, (Given, Accumulation, Call)):
                self._place_in_memory(x)
            else:
                self._place(x)
        steps: list[tuple[Time, Nest | Call]] = [(x.time, x) for x in self._nests.values()]
        steps += self._calls
        self.steps = [step for _, step in sorted(steps, key=lambda pair: pair[0])]
        self.length = sum(len(nest.body) for nest in self._nests.values())

    def _measure(self, arrays: list[Lazy], results: list[Lazy]) -> list[Lazy]:
        """Return the arrays that the results need, and record each one's level and cost."""
        users = Counter(results)
        for x in reversed(arrays):
            if x in users:
                users.update([*x.operands, *x.results] if isinstance(x, Call) else x.operands)
        live = [x for x in arrays if x in users]
        self._levels, self._costs = levels, costs = dict[Lazy, int](), dict[Lazy, int]()
        for x in live:
            level = max([levels[y] for y in x.operands], default=0)
            levels[x] = level + isinstance(x, (Accumulation, Call))
            # What is costly and shared will be stored, and then costs only a load.
            own = [1 if costs[y] > _storing(y) and users[y] > 1 else costs[y] for y in x.operands]
            if isinstance(x, Map):
                costs[x] = sum(own) + (1 if x.function in _CHEAP else _COSTLY)
            elif isinstance(x, (View, Patches)):
                costs[x] = max(own, default=0)
            else:
                costs[x] = _COSTLY // 4 * isinstance(x, Gather) + (x.size > 1)
        return live

    def _find_cuts(self, live: list[Lazy]) -> None:
        """Let loops stop at the edges of a stencil or a join, which then needs no copy.

        Arrays of one shape are all cut alike, so that they can still share their loops.
        """
        cuts: dict[Lazy, Cuts] = {}
        for x in live:
            own = x.cuts([cuts[y] for y in x.operands]) if x.size >= _WORTH_CUTTING else frozenset()
            cuts[x] = frozenset((i, at) for i, at in own if 0 < at < x.shape[i] >= LONG)
            both = self._cuts[key := (self._levels[x], x.shape)] | cuts[x]
            if cuts[x] and count_boxes(x.shape, both) > _MOST_BOXES:
                cuts[x] = frozenset()
            else:
                self._cuts[key] = both

    def _covering(
        self, x: Lazy, level: int, start: int = 0, strides: Sequence[int] = ()
    ) -> Iterator[tuple[Shape, Position]]:
        cuts = self._cuts[level, x.shape] | x.edges
        return covering(x.shape, cuts, start, strides or strides_of(x.shape))

    def _nest(self, time: Time, extents: Shape) -> Nest:
        if (time, extents) not in self._nests:
            self._nests[time, extents] = Nest(time, extents)
        return self._nests[time, extents]

    def _place_in_memory(self, x: Lazy) -> None:
        """Place an array that is always in memory. Any further destination gets a copy."""
        due, made = self._due.pop(x, []), (self._levels[x] - 1, 0)
        is_new = isinstance(x, Accumulation) or bool(x.operands)
        self.locations[x] = location = due.pop()[0] if due and is_new else _new_address(x)
        for address, time in due:
            self._store(x, address, time)
        for nest, at in self._wanted.pop(x, ()):
            nest.body.append(Element(x, at, None))
            location.buffer.use(nest.time)
        for time in (made, *self._read_at.pop(x, ())):
            location.buffer.use(time)
        if isinstance(x, Call):
            self._calls.append((made, x))
            for source in x.operands:
                self._read_at[source].append(made)
        elif isinstance(x, Accumulation):
            self._accumulate(x, location, made)

    def _accumulate(self, x: Accumulation, location: Address, time: Time) -> None:
        self._store(x.initial, location, _before(time))
        for term in x.terms:
            places = self._covering(term.values, time[0], term.start, term.strides)
            for (extents, at), (_, place) in zip(
                self._covering(term.values, time[0]), places, strict=True
            ):
                nest = self._nest(time, extents)
                nest.sums.append((x, term, at, place))
                for y in (term.values, term.shift):
                    if y is not None:
                        self._wanted[y][nest, at] = None

    def _place(self, x: Lazy) -> None:
        """Decide whether and when an array is stored, and ask for the elements that it needs."""
        wanted, due = self._wanted[x], self._due.pop(x, [])
        reads = {(nest, at): x.reads(at, nest.extents) for nest, at in wanted}
        loaded_at = self._read_at.pop(x, []) + [
            k[0].time for k, found in reads.items() if found is None
        ]
        deadlines = [*map(_before, loaded_at), *(time for _, time in due)]
        if self._repeats_work(x):
            deadlines.append(self._latest_time(x))
        time = min(deadlines, default=_NEVER)
        if deadlines:
            addresses = [address for address, _ in due] or [_new_address(x)]
            self.locations[x] = addresses[0]
            for address in addresses:
                self._store(x, address, time)
            for used in loaded_at:
                addresses[0].buffer.use(used)
        for nest, at in self._wanted.pop(x):
            if nest.time > time:
                self.locations[x].buffer.use(nest.time)
                nest.body.append(Element(x, at, None))
                continue
            sources = reads.get((nest, at)) or x.reads(at, nest.extents)
            assert sources is not None
            nest.body.append(Element(x, at, sources))
            for source, position in sources:
                self._wanted[source][nest, position] = None
            if isinstance(x, Gather):
                self._read_at[x.where.source].append(nest.time)

    def _repeats_work(self, x: Lazy) -> bool:
        """Whether computing each element wherever it is wanted costs more than storing it."""
        if not isinstance(x, (Map, Gather)):
            return False
        count = 0
        for nest, at in self._wanted[x]:
            depth = max([i for i, stride in enumerate(at) if stride], default=0)
            alone = depth < len(nest.extents) and x.size >= LONG
            count += math.prod(nest.extents[:depth]) * (_OUT_OF_LANES if alone else 1)
        spare = count / x.size - 1
        # A function such as exp is never computed twice: SIMD and scalar code can differ.
        if isinstance(x, Map) and x.function not in _CHEAP:
            return spare > 0
        return spare * (self._costs[x] - 1) > _storing(x)

    def _latest_time(self, x: Lazy) -> Time:
        """When to store `x`: in the first nest to need it if their loops match, or just before."""
        time = min(nest.time for nest, _ in self._wanted[x])
        first = {(nest.extents, at) for nest, at in self._wanted[x] if nest.time == time}
        return time if first.issubset(self._covering(x, time[0])) else _before(time)

    def _store(self, x: Lazy, address: Address, time: Time) -> None:
        buffer, start = address
        buffer.use(time)
        if (isinstance(x, View) and x.where.is_whole) or (isinstance(x, Patches) and x.is_chain):
            for part in x.operands:  # each is made in its place, with no copy
                self._due[part].append((Address(buffer, start), time))
                start += part.size
            return
        for extents, at in self._covering(x, time[0]):
            nest = self._nest(time, extents)
            nest.stores.setdefault((x, at), []).append(address)
            self._wanted[x][nest, at] = None


def _storing(x: Lazy) -> int:
    """The cost of storing and reloading one element, which depends on the array's size."""
    return 5 if x.size <= 2048 else 30


def _before(time: Time) -> Time:
    return time[0], time[1] - 1


def _new_address(x: Lazy) -> Address:
    return Address(Buffer(x.size * x.dtype.itemsize), 0)
