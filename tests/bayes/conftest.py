import warnings

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _unexpected_warnings_fail():
    with warnings.catch_warnings(action="error"):
        yield


@pytest.fixture
def wave():
    """Forty noisy points on a sinusoid. The noise's standard deviation is 0.1."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 40)
    return x, np.sin(3 * x) + rng.normal(0, 0.1, 40)
