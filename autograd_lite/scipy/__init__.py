"""SciPy, for functions that will be differentiated: change the import, and nothing else.

Each file holds what takes nodes in SciPy's module of that name. Every other name is SciPy's own.
"""

from ..mirroring import mirror

mirror(__name__)
