"""A plane through an error surface, with optimisers' paths and the local quadratic model."""

from __future__ import annotations

from collections.abc import Callable
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.support.modes import no_grad
from ..core.support.operands import as_floats
from ..core.support.reading import data_of
from ..nn import quadratic_model
from .plots import COLOURS, axes_or_new, by_name, legend
from .style import ALARM, INK, LINE, MUTED, blend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID = 51  # points along each side


def plot_surface(
    error: Callable[[Any], Any],
    w: Any,
    *,
    path: Any = None,
    plane: Any = None,
    span: Any = None,
    quadratic: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot the contours of `error` on a plane through the flat weights `w`.

    `path` is the result of `nn.fit`, an array (steps, W), or a dict of those; it is projected onto
    the plane. `plane` is two weights' indices or two directions. By default it is the one closest
    to the paths or, without any, the one of greatest curvature. `span` is how far to look from `w`:
    one number, or one for each axis. `quadratic` adds the contours and the eigenvectors of the
    error's quadratic approximation within the plane.

    >>> ax = ag.viz.plot_surface(lambda w: w[0] ** 2 + 4 * w[1] ** 2, [0, 0], path=[[1, 1], [0, 0]])
    >>> ax.get_xlabel()
    'w[0]'
    """
    w = as_floats(w, "w").astype(float)
    if w.ndim != 1 or w.size < 2 or not np.isfinite(w).all():
        raise ValueError(f"w must be flat, finite and hold two or more weights, but is {w}.")
    paths = {} if path is None else {k: _as_path(run, w) for k, run in by_name(path).items()}
    if plane is None and w.size == 2:
        plane = (0, 1)
    if plane is not None:
        basis, origin, names = _given_plane(plane, w)
    else:
        origin, names = np.zeros(2), ["first direction of the path", "second direction"]
        moves = np.concatenate([np.zeros((2, w.size)), *(p - w for p in paths.values())])
        if moves.any():
            basis = np.linalg.svd(moves, full_matrices=False).Vh[:2]
        else:
            basis = quadratic_model(error, w).eigenvectors.T[:-3:-1]
            names = ["direction of greatest curvature", "direction of next greatest curvature"]
    tracks = {name: (points - w) @ basis.T for name, points in paths.items()}

    def on_plane(offset: Any) -> Any:
        return error(w + offset @ basis)

    low, high = _limits(span, list(tracks.values()))
    offsets = np.stack(np.meshgrid(*np.linspace(low, high, _GRID).T), axis=-1)
    with no_grad(), np.errstate(all="ignore"):
        heights = np.array([data_of(on_plane(offset)) for offset in offsets.reshape(-1, 2)], float)
    if heights.size != _GRID**2 or not np.isfinite(heights).any():
        raise ValueError("error(w) must return one finite number. Use nn.error(model, X, t).")
    model = quadratic_model(on_plane, [0.0, 0.0]) if quadratic else None

    ax = axes_or_new(ax)
    _contours(ax, offsets + origin, heights.reshape(_GRID, _GRID))
    entries = []
    for (name, track), colour in zip(tracks.items(), cycle(COLOURS)):
        x, y = (track + origin).T
        (line,) = ax.plot(x, y, ".-" if len(x) <= 200 else "-", color=colour, linewidth=1.3)
        ax.plot(x[0], y[0], "o", color=colour, markerfacecolor="white")
        entries.append((line, name or "path"))
    if model is not None:
        entries += _quadratic(ax, model, origin, high - low)
    ax.plot(*origin, "o", color=INK, markersize=4, zorder=5)
    left, right = low + origin, high + origin
    ax.set(xlim=(left[0], right[0]), ylim=(left[1], right[1]), xlabel=names[0], ylabel=names[1])
    ax.locator_params(nbins=6)
    if max(high - low) <= 3 * min(high - low):
        ax.set_aspect("equal")  # so that the eigenvectors meet at a right angle
    legend(ax, entries)
    return ax


def _as_path(run: Any, w: np.ndarray) -> np.ndarray:
    points = as_floats(getattr(run, "path", run), "A path")
    if points.shape[1:] != w.shape or not points.size or not np.isfinite(points).all():
        raise ValueError(
            f"A path must be the result of nn.fit or finite weights of shape (steps, {w.size}), "
            f"but has shape {points.shape}."
        )
    return points


def _given_plane(plane: Any, w: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Two orthonormal directions, the coordinates of `w` along them, and their names."""
    plane = np.asarray(plane)
    if plane.shape == (2,) and plane[0] != plane[1] and np.isin(plane, range(w.size)).all():
        basis = (np.arange(w.size) == plane[:, None]) * 1.0
        return basis, basis @ w, [f"w[{i:.0f}]" for i in plane]
    if plane.shape != (2, w.size) or np.linalg.matrix_rank(plane) < 2:
        raise ValueError(
            f"plane must be two different indices below {w.size}, or two independent directions "
            f"of shape (2, {w.size}), but got {plane}."
        )
    q, r = np.linalg.qr(plane.T)
    return (q * np.sign(np.diag(r))).T, np.zeros(2), ["first direction", "second direction"]


def _limits(span: Any, tracks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the view, as offsets from `w`."""
    points = np.concatenate([np.zeros((1, 2)), *tracks])
    if span is not None or not points.any():
        reach = as_floats(1.0 if span is None else span, "span")
        if reach.shape not in ((), (2,)) or not (np.isfinite(reach) & (reach > 0)).all():
            raise ValueError(f"span must be one positive number or two, but got {span!r}.")
        return -reach * np.ones(2), reach * np.ones(2)
    low, high = points.min(axis=0), points.max(axis=0)
    extent = high - low
    # Weights in very different units each keep a scale of their own.
    if not 1e-12 < extent.min() / extent.max() < 1e-2:
        extent = np.maximum(extent, 0.6 * extent.max())
    middle = (low + high) / 2
    low, high = middle - 0.6 * extent, middle + 0.6 * extent
    return np.minimum(low, -0.35 * extent), np.maximum(high, 0.35 * extent)


def _contours(ax: Axes, points: np.ndarray, heights: np.ndarray) -> None:
    x, y = points[..., 0], points[..., 1]
    # Levels at quantiles show the valley floor as well as the walls.
    levels = np.unique(np.quantile(heights[np.isfinite(heights)], np.linspace(0, 1, 13) ** 2))
    if len(levels) > 1:
        shades = [blend(LINE, depth) for depth in np.linspace(0, 0.36, len(levels) - 1)]
        ax.contourf(x, y, heights, levels, colors=shades)
        lines = ax.contour(x, y, heights, levels, colors=LINE, linewidths=0.5, linestyles="solid")
        ax.clabel(lines, levels[4:-1:2], fmt="%.3g", fontsize=7, colors=MUTED, zorder=1.5)


def _quadratic(ax: Axes, model: Any, origin: np.ndarray, view: np.ndarray) -> list[tuple[Any, str]]:
    """Contours of the model (ellipses, at a minimum) near the point, and its eigenvectors."""
    sizes = abs(model.eigenvalues)
    if not sizes.any():
        return []
    # Each arrow reaches the contour at `rise`, unless its direction is so flat that it would leave.
    room = 0.25 / abs(model.eigenvectors / view[:, None]).max(axis=0)
    rises = 0.5 * sizes * room**2
    rise = max(rises.min(), rises.max() / 25)
    lengths = np.sqrt(2 * rise / np.maximum(sizes, 2 * rise / room**2))
    offsets = np.stack(np.meshgrid(*np.linspace(-0.45 * view, 0.45 * view, 151).T), axis=-1)
    signs = np.unique(np.sign(model.eigenvalues[sizes > 0]))
    levels = np.sort(np.outer(signs, [0.25 * rise, rise]), axis=None)
    style: dict[str, Any] = {"colors": ALARM, "linewidths": 1, "linestyles": "dashed"}
    ax.contour(*np.moveaxis(offsets + origin, -1, 0), model(offsets) - model.value, levels, **style)
    for value, vector, length in zip(model.eigenvalues, model.eigenvectors.T, lengths, strict=True):
        vector = vector * np.sign(vector[np.argmax(abs(vector))])
        tip = origin + length * vector
        arrow = {"arrowstyle": "-|>", "color": ALARM, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tuple(tip), tuple(origin), arrowprops=arrow, zorder=4)
        ax.annotate(
            f"λ = {value:.3g}",
            tuple(tip),
            (4, 4),
            textcoords="offset points",
            color=ALARM,
            fontsize="small",
            bbox={"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1},
        )
    return [(ax.plot([], [], "--", color=ALARM, linewidth=1)[0], "quadratic model")]
