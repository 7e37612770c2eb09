cimport cython

from .node cimport Node

# Cython does not check what `pop` gives for None, so only nodes that were read may be pushed.
@cython.locals(node=Node, operand=Node, stack=list, order=list, sums=list, g=double, slope=double)
cpdef tuple scalar_sweep(Node root, seed, long long since=*)
