cimport cython

from .node cimport Node

@cython.locals(node=Node, stack=list, seen=set, order=list, boundary=list)
cpdef tuple walk(roots, long long since)
