from ..node cimport Node
