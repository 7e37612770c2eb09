"""Ordering instructions into runs. A run is a batch of independent instructions of one kind.

Instructions are placed in order of urgency, which is the length of the longest chain that depends
on them. Each joins the earliest run of its kind that comes after its operands, or starts a new run
if there is none. Work that is off a loop's critical path, such as the logarithms of a likelihood,
thus collects into a few wide runs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .instructions import Code, Op
from .native import helper, native


class Schedule(NamedTuple):
    """Instructions in the order of running. Run n is `order[starts[n] : starts[n + 1]]`."""

    order: np.ndarray
    starts: np.ndarray
    last_reader: np.ndarray  # for each run, the last run that reads its results


def schedule(code: Code, needed: np.ndarray) -> Schedule:
    """Group the needed instructions into runs, keeping the stages in order."""
    needed[: len(code.constants)] = False
    height = np.zeros(len(needed), np.int32)
    _measure_heights(code, needed, height)
    live = np.flatnonzero(needed)
    ops, top = code.op[live], int(height.max()) + 1
    enters = ops == Op.ENTER
    urgency = np.cumsum(enters) * (top + 1) - np.where(enters, top, height[live])
    kinds = np.zeros(len(needed), np.int32)
    kinds[live] = np.where(ops == Op.DOT, ops.max() + code.width[live], np.maximum(ops, 0))
    # Where each kind's part of `runs` begins.
    kind_starts = np.cumsum([0, *np.bincount(kinds[live]).tolist()])
    run_of = np.full(len(needed), -1, np.int32)
    runs, last_reader = np.zeros((2, len(live)), np.int32)
    by_urgency = live[np.argsort(urgency, kind="stable")]
    _place(code, by_urgency, kinds, kind_starts, kind_starts.copy(), runs, run_of, last_reader)
    live = live[ops != Op.PART]
    starts = np.concatenate([[0], np.cumsum(np.bincount(run_of[live]))])
    return Schedule(live[np.argsort(run_of[live], kind="stable")], starts, last_reader)


@native
def _measure_heights(code: Code, needed: np.ndarray, height: np.ndarray) -> None:
    """Find the longest chain that depends on each instruction. A wide array shares one height."""
    stop = np.int64(len(needed))
    while stop > len(code.constants):
        start = code.leader[stop - 1] if code.leader[stop - 1] >= 0 else stop - 1
        level = 0
        for i in range(start, stop):
            level = max(level, height[i])
        for i in range(start, stop):
            if needed[i]:
                height[i] = level
                for at in range(code.first[i], code.first[i] + code.width[i]):
                    height[code.pool[at]] = max(height[code.pool[at]], level + 1)
        stop = start


@helper
def _first_after(runs: np.ndarray, low: int, high: int, run: int) -> int:
    """Bisection, for the first of `runs[low:high]` that is later than `run`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if runs[middle] > run else (middle + 1, high)
    return low


@native
def _place(
    code: Code,
    order: np.ndarray,
    kinds: np.ndarray,
    kind_starts: np.ndarray,
    ends: np.ndarray,
    runs: np.ndarray,
    run_of: np.ndarray,
    last_reader: np.ndarray,
) -> None:
    start = made = np.int64(0)
    while start < len(order):
        leader, stop = code.leader[order[start]], start + 1
        while leader >= 0 and stop < len(order) and code.leader[order[stop]] == leader:
            stop += 1
        ready = -1
        for n in range(start, stop):
            for at in range(code.first[order[n]], code.first[order[n]] + code.width[order[n]]):
                ready = max(ready, run_of[code.pool[at]])
        for n in range(start, stop):
            i = order[n]
            kind = kinds[i]
            if code.op[i] == Op.PART:
                run_of[i] = ready
                continue
            if code.op[i] < 0:
                run_of[i], made = made, made + 1
            else:
                at = _first_after(runs, kind_starts[kind], ends[kind], ready)
                if at == ends[kind]:
                    runs[at], made, ends[kind] = made, made + 1, at + 1
                run_of[i] = runs[at]
            for at in range(code.first[i], code.first[i] + code.width[i]):
                source = run_of[code.pool[at]]
                if source >= 0:
                    last_reader[source] = max(last_reader[source], run_of[i])
        start = stop
