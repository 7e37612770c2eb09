"""An integral as an operation. Its derivative follows Leibniz's rule.

The integral of the derivative starts from the subdivision that the value needed, and is split again
wherever the integrand has a kink or a narrow feature.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate

from ...core.support.hints import Array
from ...core.support.registry import unsupported
from ...ops.declaring import batch_of
from ...tracing.tape import Stale
from .branches import Numbers
from .callbacks import Callback, Derived
from .captures import UsersCallback
from .operation import (
    Outcome,
    Solve,
    Wanted,
    by_operand,
    derivatives,
    elements,
    failure,
    magnitudes,
    refuse_hidden_window,
)
from .switches import Flip, Switches, largest, moving_jump, nudged

_TOLERANCE = 1.49e-8  # SciPy's default
_SPLIT = (
    "Split the solve there: give quad that place in `points`, as a node if it is computed from "
    "one. Give it any jumps that stand still too, and import `math` from autograd_lite."
)


class Mesh(NamedTuple):
    """Where an integral's interval was divided, and where its integrand was evaluated."""

    edges: list[float]
    points: list[float]
    is_doubtful: bool  # whether its edges alone may not lead to every feature that it met


class Integral(Solve):
    """Its own operands are the two limits, and the points at which to split the interval.

    Within the fraction `margin` of the interval from a limit, rounding may dominate the integrand.
    """

    def __init__(self, integrand: Callback, options: dict[str, Any], margin: float) -> None:
        super().__init__("quad", own=3)
        self.integrand, self.options, self.margin = integrand, options, margin
        self.original = self
        if isinstance(integrand, UsersCallback):
            self.captures = integrand.captures

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        (a, b, given), points = own, []

        def integrand(x: float) -> Array:
            points.append(x)
            return self.integrand.at([x, *captured])

        if a == b and np.isfinite(a):  # SciPy would never call it, so nothing would be captured
            with np.errstate(all="ignore"):
                integrand(float(a))
        options = self.options | ({"points": given} if given.size else {})
        value, *report = scipy.integrate.quad(integrand, a, b, full_output=1, **options)
        allowed = max(_TOLERANCE * abs(value), options.get("epsabs", _TOLERANCE))
        # It is no failure if rounding defeats a very tight tolerance.
        if len(report) > 2 and not ("oundoff" in report[2] and report[0] <= allowed):
            raise failure("quad", report[2])
        if not np.isfinite(value):
            raise failure("quad", "the integrand is not finite")
        edges = [] if options.get("weight") else _subdivision(report[1], *sorted([a, b]))
        is_rough = report[0] > 1e-7 * abs(value)
        is_doubtful = is_rough or self.integrand.retraces or not np.isfinite([a, b]).all()
        return Outcome(value, report, Mesh([*given, *edges], points, is_doubtful))

    def probes(self, own: Numbers, outcome: Outcome) -> list[Numbers]:
        low, high = sorted(map(float, own[:2]))
        gap = self.margin * min(high - low, 1.0)
        points = {low + gap, *outcome.details.points, high - gap}
        return [[x] for x in sorted(points) if low < x < high]

    def gradients(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        flat, inner, size = np.reshape(g, (*batch_of(g, out), -1)), wanted[3:], np.size(out)
        found: list[Array | None] = [None] * len(wanted)
        if elements(captured, inner):
            slopes = self.derived(inner, _Derivatives)(*own, *captured)[size:]
            found[3:] = by_operand(flat @ slopes.reshape(size, -1), captured, inner)
        for i, sign in enumerate((-1.0, 1.0)):
            if wanted[i] and self.options.get("weight"):
                raise unsupported("scipy.integrate.quad with a `weight`, by its limits,")
            if wanted[i] and np.isfinite(own[i]):
                # If the integrand has no lasting tape, a jump at the limit goes unseen.
                x = np.nextafter(own[i], own[1 - i]) if self.integrand.retraces else own[i]
                found[i] = sign * (flat @ np.ravel(self.integrand.on_nodes(x, *captured)))
        return found


def _subdivision(report: dict[str, Any], low: float, high: float) -> list[float]:
    """QUADPACK's edges. It maps an infinite range onto t in (0, 1], at the distance 1 / t - 1."""
    edges = report["blist"][: report["last"]]
    if np.isfinite([low, high]).all():
        return list(edges)
    distances = 1 / edges - 1
    if np.isinf([low, high]).all():
        return [*distances, *-distances]
    return list(low + distances if np.isfinite(low) else high - distances)


class _Derivatives(Integral):
    """A vector of the integral `parent`, and then its derivatives by each `wanted` element."""

    def __init__(self, parent: Integral, wanted: Wanted) -> None:
        super().__init__(
            Derived(self._slopes, parent.integrand, wanted), parent.options, parent.margin
        )
        self.parent, self.wanted, self.original = parent, wanted, parent.original
        # Where each point needs a new trace, one of the value alone is much cheaper.
        self._switches = Switches((parent if parent.integrand.retraces else self).integrand, [0])

    def _slopes(self, x: Array, *captured: Array) -> Array:
        integrand = functools.partial(self.parent.integrand.on_nodes, x)
        slopes = derivatives(integrand, captured, self.wanted)
        return np.hstack([np.ravel(integrand(*captured)), slopes.ravel()])

    @np.errstate(all="ignore")
    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        outcome, (low, high) = self.parent.outcome(own + captured), sorted(map(float, own[:2]))
        sizes = {i + 1: x for i, x in enumerate(captured) if self.wanted[i]}
        value, seen = np.ravel(outcome.solution), list[float]()

        @functools.cache  # the elements are integrated at much the same points
        def integrand(x: float) -> list[float]:
            seen.append(x)
            found = self.integrand.at([x, *captured]).tolist()
            if math.isfinite(sum(found)) or not self._has_vanished([x, *captured], sizes):
                return found
            return [0.0] * len(found)

        edges, suspects = list[float](), list[Flip]()
        if low < high:
            edges, suspects = self._edges(integrand, outcome.details, own, captured, sizes)
        # A derivative may be 0 through cancellation, so its tolerance comes from the integral.
        epsabs, epsrel = (self.options.get(x, _TOLERANCE) for x in ("epsabs", "epsrel"))
        size = abs(value)
        allowed = np.maximum(np.minimum(epsabs, _TOLERANCE * size), max(epsrel, 1e-12) * size)
        allowed = np.where(size > 1e-6 * epsabs, allowed, max(epsabs, 1e-300))
        tolerances = np.outer(allowed, 1 / magnitudes(captured, self.wanted)).ravel()
        slopes = np.zeros(len(tolerances))
        try:
            for i, tolerance in enumerate(tolerances):
                slopes[i] = self._total(integrand, value.size + i, edges, tolerance)
        finally:  # if the integration failed, a jump is the more useful error
            if suspects:
                self._refuse_jumps(suspects, outcome, slopes, captured, sizes)
        users = self.parent.integrand
        if isinstance(users, UsersCallback) and users.by_time and edges and not own[2].size:
            heights = largest(np.array(list(map(integrand, seen))))
            refuse_hidden_window("quad", users, captured, self.wanted, heights)
        found = np.concatenate([value, np.multiply(slopes, 1 if own[0] < own[1] else -1)])
        return Outcome(found, None, outcome.details._replace(edges=edges, points=seen))

    def _has_vanished(self, inputs: Numbers, sizes: dict[int, Array]) -> bool:
        """Whether the user's integrand is negligible here, as where a denominator overflows."""
        try:
            points = inputs, *nudged(inputs, sizes)
            return all(abs(self.original.integrand.at(x)) < 1e-60 for x in points)
        except Stale:
            return False

    def _edges(
        self,
        integrand: Callable[[float], list[float]],
        mesh: Mesh,
        own: Numbers,
        captured: Numbers,
        sizes: dict[int, Array],
    ) -> tuple[list[float], list[Flip]]:
        """The edges of pieces on which the integrand is smooth, and where it may jump."""
        low, high = sorted(map(float, own[:2]))
        inside = sorted({x for x in mesh.points if low < x < high})
        width = inside[-1] - inside[0]
        gap = self.margin * (width if np.isfinite(high - low) else 1.0)
        limits = [(x, x + step) for x, step in ((low, gap), (high, -gap)) if np.isfinite(x)]
        ends: list[Numbers] = [[x] for _, x in limits]
        integrand(inside[0])  # so that it has been traced
        points = sorted([*ends, *([x] for x in inside)])
        flips = self._switches.flips(points, captured, every=len(limits) == 2)  # a tail has no end
        moving = [Flip(x, x) for x in ends if self._switches.move([*x, *captured], sizes)]
        if moving and self._switches.move([inside[0] + 0.382 * width, *captured], sizes):
            moving = []  # what a nudge changes everywhere does not belong to a limit
        features = [*own[2], *(float(flip.after[0]) for flip in flips), *(x for x, _ in limits)]
        features += _spikes(inside, integrand) if mesh.is_doubtful else []
        edges = _distinct([*features, *mesh.edges], low, high)
        for a, b in itertools.pairwise(list(edges)):
            for place, other in ((a, b), (b, a)):
                if any(math.isclose(place, x, rel_tol=1e-12) for x in features):
                    reach = other - place if np.isfinite(other) else np.copysign(width, other)
                    edges += _refined_edges(integrand, place, reach, gap * (place in (low, high)))
        return _distinct(edges, low, high), moving + flips

    def _refuse_jumps(
        self,
        suspects: list[Flip],
        outcome: Outcome,
        slopes: np.ndarray,
        captured: Numbers,
        sizes: dict[int, Array],
    ) -> None:
        """Raise for a jump that moves, unless it changes no derivative's first six digits."""
        parent, points = self.parent.integrand, sorted(set(outcome.details.points))
        samples = points[:: len(points) // 20 + 1]
        heights = np.nan_to_num([abs(parent(x, *captured)) for x in samples], posinf=0.0)
        area = np.maximum(abs(outcome.solution), np.trapezoid(heights, samples, axis=0))
        units = np.concatenate([np.ravel(abs(x) + (x == 0)) for x in sizes.values()])
        effects = np.min(abs(slopes.reshape(*np.shape(area), -1)) * units, -1)
        negligible = np.maximum(1e-6 * effects, 1e-14 * area)
        for flip in suspects:
            reach = max(abs(flip.before[0]), min(points[-1] - points[0], max(1.0, *units)))
            if self._switches.jump_moves(parent, flip, captured, sizes, negligible / reach):
                raise moving_jump("x", flip.before[0], _SPLIT)

    def _total(
        self, f: Callable[[float], list[float]], index: int, edges: list[float], tolerance: float
    ) -> float:
        """The integral of one element of `f`. Rounding may make it less accurate than was asked."""
        options = self.options | {"epsabs": tolerance / (len(edges) or 1), "full_output": 1}
        options["limit"] = max(options.get("limit", 0), 200)
        # An algebraic weight is defined on the whole interval, which therefore cannot be split.
        if str(options.get("weight")).startswith("alg") and len(edges) > 2:
            raise unsupported("scipy.integrate.quad with an algebraic `weight` and a kink or edge")
        total = 0.0
        for a, b in itertools.pairwise(edges):
            value, error, _, *messages = _piece(lambda x: f(x)[index], a, b, options)
            is_small = abs(value) + error < tolerance
            is_close = error < 100 * max(tolerance, _TOLERANCE * abs(value))
            messages = (
                messages if np.isfinite(value) else ["The integrand's derivative is not finite."]
            )
            if messages and not (is_small or (is_close and "divergent" not in messages[0])):
                raise failure(
                    "The derivative of quad",
                    f"{messages[0]} If the integrand is infinite somewhere between {a:.6g} and "
                    f"{b:.6g}, give that place in `points`, as a node if it moves",
                )
            total += value
        return total


def _piece(f: Callable[[float], float], a: float, b: float, options: dict[str, Any]) -> Any:
    quad = functools.partial(scipy.integrate.quad, **options)
    if np.isfinite(b - a) or options.get("weight"):
        return quad(f, a, b)
    scale = max([1.0, *(abs(x) for x in (a, b) if np.isfinite(x))])  # a tail that starts far out
    return quad(lambda x: scale * f(scale * x), a / scale, b / scale)


def _distinct(places: list[float], low: float, high: float) -> list[float]:
    """The limits and the places between, in order. Of two that coincide, keep the first."""
    kept = np.array([low, high])
    for x in places:
        if low < x < high and np.min(abs(kept - x)) > 1e-12 * abs(x):
            kept = np.append(kept, x)
    return sorted(kept.tolist())


def _spikes(points: list[float], f: Callable[[float], list[float]]) -> list[float]:
    """The points at which `f` bends far more than nearby. QUADPACK could lose such a feature."""
    x, y = np.array(points)[:, None], np.array(list(map(f, points)))
    turns = abs(np.diff(np.diff(y, axis=0) / np.diff(x, axis=0), axis=0))
    spans = x[2:] - x[:-2]
    bends = np.where(turns * spans > 1e-6 * largest(y), turns / spans, 0.0)
    return list(x[4:-4, 0][np.any(bends[3:-3] > 5 * np.maximum(bends[:-6], bends[6:]), 1)])


def _refined_edges(
    f: Callable[[float], list[float]], place: float, reach: float, nearest: float
) -> Iterator[float]:
    """Edges that approach `place` geometrically, for as long as `f` has a still narrower feature.

    From one edge to the next, a smooth function changes 16 times less, and a square root 4 times
    less. A function that never settles is singular, and is left to QUADPACK's extrapolation.
    """
    distances = reach * 16.0 ** -np.arange(1, 12)
    distances = distances[abs(distances) > max(nearest, 1e-13 * abs(place))]
    if len(distances) < 4:
        return
    values = np.array([f(place + x) for x in (reach / 2, *distances)])
    changes = abs(np.diff(values, axis=0))
    shrinking = np.where(changes[1:] <= 1e-9 * largest(values), np.inf, changes[:-1] / changes[1:])
    settles = np.all(shrinking[-2:] >= 7.5, 0)
    needed = np.flatnonzero((~(shrinking >= 4) & settles).any(1))
    yield from place + distances[: np.max(needed + 2, initial=0)]
