"""`quad` and `dblquad`: from SciPy's arguments to an `Integral`."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.integrate

from ...core.node import Node
from ...core.support.hints import Array
from ...core.support.modes import current
from ...core.support.operands import holds_nodes
from ...core.support.reading import data_of
from ...core.support.registry import unsupported
from ...mirroring import Function
from .._arguments import doubles, settings_of, single_number
from .captures import Captures, UsersCallback
from .operation import as_arguments, solver, with_derivative_of
from .quadrature import Integral
from .switches import Switches


@solver("scipy.integrate.quad")
def quad(
    func: Function,
    a: Array,
    b: Array,
    args: object = (),
    full_output: bool = False,
    points: Sequence[float] | None = None,
    complex_func: bool = False,
    **options: Any,
) -> tuple[object, ...]:
    if complex_func or holds_nodes(options.get("wvar")):
        raise unsupported("scipy.integrate.quad with `complex_func`, or a node in `wvar`,")

    def f(x: Array) -> Array:
        return single_number(func(x, *as_arguments(args)), "The value of quad's integrand")

    a, b = (single_number(x, "A limit of quad") for x in (a, b))
    places = np.ravel(doubles(() if points is None else points))
    options = settings_of("quad", options)
    integrand = UsersCallback(f, Captures(), timed=True)
    value, report, _ = Integral(integrand, options, margin=1e-11).first(a, b, places)
    if len(report) > 2 and not full_output:
        warnings.warn(report[2], scipy.integrate.IntegrationWarning, stacklevel=5)
    can_move = not (integrand.retraces or options.get("weight") or data_of(a) == data_of(b))
    if can_move and (isinstance(places, Node) or _follows_a_limit(integrand, a, b)):
        operands = [a, b, places, *integrand.captures.nodes]
        value = with_derivative_of(value, _by_moving_pieces(f, operands, options))
    return value, *(report if full_output else report[:1])


def _follows_a_limit(integrand: UsersCallback, a: Array, b: Array) -> bool:
    """Whether a singularity or a kink lies at a limit, and both can move."""
    switches, numbers = Switches(integrand, [0]), integrand.captures.numbers
    ends = [(data_of(x), data_of(y)) for x, y in ((a, b), (b, a)) if isinstance(x, Node)]
    inside = [x + np.copysign(1e-10 * (abs(x) or 1e-4), y - x) for x, y in ends if np.isfinite(x)]
    return any(switches.move([x, *numbers], dict(enumerate(numbers, 1))) for x in inside if numbers)


def _by_moving_pieces(f: Function, operands: Sequence[Array], options: dict[str, Any]) -> Array:
    """The same integral, with each piece mapped onto a fixed interval.

    The derivative by a limit alone may be infinite. So the steps that computed the limits and the
    captured nodes become part of the integrand, where they vary together.
    """
    (a, b, places, *_), transform = operands, current().transform
    oldest = min(x._serial for x in operands if isinstance(x, Node))
    since = oldest + 1 if transform is None else transform.start
    low, high = (a, b) if a < b else (b, a)
    edges = [low, *(x for x in np.sort(places) if low < x < high), high]

    def piece(start: Array, end: Array) -> Array:
        def finite(u: Array) -> Array:  # its flat ends cancel an inverse square root
            return f(start + (end - start) * u * u * (3 - 2 * u)) * (end - start) * 6 * u * (1 - u)

        def infinite(u: Array) -> Array:
            return f(origin + direction * u * u) * 2 * u

        origin, direction = (start, 1.0) if np.isfinite(start) else (end, -1.0)
        mapped, reach = (finite, 1.0) if np.isfinite(end - start) else (infinite, np.inf)
        integrand = UsersCallback(mapped, Captures(since))
        return Integral(integrand, options, margin=1e-5).first(0.0, reach, np.zeros(0)).solution

    total: Any = sum(piece(*ends) for ends in itertools.pairwise(edges) if ends[0] < ends[1])
    return total if a < b else -total


@solver("scipy.integrate.dblquad")
def dblquad(
    func: Function,
    a: Array,
    b: Array,
    gfun: Any,
    hfun: Any,
    args: Sequence[object] = (),
    **options: float,
) -> tuple[object, ...]:
    def inner(x: Array) -> object:
        low, high = (f(x) if callable(f) else f for f in (gfun, hfun))
        return quad(func, low, high, (x, *args), **options)[0]

    return quad(inner, a, b, **options)
