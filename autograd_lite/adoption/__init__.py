"""Differentiating installed packages: `importing` loads what `rewriting` made of their source."""

from .importing import adopt

__all__ = ["adopt"]
