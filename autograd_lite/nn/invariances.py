"""Building in invariances: standardised units, and shifted or warped copies of images."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .data import Scaling, Seed, as_amount, as_count, as_finite, column_names
from .errors import examples
from .networks import Network


def standardise(net: Network, X: ArrayLike, t: ArrayLike | None = None) -> None:
    """Store in the network the scaling that gives X's columns, and t's, mean 0 and variance 1.

    The network still takes and gives the caller's units, so do this before fitting. An image's
    pixels share one scaling for each channel. Classes and counts are left as they are.

    >>> net = ag.nn.MLP([1, 3, 1])
    >>> ag.nn.standardise(net, [1000, 3000], [5, 7])
    >>> net.input_scaling
    Scaling(mean=array([2000.]), scale=array([1000.]))
    """
    if not isinstance(net, Network):
        raise TypeError(
            f"standardise needs a network, but got {type(net).__name__}. A Model's weights have "
            "units of their own, so scale inside its function."
        )
    columns, targets = column_names(X), None if t is None else examples(net, X, t).t
    X = net._inputs(X)
    shape = net.input_shape
    channels = 1 if len(shape) == 2 else shape[-1]
    scaling = _scaling_of(X.reshape(-1, channels))
    net.input_scaling = Scaling(*(np.tile(part, X.shape[1] // channels) for part in scaling))
    net.output_scaling = (
        None
        if targets is None
        else net._likelihood.scaling_for(_scaling_of(targets), net.sizes[-1])
    )
    net.columns = columns or net.columns


def _scaling_of(table: np.ndarray) -> Scaling:
    size = np.abs(table).max(axis=0)
    size[size == 0] = 1.0
    unit = table / size  # whose squares cannot overflow
    spread = unit.std(axis=0)
    # A column that is constant to within rounding is scaled by its magnitude instead.
    return Scaling(unit.mean(axis=0) * size, np.where(spread > 1e-14, spread, 1.0) * size)


def translate(images: ArrayLike, shifts: ArrayLike) -> np.ndarray:
    """Images moved (down, right) by `shifts` pixels: one pair, or one for each image.

    `images` is (N, height, width) or (N, height, width, channels). Zeros come in at the edges.

    >>> ag.nn.translate([[[1, 2], [3, 4]]], (0, 1))
    array([[[0., 1.],
            [0., 3.]]])
    """
    images, shifts = _as_images(images), as_finite(shifts, "shifts")
    if shifts.shape not in ((2,), (len(images), 2)):
        raise ValueError(
            f"shifts must be one pair (down, right), or have shape ({len(images)}, 2), "
            f"but has shape {shifts.shape}."
        )
    return _displaced(images, shifts.T.reshape(2, -1, 1, 1))


def warp(
    images: ArrayLike, *, amplitude: float = 0.5, smoothness: float = 2.0, seed: Seed = None
) -> np.ndarray:
    """Images, each bent by its own random smooth displacement field (Bishop's figure 5.14).

    `amplitude` is the root mean square displacement along each axis, and `smoothness` is the width
    of the Gaussian that smooths the field. Both are in pixels.

    >>> ag.nn.warp(np.ones((5, 8, 8)), seed=0).shape
    (5, 8, 8)
    """
    from scipy.ndimage import gaussian_filter

    images = _as_images(images)
    amplitude = as_amount("amplitude", amplitude, zero=True)
    noise = np.random.default_rng(seed).standard_normal((2, *images.shape[:3]))
    field = gaussian_filter(noise, as_amount("smoothness", smoothness), axes=(2, 3))
    field *= amplitude / np.sqrt(np.mean(field**2, axis=(0, 2, 3), keepdims=True))
    return _displaced(images, field)


def augment(
    images: ArrayLike,
    t: ArrayLike,
    *,
    copies: int = 4,
    shift: int = 1,
    amplitude: float = 0.0,
    smoothness: float = 2.0,
    seed: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The images followed by `copies` altered copies of them, and the targets to match.

    Each copy moves by up to `shift` whole pixels along each axis, and is then bent as by `warp`.

    >>> images, t = ag.nn.augment(np.ones((2, 8, 8)), [3, 7], copies=2, seed=0)
    >>> images.shape, t
    ((6, 8, 8), array([3, 7, 3, 7, 3, 7]))
    """
    images, t = _as_images(images), np.atleast_1d(t)
    if len(t) != len(images):
        raise ValueError(f"There are {len(images)} images, but t has {len(t)} rows. Give one each.")
    shift, rng = as_count("shift", shift, 0), np.random.default_rng(seed)
    parts = [images]
    for _ in range(as_count("copies", copies, 0)):
        moved = translate(images, rng.integers(-shift, shift + 1, (len(images), 2)))
        parts.append(warp(moved, amplitude=amplitude, smoothness=smoothness, seed=rng))
    return np.concatenate(parts), np.concatenate([t] * len(parts))


def _as_images(images: ArrayLike) -> np.ndarray:
    images = as_finite(images, "images")
    if images.ndim not in (3, 4):
        raise ValueError(
            f"images must have shape (N, height, width) or (N, height, width, channels), but have "
            f"shape {images.shape}. Use X.reshape(-1, height, width)."
        )
    return images


def _displaced(images: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Move each pixel by `field`, which broadcasts to (2, N, height, width)."""
    from scipy.ndimage import map_coordinates

    places = np.indices(images.shape[:3], float)
    places[1:] -= field
    channels = np.moveaxis(images.reshape(*images.shape[:3], -1), 3, 0)
    moved = [map_coordinates(plane, places, order=1, mode="grid-constant") for plane in channels]
    return np.stack(moved, axis=3).reshape(images.shape)
