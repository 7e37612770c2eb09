"""Plots of training and of its result. Each draws on `ax`, or on a new figure, and returns it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.support.operands import as_floats
from .picture import INSTALL
from .style import LINE, NEGATIVE, POSITIVE, extremes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE = NEGATIVE, POSITIVE
COLOURS = BLUE, ORANGE, "#009e73", "#cc79a7", "#7a5c3e", "#56b4e9"


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(f"Plots need matplotlib. {INSTALL}") from error
    ax = pyplot.subplots(figsize=(6, 4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, entries: list[tuple[Any, str]]) -> None:
    """Add (artist, name) pairs to the legend. Names show literally, even with $ or a leading _."""
    for artist, name in entries:
        guard = "\N{ZERO WIDTH SPACE}" if name.startswith("_") else ""
        artist.set_label(guard + name.replace("$", r"\$"))
    if entries:
        ax.legend(fontsize="small", framealpha=0.95, edgecolor=LINE)  # a frame sets its dot apart


def by_name(runs: Any) -> dict[str, Any]:
    """One run or a dict of them, as a dict. A fit's result stands for its history."""
    named = runs if isinstance(runs, Mapping) else {"": runs}
    return {str(name): getattr(run, "history", run) for name, run in named.items()}


def plot_learning(result: Any, *, ax: Axes | None = None) -> Axes:
    """The error at each step of `nn.fit`, with the validation error and where it stopped early.

    `result` may also be a list of errors from a loop of your own, or a dict of named runs.

    >>> x = np.linspace(-1, 1, 20)
    >>> result = ag.nn.fit(ag.nn.MLP([1, 2, 1], seed=0), x, x**2, weight_decay=0.01)
    >>> ag.viz.plot_learning(result).get_xlabel()
    'step'
    """
    runs = by_name(result)
    errors = [as_floats(getattr(run, "error", run), "A run's errors") for run in runs.values()]
    if not errors or any(error.ndim != 1 or not error.size for error in errors):
        raise ValueError(
            "plot_learning needs the result of nn.fit, a flat list of errors, or a dict of those, "
            f"but got errors of shape {[error.shape for error in errors]}."
        )
    ax, entries = axes_or_new(ax), []
    for (name, run), error, colour in zip(runs.items(), errors, cycle(COLOURS)):
        entries.append((ax.plot(error, color=colour)[0], name or "training"))
        if (validation := getattr(run, "validation", None)) is None:
            continue
        colour, dashes = (ORANGE, "-") if len(runs) == 1 else (colour, "--")
        (curve,) = ax.plot(validation, dashes, color=colour)
        ax.axvline(run.best_step, color=LINE, linestyle=":", linewidth=1)
        (stop,) = ax.plot(run.best_step, validation[run.best_step], "o", color=colour)
        entries.append((curve, f"{name} validation".strip()))
        entries.append((stop, f"early stopping: step {run.best_step}"))
    low, high = extremes(np.concatenate([line.get_ydata() for line, _ in entries]))
    ax.set(xlabel="step", ylabel="error", yscale="log" if 0 <= 30 * low < high else "linear")
    ax.locator_params(axis="x", integer=True)
    legend(ax, entries)
    return ax


def plot_spectrum(hessian: Any, *, ax: Axes | None = None) -> Axes:
    """The sizes of a Hessian's eigenvalues, greatest first, with the negative ones marked.

    `hessian` is a symmetric matrix, its eigenvalues, or the result of `nn.quadratic_model`.

    >>> ax = ag.viz.plot_spectrum([[2.0, 1.0], [1.0, 2.0]])
    >>> ax.lines[0].get_ydata()
    array([3., 1.])
    """
    given = as_floats(getattr(hessian, "eigenvalues", hessian), "The Hessian")
    if given.shape not in ((given.size,), given.shape[:1] * 2) or not given.ndim * given.size:
        raise ValueError(
            f"plot_spectrum needs a square matrix or its eigenvalues, but got shape {given.shape}. "
            "Use nn.error_hessian(net, X, t), or reshape to (W, W)."
        )
    if not np.isfinite(given).all():
        raise ValueError("The Hessian has a NaN or an infinity. Find it with ag.detect_nan().")
    if abs(given - given.T).max() > 1e-5 * abs(given).max():
        raise ValueError("A Hessian is symmetric, but this matrix is not. Pass (H + H.T) / 2.")
    values = np.sort(np.linalg.eigvalsh(given) if given.ndim == 2 else given)[::-1]
    # Below this, a computed eigenvalue's size and sign are rounding error.
    noise = abs(values).max() * len(values) * np.finfo(values.dtype).eps or 1.0
    zero = abs(values) <= noise * (given.ndim == 2 or hasattr(hessian, "eigenvalues"))
    ax, entries = axes_or_new(ax), []
    rank, sizes = np.arange(1, len(values) + 1), np.where(zero, noise, abs(values))
    for name, chosen, marker, colour in (
        ("positive", (values > 0) & ~zero, "o", ORANGE),
        ("negative", (values < 0) & ~zero, "v", BLUE),
        ("zero, to rounding", zero, "x", LINE),
    ):
        if chosen.any():
            (dots,) = ax.plot(rank[chosen], sizes[chosen], marker, color=colour, markersize=5)
            entries.append((dots, f"{chosen.sum()} {name}"))
    ax.set(xlabel="rank", ylabel="|eigenvalue|", yscale="log")
    ax.locator_params(axis="x", integer=True)
    legend(ax, entries)
    return ax


