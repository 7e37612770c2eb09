cimport cython

from .node cimport Node
from .support cimport collector
from .support.modes cimport Mode

cdef class Scalar(Node):
    cdef public object op, _left, _left_slope, _right, _right_slope, _visit, _assigned
    cdef public double _total

@cython.locals(mode=Mode, kind=type, is_usual=bint)
cpdef build_scalar(number, op=*, left=*, left_slope=*, right=*, right_slope=*, call=*, Scalar node=*)

cpdef add(Scalar left, right)
cpdef multiply(Scalar left, right)

# Cython does not check what `pop` gives for None, and attribute access then checks it.
@cython.locals(node=Scalar, has_slopes=bint, stack=list, order=list, ends=list)
cpdef tuple scalars_behind(Scalar root, long long since)

@cython.locals(node=Scalar, operand=Scalar, order=list, totals=list, slope=double, total=double)
cpdef sweep_scalars(Scalar root, double seed, long long since)
