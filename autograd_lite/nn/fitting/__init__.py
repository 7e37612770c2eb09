"""Fitting: the one objective, and its solvers.

To read it, take `objective`, `preconditioners` and `convergence`; then the solvers `levenberg`
(with its local models in `linearisation`), `descent` and `epochs`; then `runs` and `training`,
which drive them.
"""
