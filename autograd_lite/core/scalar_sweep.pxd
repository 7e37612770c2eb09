cimport cython

from .node cimport Node

@cython.locals(node=Node, operand=Node, stack=list, order=list, sums=list, g=double, slope=double)
cpdef tuple scalar_sweep(Node root, seed, long long since=*)
