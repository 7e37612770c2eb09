cimport cython

from ..node cimport Call, Node
from ..support.modes cimport Mode

@cython.locals(mode=Mode, node=Node)
cpdef new_node(numbers, call=*, leaf=*, long roles=*)
