"""A Tensor's behaviour as an ndarray: views, writes, and arrays made to be written into."""

from importlib import import_module

from ..core.support.registry import ON_DEMAND
from . import attributes, creation, foreign, views, writes  # noqa: F401 (they register themselves)

ON_DEMAND.append(lambda: import_module(".complex", __name__))
