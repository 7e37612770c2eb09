"""Pictures of graphs and networks, the backward pass step by step, and plots of training."""

from ..stored import publish as _publish
from .distributions import plot_classes, plot_density
from .drawing import draw
from .fits import plot_fit
from .narration import steps
from .plots import plot_learning, plot_spectrum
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

_publish(__name__)
