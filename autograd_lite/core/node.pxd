# Every field holds any object, so that no assignment from Python can crash the interpreter.
cdef class Node:
    cdef object __weakref__
    cdef public object _numbers, _grad, _call, _serial, _leaf, _label, scope
    cdef public object op, _a, _b, _da, _db, _sum, _assigned
