"""Plots of predicted distributions: a classifier's decision regions, and a mixture's density."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.operands import as_floats
from ..nn.frames import require_aligned
from .plots import BLUE, COLOURS, ORANGE, axes_or_new, legend, like
from .style import INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 150  # of the grid, along each axis
_MARKERS = "o^sDvP*"


def _around(x: np.ndarray, margin: float) -> np.ndarray:
    room = margin * (np.ptp(x) or 1.0)
    return np.linspace(x.min() - room, x.max() + room, _POINTS)


def plot_classes(
    fitted: Any, X: ArrayLike, labels: ArrayLike, *, margin: float = 0.3, ax: Axes | None = None
) -> Axes:
    """Plot data with two inputs over a classifier's decision regions, paler where it is unsure.

    `fitted` is a model with a sigmoid or softmax output, or its posterior. `margin` is how far to
    look beyond the data, as a fraction of its range.

    >>> X, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], ["cat", "cat", "dog", "dog"]
    >>> net = ag.nn.MLP([2, 1], output="sigmoid", seed=0)
    >>> _ = ag.nn.fit(net, X, labels, weight_decay=0.1)
    >>> [text.get_text() for text in ag.viz.plot_classes(net, X, labels).get_legend().texts]
    ['cat', 'dog']
    """
    model = getattr(fitted, "model", fitted)
    if getattr(model, "output", None) not in ("sigmoid", "softmax"):
        raise TypeError(
            "plot_classes needs a model with a sigmoid or softmax output, or its posterior, but "
            f"got {fitted!r}. For regression, use plot_fit."
        )
    require_aligned(X=X, labels=labels)
    points, given = as_floats(X, "X"), np.asarray(labels)
    if points.ndim != 2 or points.shape[1] != 2 or given.shape[:1] != points.shape[:1]:
        raise ValueError(
            f"plot_classes needs two inputs and a label in each row, but X has shape "
            f"{points.shape} and labels {given.shape}."
        )
    given = given.argmax(1) if given.size > len(given) else given.ravel()
    across, up = (_around(x, margin) for x in points.T)
    predicted = fitted.predict(like(X, np.stack(np.meshgrid(across, up), -1)))
    p = np.reshape(getattr(predicted, "probability", predicted), (_POINTS, _POINTS, -1))
    p = np.concatenate([1 - p, p], -1) if p.shape[-1] == 1 else p
    classes = list(range(p.shape[-1]) if model.classes is None else model.classes)
    if unknown := set(given.tolist()) - set(classes):
        raise ValueError(f"The model's classes are {classes}, but labels also has {unknown}.")

    ax = axes_or_new(ax)
    from matplotlib import colormaps, colors

    palette = COLOURS if len(classes) <= len(COLOURS) else colormaps["tab20"](range(20))
    hues = np.array([colors.to_rgb(palette[k % len(palette)]) for k in range(len(classes))])
    confidence = (p.max(-1) - 1 / len(classes)) / (1 - 1 / len(classes))
    image = 1 + 0.55 * confidence[..., None] * (hues[p.argmax(-1)] - 1)
    extent = across[0], across[-1], up[0], up[-1]
    ax.imshow(image.clip(0, 1), origin="lower", extent=extent, aspect="auto")
    entries = []
    for k, name in enumerate(classes):
        lead = p[..., k] - np.delete(p, k, -1).max(-1)
        for surface, level, dashes in ((lead, 0.0, "solid"), (p[..., k], 0.9, "dotted")):
            if surface.min() < level < surface.max():
                ax.contour(
                    across, up, surface, [level], colors=INK, linewidths=1, linestyles=dashes
                )
        marker = _MARKERS[k % len(_MARKERS)]
        x, y = points[given == name].T
        dots = ax.scatter(x, y, s=26, color=hues[k], marker=marker, edgecolors=INK, linewidths=0.5)
        entries.append((dots, str(name)))
    names = [str(x).replace("$", r"\$") for x in getattr(X, "columns", ("x₁", "x₂"))]
    ax.set(xlabel=names[0], ylabel=names[1])
    ax.set_title("Paler is less sure. Dotted: 90% probability.", loc="left", fontsize="small")
    legend(ax, entries)
    return ax


def plot_density(model: Any, X: ArrayLike, t: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot data with one input and one target over a mixture's conditional density and mean.

    >>> net = ag.nn.MLP([1, 4, 6], loss=ag.nn.Mixture(2), seed=0)
    >>> ag.viz.plot_density(net, [0.0, 0.5, 1.0], [1.0, -1.0, 1.0]).get_ylabel()
    't'
    """
    if not hasattr(model, "distribution"):
        raise TypeError(
            f"plot_density needs a model with loss=nn.Mixture(k), but got {type(model).__name__}."
        )
    require_aligned(X=X, t=t)
    x, targets = as_floats(X, "X"), as_floats(t, "t")
    if not x.ndim * x.size or not x.size == len(x) == targets.size:
        raise ValueError(
            f"plot_density needs one input and one target in each row, but X has shape {x.shape} "
            f"and t {targets.shape}."
        )
    across, up = _around(x, 0.05), _around(targets, 0.1)
    mixture = model.distribution(like(X, across))
    density = np.array([mixture.density(np.full(_POINTS, height)) for height in up])

    ax = axes_or_new(ax)
    from matplotlib import colors

    shades = colors.LinearSegmentedColormap.from_list("density", ["white", BLUE, "#123a66"])
    extent = across[0], across[-1], up[0], up[-1]
    # The square root keeps a broad branch visible beside a sharp one.
    scale = colors.PowerNorm(0.5, 0.0, np.quantile(density, 0.995))
    image = ax.imshow(density, shades, scale, origin="lower", extent=extent, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="p(t | x)", extend="max")
    (mean,) = ax.plot(across, np.ravel(mixture.mean), "--", color=INK, linewidth=1.2)
    dots = ax.scatter(x.ravel(), targets, s=9, color=ORANGE, edgecolors="white", linewidths=0.3)
    ax.set(xlabel="x", ylabel="t", xlim=extent[:2], ylim=extent[2:])
    legend(ax, [(mean, "conditional mean"), (dots, "data")])
    return ax
