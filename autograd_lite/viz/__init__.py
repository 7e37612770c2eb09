"""Pictures of graphs and networks, the backward pass step by step, and plots of training."""

from .drawing import draw
from .plots import plot_fit, plot_learning, plot_spectrum
from .stepping import steps
from .surface import plot_surface

__all__ = ["draw", "plot_fit", "plot_learning", "plot_spectrum", "plot_surface", "steps"]
