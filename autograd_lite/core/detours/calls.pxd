cimport cython

from ..node cimport Call, Node
from ..support.modes cimport Mode

@cython.locals(inputs=list, roles=long, mode=Mode)
cpdef call(primitive, tuple operands, dict params)
