# Assignments from Python are checked or take any object, so none can crash the interpreter.
cdef class Call:
    cdef public object primitive, operands, inputs, params, out, line, slopes

cdef class Node:
    cdef object __weakref__
    cdef public object _numbers, _grad, _call, _leaf, _label, scope
    cdef public long long _serial
