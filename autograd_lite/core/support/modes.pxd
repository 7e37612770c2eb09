cdef class Mode:
    cdef public object paused_in, trace, scope, transform
    cdef public bint checking, differentiating, eager, ordinary
