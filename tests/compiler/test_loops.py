"""Rolled loops against eager runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from tests.compiler import random_loops
from tests.compiler.forms import needs_fast, running_as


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
@needs_fast
def test_an_iteration_may_read_its_own_results_at_any_position(f):
    p, compiled = np.array([0.5, 0.3, 1e-4]), ag.compile(f)
    with running_as("rolled"):
        for point in (p, p * [1.1, 2.0, 1.0], p):
            assert_allclose(compiled(point), f(point), rtol=1e-11)
    assert "a loop of" in compiled.explain(p)


@needs_fast
def test_random_loops():
    assert sum(map(random_loops.check, range(100))) > 40


def test_a_guard_inside_a_loop_fails_at_any_iteration():
    def steps_until_past_one(p):
        x = p[0]
        for _ in range(60):
            if x > 1:
                break
            x = x + p[1] * np.cos(x)
        return x

    with running_as("rolled"):
        compiled = ag.compile(steps_until_past_one)
        for rate in (0.001, 0.002, 0.04, 0.1, 0.003):
            p = np.array([0.1, rate])
            assert_allclose(compiled(p), steps_until_past_one(p), rtol=1e-13)


@needs_fast
def test_a_loop_is_rolled_only_once_the_program_is_hot():
    p, compiled = np.array([0.5, 0.3, 1e-4]), ag.compile(two_coupled_states)
    first = compiled(p)
    assert "a loop of" not in compiled.explain(p)
    assert {compiled(p) for _ in range(300)} == {first}
    assert "a loop of" in compiled.explain(p)
