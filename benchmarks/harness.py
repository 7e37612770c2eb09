"""What every benchmark shares: a row of the results table, and a fair way to time."""

import gc
import importlib
import multiprocessing
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).parents[1]
# Without this flag, JAX runs a small loop one operation at a time, up to 20 times more slowly.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"
)


class Row(NamedTuple):
    """One line of a table in docs/performance.md. Targets are only printed, where there is one."""

    work: str
    result: str
    target: str = ""
    met: bool | None = None


def times_of(*functions: Callable[[], object], seconds: float = 3.0) -> list[float]:
    """The time per call of each function, from short rounds in which they take turns.

    A shared machine's speed drifts, so each round is scaled to the usual one before taking medians.
    """
    repeats = []
    for function in functions:
        function()
        repeats.append(max(1, int(0.003 / min(timeit.repeat(function, number=1, repeat=2)))))
    deadline, rounds = time.perf_counter() + seconds, []
    while len(rounds) < 5 or time.perf_counter() < deadline:
        pairs = zip(functions, repeats, strict=True)
        rounds.append([timeit.timeit(f, gc.enable, number=n) / n for f, n in pairs])
    pace = np.exp(np.log(rounds).mean(axis=1, keepdims=True))
    return (np.median(rounds / pace, axis=0) * np.median(pace)).tolist()


def build_into(folder: str) -> str:
    """Install the checkout there as a user would, with its core compiled."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*command, ROOT], check=True)
    return folder


def own_process() -> ProcessPoolExecutor:
    """A fresh interpreter, away from other work's garbage and threads."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_own_process(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a fresh interpreter."""
    with own_process() as pool:
        return pool.submit(function, *args).result()


def rows_of(module: str, *arguments: Any) -> list[Row]:
    """Run the benchmark of this name. We and the peers have the same one core."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return importlib.import_module(f"benchmarks.{module}").run(*arguments)


def duration(seconds: float) -> str:
    """A time with three digits and a fitting unit."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):,g} {unit}"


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
