from .node cimport Node
