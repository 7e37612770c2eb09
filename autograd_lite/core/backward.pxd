cimport cython

from .graph cimport Graph
from .node cimport Call, Node
from .value cimport Scalar

cdef class Seen:
    cdef public dict cotangents
    cdef public list scalars, totals

    @cython.locals(node=Node)
    cpdef set_grads(self)

cdef class Cotangents:
    cdef public dict sums, patches
    cdef public tuple batch
    cpdef add(self, Node node, share)
    cpdef take(self, node)

@cython.locals(node=Node)
cpdef add_to_grads(dict cotangents)

@cython.locals(node=Node, operand=Node)
cpdef sweep(Graph graph, Cotangents cotangents, record, Seen seen=*)

@cython.locals(found=list, position=Py_ssize_t)
cpdef list shares(Call call, cotangent, wanted)
cpdef added(a, b)
cpdef unbroadcast(share, have, shape, leading)

@cython.locals(size=double)
cpdef all_finite(cotangents)
