from ..support.modes cimport Mode
from ..value cimport Scalar

cpdef new_value(Scalar node, Mode mode)
cpdef empty_value(Mode mode, op, left, right)
