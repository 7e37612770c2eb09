from ..core.node cimport Node

cpdef _take_apart(branch, list leaves)
cpdef _put_together(structure, leaves)
