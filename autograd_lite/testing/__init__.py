"""Checking derivatives against finite differences.

`autograd_lite.testing.strategies` has inputs and random programs for hypothesis.
"""

from ..stored import publish as _publish
from ..transforms.checking import GradientError
from .checking import check_grads
from .differences import finite_difference
from .results import CheckResult

__all__ = ["CheckResult", "GradientError", "check_grads", "finite_difference"]

_publish(__name__)
