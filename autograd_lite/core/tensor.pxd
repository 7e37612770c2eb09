from .node cimport Node

cpdef build_tensor(Node node, array, call=*)
cpdef bint is_usual(operand) except -1
