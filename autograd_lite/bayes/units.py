"""Converting a network's posterior from standardised weights to the user's units."""

from __future__ import annotations

import copy

import numpy as np

from ..nn.data import Examples, Scaling
from ..nn.invariances import standardise
from ..nn.layers.dense import Dense
from ..nn.networks import Network
from .estimate import Estimate


def standardise_for_prior(net: Network, data: Examples) -> None:
    """Standardise the network. One without biases is not centred, since that would add biases."""
    standardise(net, data.X, data.t)
    if any(layer.b is None for layer in net._weighted):
        net.input_scaling, net.output_scaling = (
            None if old is None else Scaling(0 * old.mean, np.hypot(*old))
            for old in (net.input_scaling, net.output_scaling)
        )


def to_users_units(post: Estimate) -> None:
    """Absorb a network's scalings into its dense layers, and transform the covariance too."""
    if not isinstance(post.model, Network):
        return
    net, size = copy.deepcopy(post.model), post.model.size
    # The new weights are M @ w + shift. The last row and column take the removed links.
    M, shift = np.eye(size + 1), np.zeros(size + 1)
    readers = [layer for layer in net.layers if 0 in layer.sources]
    if net.input_scaling is not None and all(isinstance(layer, Dense) for layer in readers):
        mean, scale = net.input_scaling
        has_biases = all(layer.b is not None for layer in readers)
        for layer in readers:
            links = layer.W_index[:, : len(scale)]
            M[links, links] = 1 / scale
            M[layer._positions[:, -1:], links] = -mean / scale * has_biases
        net.input_scaling = None if has_biases or not mean.any() else Scaling(mean, scale**0)
    if net.output_scaling is not None and isinstance(last := net.layers[-1], Dense):
        mean, scale = net.output_scaling
        M[last._positions] *= scale[:, None, None]
        shift[last._positions[:, -1]] = mean
        net.output_scaling = (
            None if last.b is not None or not mean.any() else Scaling(mean, scale**0)
        )
    if np.array_equal(M := M[:-1, :-1], np.eye(size)) and not shift[:-1].any():
        return
    net.weights, inverse = M @ net.weights + shift[:-1], np.linalg.inv(M)
    post.model, post._root, post._flat = net, M @ post._root, M @ post._flat
    post.precision = inverse.T @ post.precision @ inverse
    post._scale = np.linalg.norm(post._scale[:, None] * inverse, axis=0)
