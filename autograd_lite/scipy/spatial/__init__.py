"""`scipy.spatial`."""

from ...mirroring import mirror

mirror(__name__)
