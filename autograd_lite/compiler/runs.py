"""Sorting instructions that do not depend on each other into the interpreter's quickest runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from .interpreter import op

Group = dict[int, Sequence[int]]  # instructions of one kind: the operands for each result's slot
Run = tuple[int, list[int], list[int], list[int]]  # opcode, results, a matrix's layout, operands

_SMALLEST_MATRIX = 32  # dots
_LONG_DOT = 32  # terms; the processor overlaps shorter ones by itself
_OWN_TERMS = (0, 0), (1, 0), (2, 0), (0, 1), (0, 2)  # before and after the shared ones


def plain_run(code: int, group: Group) -> list[Run]:
    """The instructions, one after another."""
    return [(code, list(group), [], [i for operands in group.values() for i in operands])]


def dot_runs(code: int, dots: Group) -> Iterator[Run]:
    """Dots of one length: as matrix products where they form any, or else four at a time."""
    terms = len(next(iter(dots.values()))) // 2
    for head, tail in _OWN_TERMS:
        if len(dots) >= _SMALLEST_MATRIX and terms > 4 * (head + tail):
            yield from _take_matrices(dots, head, tail)
    if terms >= _LONG_DOT and len(dots) >= 4:
        fours = list(dots)[len(dots) % 4 :]
        yield from plain_run(op.FOUR_DOTS.value, {slot: dots.pop(slot) for slot in fours})
    if dots:
        yield from plain_run(code, dots)


def _take_matrices(dots: Group, head: int, tail: int) -> Iterator[Run]:
    """Remove the dots that pair each of some left factors with each of some right ones."""
    start, stop = 1 + 2 * head, len(next(iter(dots.values()))) - 2 * tail
    cells: dict[tuple[int, ...], dict[tuple[int, ...], int]] = defaultdict(dict)
    for slot, dot in dots.items():
        cells[tuple(dot[start:stop:2])][tuple(dot[start + 1 : stop : 2])] = slot
    blocks = defaultdict(list)
    for left, partners in cells.items():
        blocks[tuple(sorted(partners))].append(left)
    for rights, lefts in blocks.items():
        if min(len(lefts), len(rights)) < 2 or len(lefts) * len(rights) < _SMALLEST_MATRIX:
            continue
        if len(lefts) <= len(rights):  # the longer side fills the SIMD lanes
            slots = [cells[left][right] for left in lefts for right in rights]
        else:
            slots = [cells[left][right] for right in rights for left in lefts]
        rows, columns = sorted([lefts, rights], key=len)
        members = [dots.pop(slot) for slot in slots]
        own = [*(dot[:start] for dot in members), *(dot[stop:] for dot in members)]
        operands = list(chain(*rows, *zip(*columns, strict=True), *own))
        yield op.MATRIX.value, slots, [len(rows), len(columns), head, tail], operands
