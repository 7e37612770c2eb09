"""The checks of the exercises. `check(f)` tries a student's function, and prints what it finds."""

from . import derivatives, engines, models, trials  # noqa: F401  (they register themselves)
from .marking import CHECKS, check

__all__ = ["CHECKS", "check"]
