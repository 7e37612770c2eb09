"""`plot_fit`: data with one input, a fitted curve, and its bands."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..bayes import Prediction
from ..core.support.operands import as_floats
from ..nn.frames import require_aligned
from ..nn.labels import numbered
from .plots import BLUE, ORANGE, axes_or_new, legend, like

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 300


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
    """Plot data with one input, and the curve of a fitted model or a posterior.

    A posterior also gets two bands. The inner one is the uncertainty of the curve itself, and the
    outer one adds the noise. Each holds the probability `level`. If each target had a known error,
    those are drawn as error bars in place of the outer band. An axis whose data span several
    decades is logarithmic. `grid` has the inputs to predict at, and `output` picks one of several.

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
    require_aligned(X=X, t=t)
    model = getattr(fitted, "model", fitted)
    if (classes := getattr(model, "classes", None)) is not None:
        t = numbered(t, classes, len(classes))[0]
    x, targets = as_floats(X, "X"), as_floats(t, "t")
    if not x.ndim * x.size or x.size != len(x) or targets.shape[:1] != x.shape[:1]:
        raise ValueError(
            f"plot_fit needs one input and a target in each row, but X has shape {x.shape} and t "
            f"{targets.shape}. With several inputs, plot predict(X) against t instead."
        )

    def column(numbers: Any) -> np.ndarray:
        table = np.reshape(numbers, (len(numbers), -1))
        if output not in range(table.shape[1]):
            raise ValueError(f"output must be from 0 to {table.shape[1] - 1}, but got {output!r}.")
        return table[:, output]

    if getattr(model, "output", "") == "softmax" and targets.size == len(targets):
        targets = 1.0 * (targets.ravel() == output)
    else:
        targets = column(targets)
    shown = np.isfinite(x.ravel() + targets)
    xs, targets = x.ravel()[shown], targets[shown]
    if grid is None:
        grid = _grid(xs, lambda values: column(model.predict(like(X, values))))
    grid = np.sort(as_floats(grid, "grid").ravel())
    has_bars = getattr(fitted, "_needs_sigma", False)
    prediction = (partial(fitted.predict, sigma=0) if has_bars else fitted.predict)(like(X, grid))
    if hasattr(prediction, "interval"):
        mean, bands = column(prediction.mean), _bands(prediction, level)[has_bars:]
    else:
        mean, bands = column(prediction), []

    ax = axes_or_new(ax)
    (curve,) = ax.plot(grid, mean, color=BLUE, linewidth=2, zorder=4)  # dense data would hide it
    entries: list[tuple[Any, str]] = [(curve, "fit")]
    for name, (low, high), alpha in bands:
        band = ax.fill_between(
            grid, column(low), column(high), color=BLUE, alpha=alpha, linewidth=0
        )
        entries.append((band, f"{name}, {100 * level:g}%"))
    if has_bars and (data := fitted._data) is not None:
        # Only the fitted points have known errors. Those drawn may be others, or in another order.
        at, middle = np.ravel(data.X), column(data.t)
        errors = column(data.sigma / np.sqrt(fitted.beta))
        if (drawn := np.isin(at + 1j * middle, xs + 1j * targets)).any():
            ends = np.array([at, middle - errors, middle + errors])[:, drawn]
            entries.append((ax.vlines(*ends, color=ORANGE, linewidth=1), "one standard deviation"))
    dots = ax.scatter(xs, targets, s=20, color=ORANGE, edgecolors="white", linewidths=0.5, zorder=3)
    ax.set(xlabel="x", ylabel="t")
    if _spans_decades(xs) and grid[0] > 0 < xs.min():
        ax.set_xscale("log")
    elif _spans_decades(xs):
        ax.set_xscale("symlog", linthresh=xs[xs > 0].min(), linscale=0.5)
    if _spans_decades(targets) and min(targets.min(), np.nanmin(mean)) > 0:
        ax.set(yscale="log", ylim=(targets.min() / 3, max(targets.max(), np.nanmax(mean)) * 3))
    ax.margins(x=0.01)
    legend(ax, [*entries, (dots, "data")])
    return ax


def _bands(prediction: Any, level: float) -> list[Any]:
    """The name, the two edges and the opacity of each band, the outer one first."""
    edges = prediction.interval(level)
    if not hasattr(prediction, "std"):  # a class's probability has no noise
        return [("model", edges, 0.36)]
    if hasattr(prediction, "log_rate"):  # counts, whose rate has a Gaussian logarithm
        log_rate = Prediction(prediction.log_rate, np.zeros(1), prediction.log_rate_std)
        inner = np.exp(log_rate.interval(level))
    else:
        inner = replace(prediction, noise_std=0.0).interval(level)
    return [("model and noise", edges, 0.16), ("model", inner, 0.36)]


def _spans_decades(x: np.ndarray) -> bool:
    """Whether a linear axis would crowd a third of the distinct values into its first 3%."""
    values = np.unique(x)
    return bool(values[0] >= 0 and len(values) > 3 and values[len(values) // 3] < 0.03 * values[-1])


def _grid(x: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Inputs that reach a little beyond the data, and are dense where the data are.

    Some models depend on the whole set of inputs: an ODE solver starts from the first one. So a
    grid is used only if the model, evaluated on it, gives the same values at the data's inputs.
    """
    values, first = np.unique(x, return_index=True)
    rows = np.unique(np.linspace(0, len(values) - 1, _POINTS).round().astype(int))
    knots, fitted = values[rows], predict(x)[first[rows]]
    margin = 0.1 * np.ptp(x) or 1.0
    # Many parametric models are undefined below zero, so positive data gets a positive grid.
    low = max(x.min() - margin, x.min() / 2) if x.min() >= 0 else x.min() - margin
    wide = np.linspace(low, x.max() + margin, _POINTS)
    if _spans_decades(x):
        wide = np.geomspace(values[values > 0][0] / 1.5, 1.5 * x.max(), _POINTS)
    for grid in (np.union1d(wide, knots), np.union1d(wide[wide > x.min()], knots)):
        with suppress(ValueError, IndexError):
            found = predict(grid)[grid.searchsorted(knots)]
            if np.allclose(found, fitted, 0, 1e-3 * np.ptp(fitted) + 1e-9 * abs(fitted).max()):
                return grid
    return x
