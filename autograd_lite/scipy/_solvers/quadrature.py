"""`quad`. An integral's derivative is the integral of a derivative, and terms for its limits."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.integrate

from ...core.support.hints import Array
from ...core.support.operands import holds_nodes
from ...core.support.registry import unsupported
from ...mirroring import Function
from ...ops.declaring import batch_of
from ...transforms.jacobians import jacobian
from .._arguments import doubles, settings_of
from .branches import Numbers
from .callbacks import Callback, Captures
from .jumps import Switches
from .operation import (
    Outcome,
    Solve,
    Wanted,
    as_arguments,
    by_operand,
    failure,
    magnitudes,
    shifted,
    solver,
)

_TOLERANCE = 1.49e-8  # SciPy's default


class _Integral(Solve):
    """Its own operands are the two limits, and the points at which to split the interval."""

    def __init__(self, integrand: Callback, options: dict[str, Any]) -> None:
        super().__init__("quad", own=3)
        self.integrand, self.options = integrand, options

    def integrate(self, f: Function, own: Numbers, name: str, **changes: float) -> tuple[Any, ...]:
        """SciPy's `full_output`. It is no failure if rounding defeats a very tight tolerance."""
        options = self.options | changes | ({"points": own[2]} if own[2].size else {})
        found = scipy.integrate.quad(f, own[0], own[1], full_output=1, **options)
        value, error = found[:2]
        allowed = max(_TOLERANCE * abs(value), options.get("epsabs", _TOLERANCE))
        if len(found) > 3 and not ("oundoff" in found[3] and error <= allowed):
            raise failure(name, found[3])
        if not np.isfinite(value):
            raise failure(name, "the integrand is not finite")
        return found

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        if own[0] == own[1] and np.isfinite(own[0]):  # SciPy would never show what it captures
            with np.errstate(all="ignore"):
                self.integrand(own[0], *captured)
        value, *report = self.integrate(lambda x: self.integrand(x, *captured), own, "quad")
        return Outcome(value, report)

    def shares(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        flat, inner = np.reshape(g, (*batch_of(g, out), -1)), wanted[3:]
        found: list[Array | None] = [None] * len(wanted)
        if any(np.size(x) for x, chosen in zip(captured, inner, strict=True) if chosen):
            slopes = self.derived(inner, _Slopes)(*own, *captured)
            found[3:] = by_operand(flat @ slopes.reshape(np.size(out), -1), captured, inner)
        for i, sign in enumerate((-1.0, 1.0)):
            if wanted[i] and self.options.get("weight"):
                raise unsupported("scipy.integrate.quad with a `weight`, by its limits,")
            if wanted[i] and np.isfinite(own[i]):
                found[i] = sign * (flat @ np.ravel(self.integrand.on_nodes(own[i], *captured)))
        return found


class _Slopes(_Integral):
    """A vector: the slope of each element of `parent` by each captured element that is `wanted`."""

    def __init__(self, parent: _Integral, wanted: Wanted) -> None:
        def slopes(x: Array, *captured: Array) -> Array:
            count = sum(np.size(y) for y, chosen in zip(captured, wanted, strict=True) if chosen)
            moved = jacobian(
                lambda steps: parent.integrand.on_nodes(x, *shifted(captured, wanted, steps)),
                check=False,
            )
            return moved(np.zeros(count)).ravel()

        super().__init__(Callback(slopes, source=parent.integrand), parent.options)
        self.parent, self.wanted = parent, wanted

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        seen: dict[float, Array] = {}  # the elements are integrated at much the same points

        def element(i: int, x: float) -> Array:
            if x not in seen:
                seen[x] = self.integrand(np.array(x)[()], *captured)
            return seen[x][i]

        # A slope may be 0 through cancellation, so its tolerance comes from the integral itself.
        size = abs(np.ravel(self.parent.outcome(own + captured).solution))
        epsabs, epsrel = (self.options.get(x, _TOLERANCE) for x in ("epsabs", "epsrel"))
        allowed = np.maximum(np.minimum(epsabs, _TOLERANCE * size), max(epsrel, 1e-12) * size)
        allowed = np.outer(
            np.where(size > 1e-6 * epsabs, allowed, max(epsabs, 1e-300)),
            1 / magnitudes(captured, self.wanted),
        )
        limit, name = max(self.options.get("limit", 0), 200), "The derivative of quad"
        try:
            found = [
                self.integrate(functools.partial(element, i), own, name, epsabs=x, limit=limit)[0]
                for i, x in enumerate(allowed.flat)
            ]
        finally:  # a jump is the better explanation of a failure
            self._refuse_jumps(sorted(seen), own, captured)
        return Outcome(np.array(found))

    def _refuse_jumps(self, points: list[float], own: Numbers, captured: Numbers) -> None:
        moving = [i + 1 for i, chosen in enumerate(self.wanted) if chosen]
        switches = Switches(self.parent.integrand, moving)
        if points and switches.exist():
            low, high = sorted(map(float, own[:2]))
            ends = [
                x + 1e-9 * (y - x)
                for x, y in ((low, points[0]), (high, points[-1]))
                if np.isfinite(x)
            ]
            switches.refuse_jumps([[x] for x in np.sort(points + ends)], captured, "x")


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
    captures = Captures()
    integrand = Callback(lambda x: _number(func(x, *as_arguments(args))), captures, timed=True)
    integral = _Integral(integrand, settings_of("quad", options))
    value, report = integral.first(
        captures, _number(a), _number(b), doubles(() if points is None else points)
    )
    if len(report) > 2 and not full_output:
        warnings.warn(report[2], scipy.integrate.IntegrationWarning, stacklevel=5)
    return value, *(report if full_output else report[:1])


def _number(x: object) -> Array:
    array = doubles(x)
    if array.size != 1:
        raise ValueError(
            f"quad needs single numbers as its limits and values, not shape {array.shape}."
        )
    return array.reshape(()) if array.ndim else array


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
