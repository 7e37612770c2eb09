from ..node cimport Call, Node
