"""A root as an operation. The implicit function theorem is its rule, at every order."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.support.hints import Array
from ...ops.declaring import batch_of
from ...ops.linalg.solving import solved
from ...transforms.derivatives import vjp
from ...transforms.jacobians import jacobian
from ...transforms.recording import Recording
from .branches import Numbers
from .callbacks import Callback
from .operation import Outcome, Solve, Wanted, failure

_ALWAYS_DENSE = 100  # unknowns; more are first tested for being independent of each other


class Attempt(NamedTuple):
    """What one of SciPy's root finders came to."""

    root: Array
    report: object
    complaint: object = None  # its reason, if it did not converge


class Root(Solve):
    """Where `residual` is 0. Its own operands start the search, and the root has no slope by them.

    `search(starts, captured)` calls SciPy. The user allows the root an error of `tolerance`.
    """

    def __init__(
        self,
        name: str,
        residual: Callback,
        search: Callable[[Numbers, Numbers], Attempt],
        starts: int,
        tolerance: float,
    ) -> None:
        super().__init__(name, own=starts)
        self.residual, self.search, self.tolerance = residual, search, tolerance

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        root, report, complaint = self.search(own, captured)
        root = np.asarray(root, float)[()]
        left = self.residual(root, *captured)
        if np.size(left) != root.size:
            raise ValueError(
                f"On nodes, {self.name} needs as many equations as unknowns, but got "
                f"{np.size(left)} and {root.size}."
            )
        # A finder may stop at a pole, a jump or a minimum, or give up when it has arrived.
        began = max(
            np.max(abs(self.residual(x.reshape(root.shape)[()], *captured)))
            for x in map(np.asarray, own)
        )
        if complaint is None and np.max(abs(left)) <= 1e-9 * began < np.inf:
            return Outcome(root, report)
        with np.errstate(all="ignore"):
            step = np.max(abs(self._divided(np.ravel(left), root, captured, transposed=False)))
        size = np.max(abs(root))
        allowed = 1e-11 * size if complaint else 1e-4 * size + 10 * self.tolerance
        at_pole = len(own) == 2 and np.max(abs(left)) > began > 0
        if np.any(left) and (at_pole or not step <= allowed):
            reason = f"it stopped where the function is {np.max(abs(left)):.3g}, which is no root"
            raise failure(self.name, complaint or reason)
        return Outcome(root, report)

    def _divided(self, v: Array, root: Array, captured: Numbers, transposed: bool) -> Array:
        """`v`, along its last axis, through the inverse of the residual's Jacobian."""
        size = np.size(root)

        def residual(x: Array) -> Array:
            return np.ravel(self.residual.on_nodes(x, *captured))

        if size > _ALWAYS_DENSE:
            pullback, weights = vjp(residual, root)[1], 2.0 + np.sin(np.arange(size))
            diagonal, weighted = (np.ravel(pullback(w)[0]) for w in (np.ones(size), weights))
            if np.all(abs(weighted - weights * diagonal) <= 1e-13 * abs(weighted)):
                return v / diagonal
        matrix = np.reshape(jacobian(residual, check=False)(root), (size, size))
        if size == 1:
            return v / matrix[0]
        return solved(matrix.mT if transposed else matrix, v[..., None], strict=False)[..., 0]

    def shares(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        found: list[Array | None] = [None] * len(wanted)
        chosen = [i for i in range(len(captured)) if wanted[self.own + i]]
        if chosen:
            batch = batch_of(g, out)
            weights = -self._divided(np.reshape(g, (*batch, -1)), out, captured, transposed=True)
            run = Recording(
                lambda *x: np.ravel(self.residual.on_nodes(out, *x)), captured, {}, chosen
            )
            for i, share in zip(
                chosen, run.pull({run.outputs[0]: weights}, batch=batch), strict=True
            ):
                found[self.own + i] = share
        return found
