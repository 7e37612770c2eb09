import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from autograd_lite import nn

IMAGES = np.random.default_rng(0).random((3, 6, 6))


def test_a_standardised_network_ignores_units(wave):
    x, t = wave
    plain, scaled = nn.MLP([1, 3, 1], seed=0), nn.MLP([1, 3, 1], seed=0)
    nn.standardise(plain, x, t)
    nn.standardise(scaled, 1e6 * x + 5, 1e-3 * t - 7)
    assert_allclose(scaled.predict(1e6 * x + 5) + 7, 1e-3 * plain.predict(x), atol=1e-12)
    assert_allclose(nn.input_jacobian(scaled, 1e6 * x + 5), 1e-9 * nn.input_jacobian(plain, x))


def test_a_constant_column_can_be_standardised():
    net, X = nn.MLP([2, 1], seed=0), [[1, 5], [2, 5]]
    nn.standardise(net, X)
    assert_allclose(net.predict(X), net.weights[0] * np.array([-1, 1]) + net.weights[2])


def test_translation_moves_pixels_and_fills_with_zeros():
    expected = np.zeros_like(IMAGES)
    expected[:, 1:, :-2] = IMAGES[:, :-1, 2:]
    assert_allclose(nn.translate(IMAGES, (1, -2)), expected, atol=1e-12)


def test_a_warp_is_seeded_smooth_and_of_the_stated_size():
    rows = np.broadcast_to(np.arange(40.0)[:, None], (20, 40, 40))
    warped = nn.warp(rows, amplitude=0.5, smoothness=4, seed=0)
    assert_array_equal(warped, nn.warp(rows, amplitude=0.5, smoothness=4, seed=0))
    moved = (warped - rows)[:, 4:-4, 4:-4]
    assert 0.25 < moved.std() < 0.6
    assert np.diff(moved).std() < moved.std() / 3


def test_augmenting_keeps_the_originals_and_their_labels():
    images, labels = nn.augment(IMAGES, [7, 8, 9], copies=2, seed=0)
    assert_array_equal(images[:3], IMAGES)
    assert_array_equal(labels, [7, 8, 9] * 3)
    assert not np.array_equal(images[3:6], IMAGES)
