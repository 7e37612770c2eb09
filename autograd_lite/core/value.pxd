cimport cython

from . cimport collector
from .node cimport Node

@cython.locals(out=Node)
cpdef new_short(kind, op, number, a, da, b, db)

@cython.locals(kind=type, out=Node)
cpdef _plus(Node a, b)

@cython.locals(kind=type, out=Node)
cpdef _times(Node a, b)
