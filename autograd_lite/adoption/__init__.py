"""Makes installed packages differentiable, by rewriting their source as it is imported."""

from .importing import adopt

__all__ = ["adopt"]
