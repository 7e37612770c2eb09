"""Settings shared by the tests and the docstring examples."""

import doctest
import math
import os
import sys
import warnings
import zlib

# The matrices here are small, and BLAS threads only fight with the test workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import autograd_lite as ag
from autograd_lite.compiler.executable import can_compile
from autograd_lite.stored import SOURCES

_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=25, **_common)
settings.register_profile("stress", derandomize=False, max_examples=300, **_common)
settings.load_profile("seeded")


def _is_defined_in(finder, module, thing, original=doctest.DocTestFinder._from_module):
    """Public names pickle as their package's, but their examples are found in their own files."""
    source = next((home for known, home in SOURCES.items() if known is thing), None)
    return original(finder, module, thing) if source is None else source == module.__name__


doctest.DocTestFinder._from_module = _is_defined_in


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(np=np, ag=ag, __name__="__main__")  # so they count as a user's code


@pytest.fixture(autouse=True)
def _draws_do_not_depend_on_earlier_tests(request):
    """Give each test its own stream from its file's generator, whichever worker runs it."""
    module = getattr(request.node, "module", None)
    if generator := getattr(module, "rng", None) or getattr(module, "RNG", None):
        seed = zlib.crc32(request.node.name.encode())
        generator.bit_generator.state = np.random.PCG64(seed).state


def pytest_collection_modifyitems(items):
    """The functions of the drop-in modules carry the originals' docstrings, which are not ours."""
    mirrors = ("autograd_lite.scipy", "autograd_lite.numpy", "autograd_lite.math")
    items[:] = [x for x in items if not x.name.startswith(mirrors) or x.name in sys.modules]


@pytest.fixture(autouse=True, scope="session")
def _without_the_fast_extra():
    """Its advice is given once. Use that up, so that tests which forbid warnings can still pass."""
    with warnings.catch_warnings(action="ignore"):
        can_compile(math.inf)
