"""The model of `maximum_likelihood`, which has parameters and no outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.operands import as_operand
from ..nn.data import Array, Examples
from ..nn.fitting.objective import Objective
from ..nn.models import Model
from ..nn.parameters import Bounds
from ..stored import stored


@stored
class Parameters(Model):
    """Its error is 0, and the whole of `nll` is the penalty. `nll` is None if it was not loaded."""

    def __init__(
        self,
        nll: Callable[..., ArrayLike] | None,
        start: Mapping[str, ArrayLike],
        bounds: Bounds | None,
        fixed: Iterable[str] | None,
    ) -> None:
        if not (isinstance(start, Mapping) and (nll is None or callable(nll))):
            raise TypeError(
                "maximum_likelihood needs a function and a dict of starting values, as in "
                f"(nll, {{'rate': 1.0}}), but got {type(nll).__name__} and {type(start).__name__}."
            )
        super().__init__(_no_outputs, start, bounds=bounds, fixed=fixed)
        if nll is not None:
            self._layout.require_keywords(nll)
        self._nll = nll

    def objective(self) -> Objective:
        """The negative log-likelihood."""
        return Objective(self, Examples(np.zeros(1), np.zeros((1, 1))), penalty=self._total)

    def _total(self, w: Array) -> Array:
        if self._nll is None:
            raise ValueError("Functions are never saved. Write bayes.load(path, like=nll).")
        return np.sum(as_operand(self._layout.call(self._nll, w)))

    def _inputs(self, given: object, *, graph: bool = False) -> Array:
        raise TypeError(
            "A posterior from maximum_likelihood has no predict, since it has no model of new "
            "data. For any function of the parameters, use .derived(f) or .sample(n)."
        )

    def __repr__(self) -> str:
        return f"Parameters({self.named_weights})"


@stored
def _no_outputs(x: np.ndarray, /, **parameters: object) -> np.ndarray:
    return x
