"""The parameters and the objective of `maximum_likelihood`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.modes import no_grad
from ..core.support.operands import as_operand
from ..core.support.reading import data_of
from ..nn.data import Array, Examples
from ..nn.fitting.objective import Linearised, Objective, cached, hessian_root
from ..nn.models import Model
from ..nn.parameters import Bounds
from ..stored import stored
from ..transforms.derivatives import value_and_grad
from ..transforms.jacobians import hessian


@stored
class Parameters(Model):
    """A model with parameters but no predictions. `nll` is None if it was loaded without one."""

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


class NegativeLogLikelihood(Objective):
    """The user's function as an objective. It has no data points, and steps by its Hessian."""

    is_linear = is_badly_scaled = False

    def __init__(self, model: Parameters) -> None:
        super().__init__(model, Examples(np.empty(0), np.empty((0, 1))))
        self.function, self.is_least_squares = model._total, False
        self.has_kinks = self.is_small = self.uses_spectrum = True

    @no_grad()
    def error(self, w: np.ndarray) -> float:
        return float(data_of(self.function(w)))

    @no_grad()
    def value_and_gradient(
        self, w: np.ndarray, rows: object = None, *, once: bool = False
    ) -> tuple[float, np.ndarray]:
        return value_and_grad(self.function, check=False)(w)

    @cached
    @no_grad()
    def hessian(self, w: np.ndarray) -> np.ndarray:
        return hessian(self.function, max_elements=w.size**2, check=False)(w)

    @cached
    def linearised(self, w: np.ndarray) -> Linearised:
        value, gradient = self.value_and_gradient(w)
        return Linearised(value, gradient, hessian_root(self.hessian(w), gradient))

    def jacobian(self, w: np.ndarray, floored: bool = True) -> np.ndarray:
        return self.linearised(w).J
