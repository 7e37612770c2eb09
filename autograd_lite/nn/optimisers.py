"""Gradient descent and Adam, which update any list of Values and Tensors."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..advice import Advising, advising
from ..core.node import Node
from ..core.tensor import Tensor
from ..core.value import Value
from .data import as_amount, as_fraction

Parameter = Value | Tensor


def _as_leaves(parameters: Iterable[Parameter]) -> list[Parameter]:
    """Check that the parameters are leaves, and list each one once."""
    alone = isinstance(parameters, Node) or not np.iterable(parameters)
    given: list = [parameters] if alone else list(parameters)
    for i, parameter in enumerate(given):
        if not isinstance(parameter, Node) or parameter.op is not None:
            node = isinstance(parameter, Node)
            got = f"the result of {parameter.op}" if node else f"a {type(parameter).__name__}"
            raise TypeError(
                f"Parameters must be leaves (ag.Value or ag.Tensor), but number {i} is {got}. "
                "Pass a list such as net.parameters()."
            )
    if not given:
        raise ValueError("There are no parameters to step. Pass a list such as net.parameters().")
    return list(dict.fromkeys(given))


class Optimiser(Advising):
    """Updates leaves from their `.grad`. A subclass defines the update, in `_change`."""

    def __init__(self, parameters: Iterable[Parameter], learning_rate: float) -> None:
        self.parameters = _as_leaves(parameters)
        self.learning_rate = as_amount("learning_rate", learning_rate)

    def zero_grad(self) -> None:
        """Set every parameter's `.grad` to zero."""
        for parameter in self.parameters:
            parameter.zero_grad()

    def step(self) -> None:
        """Move each parameter's `.data` against its `.grad`. A NaN or infinity raises instead."""
        gradient = np.concatenate([p.grad for p in self.parameters], axis=None, dtype=float)
        if not np.isfinite(gradient).all():
            bad = next(i for i, p in enumerate(self.parameters) if not np.isfinite(p.grad).all())
            raise FloatingPointError(
                f"The gradient of parameter {self.parameters[bad].label or bad} is not finite, so "
                "nothing was changed. Lower learning_rate, or find the cause with ag.detect_nan()."
            )
        change, start = self._change(gradient), 0
        for p in self.parameters:
            own = change[start : start + p.size].reshape(p.shape) if p.shape else change[start]
            p.data, start = p.data + own, start + p.size

    def _change(self, gradient: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class GradientDescent(Optimiser):
    """`w -= learning_rate * gradient` (5.41), plus `momentum` times the previous change.

    >>> w = ag.Value(1.0)
    >>> optimiser = ag.nn.GradientDescent([w], learning_rate=0.25)
    >>> (w * w).backward()
    >>> optimiser.step()
    >>> w.data
    0.5
    """

    _settings = ("parameters", "learning_rate", "momentum")

    @advising
    def __init__(
        self, parameters: Iterable[Parameter], *, learning_rate: float = 0.01, momentum: float = 0.0
    ) -> None:
        super().__init__(parameters, learning_rate)
        self.momentum = as_fraction("momentum", momentum)
        self._previous: np.ndarray = np.zeros(())

    def _change(self, gradient: np.ndarray) -> np.ndarray:
        self._previous = self.momentum * self._previous - self.learning_rate * gradient
        return self._previous


class Adam(Optimiser):
    """Adam: a running mean of the gradient, divided by its running root mean square.

    >>> w = ag.Value(1.0)
    >>> optimiser = ag.nn.Adam([w], learning_rate=0.25)
    >>> (w * w).backward()
    >>> optimiser.step()
    >>> round(w.data, 6)
    0.75
    """

    _settings = ("parameters", "learning_rate", "betas", "epsilon")

    @advising
    def __init__(
        self,
        parameters: Iterable[Parameter],
        *,
        learning_rate: float = 0.01,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__(parameters, learning_rate)
        if np.shape(betas) != (2,):
            raise ValueError(f"betas must be a pair such as (0.9, 0.999), but got {betas!r}.")
        self.betas = [as_fraction("Each of betas", beta) for beta in betas]
        self.epsilon = as_amount("epsilon", epsilon)
        self._steps = 0
        self._mean: np.ndarray = np.zeros(())
        self._square: np.ndarray = np.zeros(())

    def _change(self, gradient: np.ndarray) -> np.ndarray:
        first, second = self.betas
        self._steps += 1
        self._mean = first * self._mean + (1 - first) * gradient
        self._square = second * self._square + (1 - second) * gradient**2
        # The divisions correct for both averages starting at 0.
        size = np.sqrt(self._square / (1 - second**self._steps)) + self.epsilon
        return -self.learning_rate / (1 - first**self._steps) * self._mean / size
