"""`numpy.polynomial`, with nodes as the points, the coefficients or the data of a fit."""

from .. import mirroring as _mirroring
from . import _series  # noqa: F401 (it registers itself)

_mirroring.mirror(__name__)
