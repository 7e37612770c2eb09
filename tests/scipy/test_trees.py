"""Nearest neighbours: the tree only chooses, and the distances have gradients."""

import copy

import numpy as np
import pytest
import scipy.spatial
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.scipy import spatial
from autograd_lite.testing import finite_difference

POINTS, OTHERS = np.random.default_rng(0).uniform(0.05, 0.95, (2, 8, 2))


def by_pairs(Tree, x):
    i, j = Tree(x).query_pairs(0.5, output_type="ndarray").T
    return np.sum((x[i] - x[j]) ** 2)


def within(Tree, x):
    distances, nearest = Tree(x).query(OTHERS, k=3, distance_upper_bound=0.3)
    return np.sum(distances[nearest < len(x)])


@pytest.mark.parametrize("name", ["KDTree", "cKDTree"])
@pytest.mark.parametrize(
    "f",
    [
        by_pairs,
        within,
        lambda Tree, x: Tree(OTHERS).query(x[0])[0],
        lambda Tree, x: copy.copy(Tree(x)).query(OTHERS)[0].sum(),
        lambda Tree, x: copy.deepcopy(Tree(x)).query(OTHERS)[0].sum(),
        lambda Tree, x: x.sum() + Tree(np.zeros((0, 2))).mins[0],
        lambda Tree, x: Tree(x).query(x, k=2)[0][:, 1].sum(),
        lambda Tree, x: Tree(x, boxsize=1.0).query(OTHERS, [1, 4], p=1)[0].sum(),
        lambda Tree, x: x[Tree(x).query_ball_point(x[0], 0.6)].sum() + Tree(x).maxes[0],
    ],
)
def test_a_tree_of_nodes(f, name):
    def plain(x):
        return f(getattr(scipy.spatial, name), x)

    value, slope = ag.value_and_grad(lambda x: f(getattr(spatial, name), x))(POINTS)
    assert_allclose(value, plain(POINTS))
    assert_allclose(slope, finite_difference(plain)(POINTS), atol=1e-7)


def test_a_sparse_matrix_of_distances_is_refused():
    with pytest.raises(TypeError, match="sparse_distance_matrix"):
        ag.grad(lambda x: spatial.KDTree(OTHERS).sparse_distance_matrix(spatial.KDTree(x), 1))(
            POINTS
        )
