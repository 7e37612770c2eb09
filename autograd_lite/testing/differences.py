"""Finite differences that choose their own step, extrapolate, and estimate their own error.

A function is sampled at a series of steps, each 3 times the last. Every four neighbouring steps (a
*window*) give a slope by Richardson extrapolation, and a residual that a smooth curve cannot
explain. Rounding shows as a residual that stays level as the steps grow. The slope comes from the
best window below the first whose residual exceeds that noise, so a large step never overrules a
small one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.node import Node
from ..core.support.operands import as_floats, as_operand
from ..core.support.reading import data_of
from ..core.tensor import Tensor
from ..tracing.context import transforming
from ..tracing.trees import as_parts, as_vector, flatten, unflatten
from ..transforms.jacobians import MAX_ELEMENTS, check_dense_size

VectorFunction = Callable[[np.ndarray], np.ndarray]

EPSILON = float(np.finfo(float).eps)
NEGLIGIBLE = 1e-9  # an error this small is not reported, even where the derivative is 0

# Whole multiples of the last digit, so that x + step is exact; from one such digit up to 0.4.
_STEPS = EPSILON * 3.0 ** np.arange(33)
_USUAL = slice(25, 29)  # 2e-4 to 5e-3: enough for most functions
_RATIOS = 3.0 ** np.arange(4)
_POWERS = np.linalg.inv(np.vander(_RATIOS**2, increasing=True))  # samples -> series in step**2
_EXTRAPOLATED, _UNEXPLAINED = _POWERS[0], _POWERS[3] / _POWERS[3, 0]


class Slope(NamedTuple):
    """The derivative of each result along a line."""

    value: np.ndarray
    error: np.ndarray  # a generous estimate; infinite where nothing is known
    step: np.ndarray
    scale: np.ndarray  # how fast the result moves nearby, which is not 0 even at a minimum
    rough: np.ndarray  # whether more than rounding disturbs the usual steps
    abrupt: np.ndarray  # whether the smooth stretch ends in a jump

    @property
    def unclear(self) -> np.ndarray:
        """Where a kink, a jump, the edge of the domain or rounding leaves the slope open."""
        return ~(self.error <= 1e-4 * self.scale) & (self.rough | (self.error > NEGLIGIBLE))


class Line:
    """The points `x + t * direction`, along which the elements `group` of `x` move.

    Each moves in proportion to its own size, and the largest by about `t` or more.
    """

    def __init__(self, x: np.ndarray, group: Any, weights: float | np.ndarray = 1.0) -> None:
        sizes = size_of(x[group])
        self.x, self.group = x, group
        self.unit = min(float(np.max(sizes)), 1.0)  # the `t` that moves them by their own size
        self.direction = np.zeros_like(x)
        self.direction[group] = weights * sizes / self.unit

    @np.errstate(all="ignore")
    def slope(self, f: VectorFunction, centre: np.ndarray, noise: float | None = None) -> Slope:
        """The slope of `f`, whose flat result at `x` is `centre`.

        Wider ranges of steps are tried until it is precise. Given `noise`, a known bound on the
        rounding in `f`, only the widest is tried.
        """
        relative = self.unit * _STEPS
        beyond = relative[-1] * 3.0 ** np.arange(1, 1 - math.log(relative[-1], 3))
        ranges = [relative[_USUAL], relative, np.append(relative, beyond[-len(_STEPS) :])]
        ranges = ranges[: 3 if beyond.size else 2] if noise is None else ranges[2:]

        found = Slope(*np.zeros((4, centre.size)), *np.zeros((2, centre.size), bool))
        pending = np.arange(centre.size)
        for steps in ranges:
            up, down = (
                np.array([self.sample(f, t, centre)[pending] for t in side])
                for side in (steps, -steps)
            )
            part = _best_window(steps, up, down, centre[pending], noise or 0.0, relative[_USUAL])
            for whole, values in zip(found, part, strict=True):
                whole[pending] = values
            # Steps in proportion to a tiny x can be too short to move the result at all.
            still = (part.scale == 0) & ~part.rough & (self.unit > 1e-3)
            pending = pending[~((part.error < 1e-8 * part.scale) | still)]
            if not pending.size:
                break
        return found

    def shows(self, f: VectorFunction, slope: float, *, within: float, below: float) -> bool:
        """Whether a scalar `f` has this slope at three steps in a row, all `below` a length."""
        steps, like = self.unit * _STEPS[self.unit * _STEPS < below], np.zeros(1)
        rises = np.ravel([self.sample(f, t, like) - self.sample(f, -t, like) for t in steps])
        near = (np.abs(rises / (2 * steps) - slope) < within) & (rises != 0)
        return bool(np.any(near[:-2] & near[1:-1] & near[2:]))

    def sample(self, f: VectorFunction, t: float, centre: np.ndarray) -> np.ndarray:
        """`f` at one point of the line, or NaN in the shape of `centre` outside its domain."""
        try:
            y = f(self.x + t * self.direction)
        except Exception:  # f works at x, so this step has left its domain
            return np.full_like(centre, np.nan)
        return y if y.shape == centre.shape else np.full_like(centre, np.nan)


def size_of(x: np.ndarray) -> np.ndarray:
    """Each magnitude, rounded down to a power of 2. Zero has no size of its own, and gets 1."""
    return np.where(np.abs(x) > 1e-280, np.ldexp(0.5, np.frexp(x)[1]), 1.0)


def _best_window(
    steps: np.ndarray,
    up: np.ndarray,
    down: np.ndarray,
    centre: np.ndarray,
    noise: float,
    usual: np.ndarray,
) -> Slope:
    """`up` and `down` have a row for each step and a column for each result."""
    unbroken = steps[3:] < 28 * steps[:-3]  # a very wide range leaves out its middle
    step = steps[:-3][unbroken, None]
    rise, fall = up - centre, down - centre
    odd, even = (
        sliding_window_view(part / 2, 4, 0)[unbroken] for part in (rise - fall, rise + fall)
    )
    value = odd @ (_EXTRAPOLATED / _RATIOS) / step
    residual = np.abs(odd @ (_UNEXPLAINED / _RATIOS)) + np.abs(even @ (_UNEXPLAINED / _RATIOS**2))
    residual[~np.isfinite(residual + value)] = np.inf

    change = np.nan_to_num(np.maximum(np.abs(rise), np.abs(fall)), posinf=0.0)
    rounding = EPSILON * (np.abs(centre) + change[:-3][unbroken]) + np.finfo(float).tiny
    rounding = np.fmax(rounding, np.maximum(noise, _level_residual(residual, change)))
    risen = ~(residual < 30 * rounding)
    error = 4 * (residual + rounding) / step
    past = np.logical_or.accumulate(risen)
    error[1:][past[1:]] = np.inf
    abrupt = np.any(~past[:-1] & (residual[1:] > 1e7 * rounding[:-1]), axis=0)

    best = error.argmin(axis=0), np.arange(centre.size)
    first, last = np.searchsorted(steps, usual[[0, -1]])
    scale = np.fmax(np.abs(value[best]), change[last] / steps[last])
    return Slope(value[best], error[best], step[best[0], 0], scale, risen[first], abrupt)


def _level_residual(residual: np.ndarray, change: np.ndarray) -> float | np.ndarray:
    """The rounding inside a function: the largest residual that the next windows do not outgrow."""
    if len(residual) < 5:
        return 0.0
    own = residual[:-4]
    level = (sliding_window_view(residual, 5, 0).max(axis=-1) <= 10 * own) & np.isfinite(own)
    # A fast oscillation levels off too. But it is large, and the shortest steps see it smooth.
    # The largest change is no measure of that, because one step may land on a pole.
    level[8:] &= own[8:] < 1e-3 * np.sort(change, axis=0)[-2]
    return np.where(level, own, 0.0).max(axis=0)


def finite_difference(f: Callable[..., object], step: float | None = None) -> Callable[..., Any]:
    """Return a function that estimates the Jacobian of `f`, of shape `output.shape + x.shape`.

    It differentiates by its first argument, in float64, and passes any others on. `f` gets plain
    numbers, or nodes if it was given nodes. By default each element finds its own step and is
    extrapolated. With `step` the result is the plain `(f(x + step) - f(x - step)) / (2 * step)`.

    >>> round(ag.testing.finite_difference(np.log)(1e-12) * 1e-12, 9)
    1.0
    >>> ag.testing.finite_difference(lambda x: x**3, step=0.5)([1.0, 2.0])
    array([[ 3.25,  0.  ],
           [ 0.  , 12.25]])
    """
    if not callable(f):
        raise TypeError(
            f"finite_difference needs a function, but got {type(f).__name__}. "
            "Write finite_difference(f)(x)."
        )
    if step is not None and not 0 < step < math.inf:
        raise ValueError(f"step must be a positive number, but got {step}. Or leave it out.")

    def jacobian(x: object, *args: object, **options: object) -> object:
        leaves, structure = flatten(x)
        if isinstance(x, list) and not any(map(np.ndim, leaves)) and "dict" not in repr(structure):
            leaves, structure = [x], None  # a list of numbers stands for an array
        leaves = [as_operand(leaf) for leaf in leaves]
        shapes = [np.shape(leaf) for leaf in leaves]

        def result(point: np.ndarray) -> np.ndarray:
            pairs = zip(as_parts(point.copy(), shapes), leaves, strict=True)
            with transforming():
                parts = [Tensor(part) if isinstance(leaf, Node) else part for part, leaf in pairs]
                y = as_operand(f(unflatten(structure, parts), *args, **options))
            return as_floats(data_of(y), "The function's result").astype(float)

        point = as_vector(leaves)
        centre = result(point)
        check_dense_size("This matrix of derivatives", centre.size, point.size, MAX_ELEMENTS)
        matrix = np.empty((point.size, centre.size))
        for i in range(point.size):
            matrix[i] = _column(lambda p: result(p).ravel(), point, i, centre.ravel(), step)
        parts = as_parts(matrix, shapes, (centre.size,))
        blocks = [np.moveaxis(x, -1, 0).reshape(centre.shape + x.shape[:-1]) for x in parts]
        return unflatten(structure, [block if block.ndim else float(block) for block in blocks])

    return jacobian


def _column(
    f: VectorFunction, x: np.ndarray, i: int, centre: np.ndarray, step: float | None
) -> np.ndarray:
    if step is None:
        line = Line(x, i)
        return line.slope(f, centre).value / line.direction[i]
    up, down = x.copy(), x.copy()
    up[i] += step
    down[i] -= step
    if up[i] == down[i]:
        raise ValueError(
            f"A step of {step:g} is lost in the rounding of {x[i]:g}. Use a larger one, or none."
        )
    return (f(up) - f(down)) / (up[i] - down[i])
