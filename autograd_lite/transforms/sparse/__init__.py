"""Sparse Jacobians: which entries can be nonzero, and a few sweeps that find them all.

links (one operation) -> patterns (the graph) -> colouring -> entries -> matrices.
"""
