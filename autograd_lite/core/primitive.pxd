cimport cython

from .node cimport Node

@cython.locals(node=Node)
cpdef new_node(numbers, call=*, leaf=*, roles=*)
