"""Observing a run, to learn whether a function is pure and what it could read."""
