"""Where things were in earlier releases. Pickles name them by those paths, which stay open."""

import sys
from importlib import import_module

# An old path, and today's. Both are whole modules, or else both are `module:name`.
MOVED = {
    "autograd_lite.core.primitive:stop_gradient": "autograd_lite.core.aliases:stop_gradient",
    "autograd_lite.nn.history": "autograd_lite.nn.fitting.history",
    "autograd_lite.nn.objective": "autograd_lite.nn.fitting.objective",
    "autograd_lite.nn.training": "autograd_lite.nn.fitting.training",
    "autograd_lite.nn.layers:Conv2D": "autograd_lite.nn.convolution:Conv2D",
    "autograd_lite.nn.layers:Pool2D": "autograd_lite.nn.convolution:Pool2D",
    "autograd_lite.nn.losses:error": "autograd_lite.nn.errors:error",
}


def keep_old_paths(package: str) -> None:
    """Open the old paths inside a package. It calls this at the end of its `__init__.py`."""
    for old, new in MOVED.items():
        if old.startswith(f"{package}."):
            (old_module, _, old_name), (module, _, name) = old.partition(":"), new.partition(":")
            if name:
                setattr(import_module(old_module), old_name, getattr(import_module(module), name))
            else:
                sys.modules[old_module] = import_module(module)
