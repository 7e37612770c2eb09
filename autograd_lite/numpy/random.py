"""`numpy.random`. Samples can have nodes written into them, and some take nodes as parameters."""

from .. import mirroring as _mirroring
from . import _draws  # noqa: F401 (it registers itself)

_mirroring.mirror(__name__)
