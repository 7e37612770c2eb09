"""Rolled loops against eager runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from tests.compiler import random_loops


def held_for_two_steps(p):
    x = p[0]
    for i in range(5000):
        y = np.sin(x)
        if i % 2 == 0:
            held = y
        x = x - p[2] * (y * held)
    return x


def two_coupled_states(p):
    a, c = p[0], p[1]
    for _ in range(5000):
        c = c - p[2] * np.tanh(p[2] * c)
        a = a + p[2] * (np.exp(-a) * np.sin(c))
    return a


def one_state_driven_by_another(p):
    a, c = p[0], p[1]
    for _ in range(5000):
        c = c - p[2] * np.exp(-c) ** 2
        a = a + p[2] * (p[2] * np.sin(p[2] * np.sin(a)) + c)
    return a


@pytest.mark.parametrize("f", [held_for_two_steps, two_coupled_states, one_state_driven_by_another])
def test_a_turn_may_read_its_own_results_at_any_position(f):
    p, compiled = np.array([0.5, 0.3, 1e-4]), ag.compile(f)
    assert "a loop of" in compiled.explain(p)
    for point in (p, p * [1.1, 2.0, 1.0]):
        assert_allclose(compiled(point), f(point), rtol=1e-11)


def test_random_loops():
    rolled = [random_loops.check(seed, native=seed < 2) for seed in range(80)]
    assert sum(rolled) > 40
