"""`scipy.integrate`."""

from ..mirroring import mirror
from ._samples import cumulative_trapezoid, simpson, trapezoid  # noqa: F401

mirror(__name__)
