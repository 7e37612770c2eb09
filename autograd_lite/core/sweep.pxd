cimport cython

from .node cimport Node

cdef class Cotangents:
    cdef public dict sums, patches
    cdef public tuple batch
    cpdef add(self, node, share)
    cpdef take(self, node)

@cython.locals(found=list)
cpdef list shares(call, g, wanted)
