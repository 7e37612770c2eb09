# Assignments from Python are checked or take any object, so none can crash the interpreter.
cdef class Node:
    cdef object __weakref__
    cdef public object _numbers, _grad, _call, _leaf, _label, scope
    cdef public object op, _a, _b, _da, _db, _mark, _assigned
    cdef public long long _serial
    cdef public double _sum
