"""`weight_jacobian` compiles when it is called often, and must not change by that."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite import nn


def by_differences(net, X):
    w, steps = net.weights, 1e-6 * np.eye(net.size)
    columns = [np.asarray(net(X, w + step)) - np.asarray(net(X, w - step)) for step in steps]
    return np.stack(columns, -1).reshape(len(X), -1, net.size) / 2e-6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", [contextlib.nullcontext, ag.no_grad, ag.detect_nan])
@pytest.mark.parametrize(("sizes", "output"), [([2, 4, 1], "identity"), ([3, 4, 2, 3], "softmax")])
def test_it_follows_the_weights_and_the_inputs(sizes, output, mode):
    rng, net = np.random.default_rng(0), nn.MLP(sizes, output=output, seed=0)
    for call in range(26):
        X, net.weights = rng.normal(size=(5, sizes[0])), rng.normal(size=net.size)
        if call == 23:
            nn.standardise(net, 3 * X + 1)
        with mode():
            found = nn.weight_jacobian(net, X)
        if call >= 19:
            assert_allclose(found, by_differences(net, X), atol=1e-5)
