"""`numpy.random`. Draws can be written into, and some can have nodes as their parameters."""

from .. import mirroring as _mirroring
from . import _draws  # noqa: F401 (it registers itself)

_mirroring.mirror(__name__)
