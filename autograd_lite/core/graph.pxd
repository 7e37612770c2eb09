cimport cython

from .node cimport Node

cdef class Graph:
    cdef public list order, boundary
    cdef public set wanted
    cdef public long long since

    @cython.locals(node=Node, operands=tuple)
    cpdef walk(self, list waiting)
