cimport cython

from .node cimport Node

@cython.locals(out=Node)
cpdef new_short(op, number, a, da, b, db)
