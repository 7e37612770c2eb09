"""Keeping SciPy's BLAS threads from competing with NumPy's.

Each package's wheel has its own BLAS, whose idle threads keep spinning. A fit alternates between
the two, and runs at less than half speed unless one of them is limited to a single thread.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController, threadpool_limits

_lock = threading.Lock()
_limits: list[threadpool_limits] = []  # one for each fit; the first knows the setting to restore


@cache
def _scipy_blas() -> ThreadpoolController:
    import scipy.linalg
    from threadpoolctl import ThreadpoolController

    pools, home = ThreadpoolController(), os.path.dirname(os.path.realpath(scipy.__file__))
    paths = [pool["filepath"] for pool in pools.info()]
    return pools.select(filepath=[path for path in paths if path.startswith(home)])


@contextmanager
def single_threaded_scipy() -> Iterator[None]:
    """Hold SciPy's own BLAS to one thread, until the last fit in any thread has ended."""
    with _lock:
        _limits.append(_scipy_blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()
