"""Checking derivatives against finite differences."""

from .checking import GradientError, check_grads
from .differences import finite_difference

__all__ = ["GradientError", "check_grads", "finite_difference"]
