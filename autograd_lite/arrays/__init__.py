"""A Tensor's behaviour as an ndarray: views, writes, and arrays made to be written into."""

from . import creation, views, writes  # noqa: F401 (they register themselves)
