"""Plots of training and of its result. Each draws on `ax`, or on a new figure, and returns it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.support.operands import as_floats
from ..nn.frames import is_frame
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
        ax.legend(fontsize="small", framealpha=0.95, edgecolor=LINE)  # unframed, it looks like data


def like(X: Any, inputs: np.ndarray) -> Any:
    """New inputs in the form of `X`. A frame's names go with them, for the model to check."""
    rows = inputs.reshape(-1, *np.shape(X)[1:])
    return type(X)(rows, columns=X.columns) if is_frame(X) else rows


def by_name(runs: Any) -> dict[str, Any]:
    """One run or a dict of them, as a dict. The result of a fit is replaced by its history."""
    named = runs if isinstance(runs, Mapping) else {"": runs}
    return {str(name): getattr(run, "history", run) for name, run in named.items()}


def plot_learning(result: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the error at each step of `nn.fit`, with the validation error and the best step.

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
    """Plot the magnitudes of a Hessian's eigenvalues, with the negative ones marked.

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
