"""Random samples that are differentiable in their parameters, by the reparameterization trick.

This covers the distributions that NumPy samples by shifting and scaling a standard sample. With
the seed fixed, such a sample is a smooth function of the parameters.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..core.support.hints import Array
from ..core.support.modes import current
from ..core.support.operands import as_operand
from ..mirroring import offer, sees_node
from ._adapting import call, inside_transforms

Draw = Callable[..., Array]
Size = int | tuple[int, ...] | None


def _standard(draw: Draw, size: Size, *parameters: Array | float) -> Array:
    shape = np.broadcast_shapes(*map(np.shape, parameters))
    found = draw(size=shape or None if size is None else size)
    if np.broadcast_shapes(shape, np.shape(found)) != np.shape(found):
        raise ValueError(
            f"Parameters of shape {shape} cannot be broadcast to size={size}. Leave size out."
        )
    return found


def _location_scale(
    draw: Draw, loc: Array | float = 0.0, scale: Array | float = 1.0, size: Size = None
) -> Array:
    loc, scale = as_operand(loc), as_operand(scale)
    if np.any(scale < 0):
        raise ValueError("scale < 0")
    return loc + scale * _standard(draw, size, loc, scale)


def _uniform(
    draw: Draw, low: Array | float = 0.0, high: Array | float = 1.0, size: Size = None
) -> Array:
    low, high = as_operand(low), as_operand(high)
    return low + (high - low) * _standard(draw, size, low, high)


def _lognormal(draw: Draw, mean: float = 0.0, sigma: float = 1.0, size: Size = None) -> Array:
    return np.exp(_location_scale(lambda size: np.log(draw(size=size)), mean, sigma, size))


def _scaled(draw: Draw, scale: float = 1.0, size: Size = None) -> Array:
    return _location_scale(draw, 0.0, scale, size)


_REPARAMETERIZED: dict[str, Draw] = {
    **dict.fromkeys(["normal", "laplace", "logistic", "gumbel"], _location_scale),
    "exponential": _scaled,
    "rayleigh": _scaled,
    "uniform": _uniform,
    "lognormal": _lognormal,
}


def _drawn(name: str, original: Draw, /, *args: object, **options: object) -> object:
    if name in _REPARAMETERIZED and sees_node(args, options):
        return _REPARAMETERIZED[name](original, *args, **options)
    return call(f"numpy.random.{name}", original, *args, **options)


def _with_our_draws(kind: type) -> type:
    def method(name: str) -> Callable[..., object]:
        draw = getattr(kind, name)
        return lambda self, *args, **options: _drawn(name, partial(draw, self), *args, **options)

    names = [x for x in dir(kind) if x[0] != "_" and callable(getattr(kind, x))]
    return type(kind.__name__, (kind,), {name: method(name) for name in names})


_Generator = _with_our_draws(np.random.Generator)
inside_transforms("numpy.random.Generator", _Generator)
inside_transforms("numpy.random.RandomState", _with_our_draws(np.random.RandomState))


def _default_rng(seed: int | None = None) -> object:
    generator = np.random.default_rng(seed)
    ours = current().transform is not None and not isinstance(generator, _Generator)
    return _Generator(generator.bit_generator) if ours else generator


offer("numpy.random.default_rng", _default_rng)
for _name in _REPARAMETERIZED:
    offer(f"numpy.random.{_name}", partial(_drawn, _name, getattr(np.random, _name)))
