cimport cython

from .node cimport Node

@cython.locals(node=Node, operand=Node, stack=list, order=list, sums=list)
cpdef tuple scalar_sweep(Node root, seed, since=*)
