"""Solutions to the exercises of lesson 5."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def feature_map(image, kernel):
    return np.sum(sliding_window_view(image, kernel.shape) * kernel, axis=(2, 3))


def max_pool(image, size):
    height, width = image.shape
    return image.reshape(height // size, size, width // size, size).max(axis=(1, 3))


def count_weights(channels, size, inputs):
    # The size of the image does not come into it.
    return channels * (size * size * inputs + 1)
