cimport cython

from ..node cimport Node
from ..value cimport Scalar

@cython.locals(node=Scalar, totals=dict)
cpdef with_elements(list ends, long long since, list passed, list passed_totals)
