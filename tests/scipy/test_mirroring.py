"""Every name and path of SciPy resolves, and is SciPy's own while no node is in sight."""

import importlib
import inspect
import pickle

import numpy as np
import pytest
import scipy

import autograd_lite as ag
import autograd_lite.scipy

MODULES = [
    *("special", "stats", "stats.mstats", "linalg", "linalg.lapack", "integrate", "optimize"),
    *("spatial", "spatial.distance", "spatial.transform", "signal", "signal.windows"),
    *("interpolate", "sparse", "sparse.linalg", "sparse.csgraph", "ndimage", "constants", "fft"),
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("path", MODULES)
def test_every_name_resolves_with_the_originals_signature(path):
    ours = importlib.import_module(f"autograd_lite.scipy.{path}")
    theirs = importlib.import_module(f"scipy.{path}")
    assert dir(ours) == dir(theirs)
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        found, original = getattr(ours, name), getattr(theirs, name)
        if inspect.isfunction(original):
            assert inspect.unwrap(found) is inspect.unwrap(original), name
            assert found.__doc__ == original.__doc__


def test_submodules_are_attributes_and_stars_import_everything():
    assert autograd_lite.scipy.sparse.linalg.__name__ == "autograd_lite.scipy.sparse.linalg"
    assert autograd_lite.scipy.__version__ == scipy.__version__
    names = {}
    exec("from autograd_lite.scipy.ndimage import *", names)
    assert set(scipy.ndimage.__all__) <= set(names)


def test_what_scipy_lacks_is_missing():
    with pytest.raises(ImportError):
        importlib.import_module("autograd_lite.scipy.linalg.nothing")
    assert not hasattr(autograd_lite.scipy.linalg, "nothing")


def test_a_function_with_no_derivative_serves_arrays_and_refuses_nodes_in_its_own_name():
    from autograd_lite.scipy.ndimage import median_filter

    x = np.array([3.0, 1.0, 2.0])
    assert np.array_equal(median_filter(x, 3), scipy.ndimage.median_filter(x, 3))
    assert pickle.loads(pickle.dumps(median_filter)) is median_filter
    for nodes in (ag.Tensor(x), [ag.Value(1.0), 2.0]):
        with pytest.raises(TypeError, match=r"scipy\.ndimage\.median_filter is not supported"):
            median_filter(input=nodes, size=3)
