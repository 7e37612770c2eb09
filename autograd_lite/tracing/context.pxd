from ..core.node cimport Node
