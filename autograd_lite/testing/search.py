"""Searching the Jacobian of a function for an entry that finite differences contradict.

All elements move at once along a random direction, and the results get random weights that make
their errors alike. An element is cleared when the remaining error is small beside its own term.
The others are split into halves and tried again. Only a single entry is ever declared wrong.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .differences import EPSILON, NEGLIGIBLE, Line, Slope, size_of
from .subject import Subject

REVERSE, JVP = "reverse mode", "jvp"
_CLEARED = 1e-5  # a tenth of the smallest relative fault that must be found
_TOLERATED = 1e-6  # a rule may hold a constant written to seven digits
_OUTWARD = 2.0 ** np.arange(-40, -1)  # the steps that look for the end of a flat stretch
_SUSPECT_PROBES = 100  # enough to halve the largest array down to one element


@dataclass
class Mismatch:
    """The derivative of one result by one element, at positions in the flat vectors."""

    subject: Subject
    mode: str
    element: int
    result: int
    found: float
    expected: float
    error: float


class Search:
    """Compares the derivatives of `subject`, taken in each of `modes`, with finite differences."""

    def __init__(self, subject: Subject, modes: tuple[str, ...]) -> None:
        self.subject, self.modes = subject, modes
        self.rng = np.random.default_rng(subject.order)
        self.mismatch: Mismatch | None = None
        self.unclear: list[int] = []  # the elements by which finite differences found no slope
        self.sharp = True  # whether a fault of 0.01% would have shown in every element
        self.weights = self._random(subject.y.size)  # of the results, for the next order
        if subject.y.size:
            self._search(np.flatnonzero(np.isfinite(subject.x)))

    def _random(self, count: int) -> np.ndarray:
        """Numbers of either sign, none of them near 0."""
        draws = self.rng.uniform(-0.5, 0.5, count)
        return draws + np.copysign(0.45, draws)

    def _search(self, elements: np.ndarray) -> None:
        work = sum(node.size + 200 for node in self.subject.run.graph.order) + elements.size + 1
        # Elements that are only imprecise get fewer probes the more the function costs.
        budget = {True: _SUSPECT_PROBES, False: np.clip(2_000_000 // work, 4, 150)}
        queue = deque([(elements, False, False)] if elements.size else [])
        while queue and not self.mismatch:
            group, suspect, unclear = queue.popleft()
            budget[suspect] -= 1
            if budget[suspect] < 0:
                self.sharp = False
                self.unclear += group.tolist() if suspect or unclear else []
                continue
            left, suspect, unclear = self._probe(group, first=group is elements)
            if group.size == 1:
                self.sharp &= not left.size
                self.unclear += group.tolist() if unclear else []
            elif left.size:
                parts = np.array_split(left, 2 if 2 * left.size > group.size else 1)
                add = queue.extendleft if suspect else queue.extend
                add((part, suspect, unclear) for part in parts)

    def _probe(self, group: np.ndarray, first: bool) -> tuple[np.ndarray, bool, bool]:
        """The elements not cleared; whether they look wrong; and whether a slope was unclear."""
        subject = self.subject
        line = Line(subject.x, group, self._random(group.size) if group.size > 1 else 1.0)
        slope = line.slope(subject, subject.y)
        u = self._weights(slope.error)
        if first:
            self.weights = self._weights(np.where(slope.unclear, 0.0, slope.error))
        v = line.direction[group]
        gradient = subject.reverse(u)[group]
        trials = [(REVERSE, u), (REVERSE, -3.3 * u)]  # a rule may be wrong for one sign of g
        trials += [(JVP, u)] if JVP in self.modes else []

        gap = np.max([self._gap(mode, weights, line, slope) for mode, weights in trials])
        suspect = not gap <= 1
        unclear = self._is_unclear(slope, u, group)
        if suspect and group.size == 1:
            for mode, weights in trials:
                for result in islice(self._suspects(mode, weights, line, slope), 4):
                    unclear |= self._judge(mode, result, weights[result], line)
                    if self.mismatch:
                        return group, True, False

        if unclear and group.size == 1:
            for result in np.flatnonzero(slope.unclear)[:4]:
                alone = np.eye(1, u.size, result)[0]
                found = self._derivative(subject, REVERSE, alone, line) / v[0]
                if abs(found * v[0]) > NEGLIGIBLE and self._in_dead_zone(alone, line, [1, -1]):
                    self.mismatch = Mismatch(subject, REVERSE, group[0], result, found, 0.0, 0.0)

        doubt = (1 + gap) * _margin(u, slope)
        contribution = np.abs(gradient * v)
        cleared = doubt < _CLEARED * contribution
        self.sharp &= bool(gradient.all())
        if suspect:  # faults in several elements can nearly cancel, so try one of them alone
            cleared[np.argmax(contribution)] &= group.size == 1
        else:  # a slope of 0 is held to the precision of the others
            usual = np.abs(v) * np.max(np.abs(gradient))
            cleared |= (gradient == 0) & (doubt < _CLEARED * usual)
            if np.max(contribution) <= doubt and np.max(np.abs(v)) < 1e3 * np.min(np.abs(v)):
                self.sharp, cleared[:] = False, True  # flat: fewer elements would show no more
        ranking = np.argsort(contribution, kind="stable")
        return group[ranking[~cleared[ranking] | unclear]], suspect, unclear

    def _is_unclear(self, slope: Slope, u: np.ndarray, group: np.ndarray) -> bool:
        """Whether a derivative is in doubt. A constant result is settled if the rules give 0."""
        unclear = slope.unclear & ~np.isnan(self.subject.y)
        if not unclear.any():
            return False
        moved = slope.rough | (slope.scale != 0)
        return bool(np.any(unclear & moved) or self.subject.reverse(u * unclear)[group].any())

    def _weights(self, error: np.ndarray) -> np.ndarray:
        """Random weights under which each result's error counts alike, and an unknown one not."""
        smallest = np.min(error, where=error > 1e-290, initial=1e290)
        least = 1e-20 if self.subject.single_precision else 1e-100  # no cotangent may underflow
        weights = np.clip(smallest / np.maximum(error, smallest), least, 1.0)
        return np.where(np.isfinite(error), weights * self._random(error.size), 0.0)

    def _derivative(self, subject: Subject, mode: str, u: np.ndarray, line: Line) -> float:
        """The engine's derivative of `u @ f` along the line."""
        if mode == JVP:
            return _dot(u, subject.forward(line.direction))
        return _dot(line.direction, subject.reverse(u))

    def _gap(self, mode: str, u: np.ndarray, line: Line, slope: Slope) -> float:
        """How far the engine is from finite differences, in units of their error."""
        found = self._derivative(self.subject, mode, u, line)
        return abs(found - _dot(u, slope.value)) / _margin(u, slope)

    def _suspects(self, mode: str, u: np.ndarray, line: Line, slope: Slope) -> Iterator[int]:
        """The results that disagree, found by halving. Those that move at all come first."""
        results = np.flatnonzero(u)
        stack = [results[np.argsort(slope.value[results] == 0, kind="stable")]]
        while stack:
            results = stack.pop()
            chosen = np.zeros_like(u)
            chosen[results] = u[results]
            if not self._gap(mode, chosen, line, slope) <= 1:
                if results.size == 1:
                    yield int(results[0])
                else:
                    stack += np.array_split(results, 2)[::-1]

    def _judge(self, mode: str, result: int, weight: float, line: Line) -> bool:
        """Record a mismatch in one entry, unless rounding explains it. True if it is in doubt."""
        subject, element = self.subject, line.group[0]
        weight = weight if abs(weight) > 0.4 else np.copysign(0.7, weight)
        u = np.zeros_like(subject.y)
        u[result] = 1.0
        found = self._derivative(subject, mode, weight * u, line) / weight
        noise = subject.rounding(u)
        slope = line.slope(lambda x: subject(x)[[result]], subject.y[[result]], noise)
        expected, error, step = slope.value[0], slope.error[0], slope.step[0]
        gap = abs(found - expected)
        if gap < NEGLIGIBLE and (expected == 0 or slope.abrupt[0]):
            error = max(error, 4e-14 / step)  # rounding inside makes stairs, as in 1 + erf(-6)
        tolerated = (30 if subject.single_precision else 1) * _TOLERATED * abs(expected)
        if gap <= error + tolerated or not np.isfinite(error):
            return bool(slope.unclear[0]) and gap > NEGLIGIBLE
        if found == 0 and any(self._in_dead_zone(u, line, [side]) for side in (1, -1)):
            return False  # one side is enough, since the point may be at the zone's edge
        radius = np.fmin(10 * max(error * step, noise) / gap, step)
        if (
            (gap < np.inf and gap <= 4 * self._noise_nearby(mode, weight * u, line, radius))
            or gap <= 4 * self._rounding_in_rules(u, line)
            # A ripple or a pole can be so narrow that it passes for rounding.
            or line.shows(lambda x: subject(x)[[result]], found, within=gap / 10, below=step)
        ):
            return gap > NEGLIGIBLE
        numbers = np.array([found, expected, error]) / line.direction[element]
        self.mismatch = Mismatch(subject, mode, element, result, *numbers)
        return False

    def _rounding_in_rules(self, u: np.ndarray, line: Line) -> float:
        """The rounding error of the engine's derivative. In `1 - exp(-out)` it can be all of it."""
        try:
            return self.subject.gradient(u).rounding(line.direction)
        except Exception:  # a rule takes only plain numbers
            return 0.0

    def _in_dead_zone(self, u: np.ndarray, line: Line, sides: list[int]) -> bool:
        """Whether `u @ f` is constant for a short way to these sides, which long steps jump over.

        Rounding makes such stretches too, but then the function is a staircase beyond them as well.
        """
        subject = self.subject

        def rise(t: float) -> float:
            return _dot(u, line.sample(subject, t, subject.y) - subject.y)

        past = next((t for t in np.outer(_OUTWARD, sides).flat if rise(t)), 0.0)
        outside = abs(past) > _OUTWARD[0] and subject.beside(subject.x + past * line.direction)
        if not outside:
            return False
        slope = (rise(past * (1 + 1e-6)) - rise(past)) / (past * 1e-6)
        return abs(slope - self._derivative(outside, REVERSE, u, line)) < 1e-3 * abs(slope)

    def _noise_nearby(self, mode: str, u: np.ndarray, line: Line, radius: float) -> float:
        """How much the engine's derivative strays from a smooth curve, over a very short distance.

        It does through its own rounding, at a kink, and where the function oscillates that fast.
        """
        subject, x = self.subject, self.subject.x
        factors = (1.0, 1.1, 1.23, 1.37, 1.59, 1.71, 1.93)
        here = [self._derivative(subject, mode, c * u, line) / c for c in factors]
        nearby, element = [], line.group[0]
        for t in np.linspace(-radius, radius, 10):
            jitter = 64 * EPSILON * size_of(x) * self.rng.uniform(-1, 1, x.size)
            other = subject.beside(x + t * line.direction + jitter)
            if other is not None and np.isfinite(slope := self._derivative(other, mode, u, line)):
                nearby.append((other.x[element] - x[element], slope))
        # A rule that is not linear in g varies with the factor too, but by more than rounding.
        rounding = min(np.ptp(here), 1e-3 * abs(here[0]) + NEGLIGIBLE * np.sum(np.abs(u)))
        return max(_scatter(nearby), rounding) / np.sum(np.abs(u))


def _scatter(points: list[tuple[float, float]]) -> float:
    """The range of the points' heights about their best parabola."""
    t, height = np.transpose(points or [(0.0, 0.0)])
    if len(points) < 8 or not np.ptp(t):
        return np.ptp(height)
    powers = np.vander(t / np.ptp(t), 3)
    return np.ptp(height - powers @ (np.linalg.pinv(powers) @ height))


def _dot(weights: np.ndarray, numbers: np.ndarray) -> float:
    """A weighted sum in which a weight of 0 discards even a NaN."""
    return np.sum(weights * numbers, where=weights != 0)


def _margin(u: np.ndarray, slope: Slope) -> float:
    """The error of `u @ slope.value`. Under random signs, many errors mostly cancel."""
    errors = np.abs(u * slope.error)[u != 0]
    return min(errors.sum(), 3 * np.hypot.reduce(errors, initial=0.0)) + 1e-300
