from ..node cimport Node
from .modes cimport Mode

cpdef snapshot(array)
cpdef protect(primitive, tuple operands, list inputs, Mode mode)