def plot_fit(
    fitted: Any,
    X: Any,
    t: Any,
    *,
    grid: Any = None,
    level: float = 0.95,
    output: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Data with one input, and the curve of a model or a posterior, which also gets bands.

    The inner band is the uncertainty of the curve itself, and the outer adds the noise; each holds
    the share `level`. `grid` has the inputs to predict at, and `output` picks one of several.

    >>> line = ag.nn.Model(lambda x, w: w[0] + w[1] * x, [0.0, 1.0])
    >>> ax = ag.viz.plot_fit(line, [0, 1, 2], [0.1, 0.9, 2.1], grid=[0, 3])
    >>> ax.lines[0].get_ydata()
    array([0., 3.])
    """
    if not hasattr(fitted, "predict"):
        raise TypeError(
            f"plot_fit needs a model or a posterior, but got {type(fitted).__name__}. Pass the "
            "model that nn.fit trained, or the result of bayes.fit or bayes.laplace."
        )
    x, targets = as_floats(X, "X"), as_floats(t, "t")
    if not x.ndim * x.size or x.size != len(x) or targets.shape[:1] != x.shape[:1]:
        raise ValueError(
            f"plot_fit needs one input and a target in each row, but X has shape {x.shape} and t "
            f"{targets.shape}. With several inputs, plot predict(X) against t instead."
        )
    if grid is None:
        margin = 0.1 * np.ptp(x) or 1.0
        # Many laws are undefined below zero, so positive data gets a positive grid.
        low = max(x.min() - margin, x.min() / 2) if x.min() >= 0 else x.min() - margin
        grid = np.linspace(low, x.max() + margin, 300)
    grid = np.sort(as_floats(grid, "grid").ravel())
    prediction = fitted.predict(grid.reshape(-1, *x.shape[1:]))

    def column(numbers: Any) -> np.ndarray:
        table = np.reshape(numbers, (len(numbers), -1))
        if output not in range(table.shape[1]):
            raise ValueError(f"output must be from 0 to {table.shape[1] - 1}, but got {output!r}.")
        return table[:, output]

    has_bands = hasattr(prediction, "interval")
    mean, targets = column(prediction.mean if has_bands else prediction), column(targets)
    bands = []
    if has_bands:
        low, high = map(column, prediction.interval(level))
        if hasattr(prediction, "std"):  # a class's probability has no noise
            share = column(prediction.model_std) / np.maximum(column(prediction.std), 1e-300)
            bands.append(("model and noise", low, high, 0.16))
            low, high = (mean + (edge - mean) * share for edge in (low, high))
        bands.append(("model", low, high, 0.36))
    ax = axes_or_new(ax)
    (curve,) = ax.plot(grid, mean, color=BLUE, linewidth=2, zorder=4)  # dense data would hide it
    entries: list[tuple[Any, str]] = [(curve, "fit")]
    for name, low, high, alpha in bands:
        band = ax.fill_between(grid, low, high, color=BLUE, alpha=alpha, linewidth=0)
        entries.append((band, f"{name}, {100 * level:g}%"))
    dots = ax.scatter(
        x.ravel(), targets, s=20, color=ORANGE, edgecolors="white", linewidths=0.5, zorder=3
    )
    ax.set(xlabel="x", ylabel="t")
    ax.margins(x=0.01)
    legend(ax, [*entries, (dots, "data")])
    return ax
