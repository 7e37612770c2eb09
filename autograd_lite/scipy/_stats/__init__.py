"""The distributions of `scipy.stats` that take nodes."""
