from ..node cimport Node

cdef extern from "Python.h":
    bint IS_TRACKED "PyObject_GC_IsTracked" (object)
    void TRACK "PyObject_GC_Track" (object)
    void UNTRACK "PyObject_GC_UnTrack" (object)

cdef bint _is_element_of_a_leaf(tensor, index) except -1
cdef hide(Node node, left, right, kind)
