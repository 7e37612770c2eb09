"""What every benchmark shares: a row of the results table, and a fair way to time."""

import importlib
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple


class Row(NamedTuple):
    """One line of the table in docs/performance.md. `met` is None where there is no target."""

    work: str
    result: str
    target: str = ""
    met: bool | None = None


def best_times(*functions: Callable[[], object], seconds: float = 2.0) -> list[float]:
    """The least time per call of each function, from rounds in which they take turns."""
    repeats = []
    for function in functions:
        function()
        start = time.perf_counter()
        function()
        repeats.append(max(1, int(0.01 / (time.perf_counter() - start))))
    best = [float("inf")] * len(functions)
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < 5 or time.perf_counter() < deadline:
        for i, (function, count) in enumerate(zip(functions, repeats, strict=True)):
            start = time.perf_counter()
            for _ in range(count):
                function()
            best[i] = min(best[i], (time.perf_counter() - start) / count)
        rounds += 1
    return best


def in_own_process(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a fresh interpreter, away from other work's garbage and threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def rows_of(module: str, *arguments: Any) -> list[Row]:
    """Run the benchmark of this name."""
    return importlib.import_module(f"benchmarks.{module}").run(*arguments)


def duration(seconds: float) -> str:
    """A time with three digits and a fitting unit."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def speedup(work: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Row:
    """A row that gives our speed as a multiple of a peer's."""
    result = f"{theirs / ours:.3g}x {peer} ({duration(ours)} against {duration(theirs)})"
    if target is None:
        return Row(work, result)
    return Row(work, result, f"{target:g}x", theirs / ours >= target)


def show(rows: list[Row]) -> None:
    """Print rows, for running one benchmark alone."""
    for row in rows:
        verdict = "" if row.met is None else f"  [{row.target}: {'met' if row.met else 'missed'}]"
        print(f"{row.work}: {row.result}{verdict}")
