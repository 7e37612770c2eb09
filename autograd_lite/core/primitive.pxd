from .node cimport Call, Node
from .support.modes cimport Mode

cpdef saved_numbers(operand)
cpdef node_around(numbers, call, kind=*)
