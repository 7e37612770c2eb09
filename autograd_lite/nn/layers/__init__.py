"""The layers of a network."""

from .convolution import Conv2D, Pool2D
from .dense import Dense

__all__ = ["Conv2D", "Dense", "Pool2D"]
