from .node cimport Node

cpdef list shares(call, g, wanted)
