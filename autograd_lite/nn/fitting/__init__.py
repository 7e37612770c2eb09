"""Fitting: the objective function, and the optimisers that minimise it.

Read `objective`, `preconditioners` and `convergence` first; then the optimisers, in `levenberg`,
`descent` and `epochs`; then `runs` and `training`, which drive them.
"""
