"""Pictures of graphs and networks, the backward pass step by step, and plots of training."""

from .distributions import plot_classes, plot_density
from .drawing import draw
from .plots import plot_fit, plot_learning, plot_spectrum
from .stepping import steps
from .surface import plot_surface

__all__ = [
    "draw",
    "plot_classes",
    "plot_density",
    "plot_fit",
    "plot_learning",
    "plot_spectrum",
    "plot_surface",
    "steps",
]
