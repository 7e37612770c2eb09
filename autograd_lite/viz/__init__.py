"""Pictures of graphs and networks, the backward pass step by step, and plots of training."""

from .drawing import draw
from .stepping import steps

__all__ = ["draw", "steps"]
