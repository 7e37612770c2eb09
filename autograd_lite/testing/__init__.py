"""Checking derivatives against finite differences.

`autograd_lite.testing.strategies` has inputs and random programs for hypothesis.
"""

from .checking import check_grads
from .differences import finite_difference
from .report import CheckResult, GradientError

__all__ = ["CheckResult", "GradientError", "check_grads", "finite_difference"]
