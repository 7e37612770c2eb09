"""Arguments that compare equal share a program only if they hold the same things."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytest

import autograd_lite as ag


@dataclass(frozen=True)
class Spring:
    name: str
    stiffness: object = field(compare=False)


@dataclass(frozen=True, slots=True)
class SlottedSpring:
    name: str
    stiffness: object = field(compare=False)


@dataclass(frozen=True)
class Rig:
    spring: Spring

    @property
    def stiffness(self):
        return self.spring.stiffness


@pytest.mark.parametrize("number", [float, int, lambda k: np.array([k])])
@pytest.mark.parametrize("make", [Spring, SlottedSpring, lambda *fields: Rig(Spring(*fields))])
def test_an_attribute_that_equality_skips_is_followed(make, number):
    slope = ag.compile(ag.grad(lambda x, spring: np.sum(spring.stiffness * x * x)))
    assert [slope(1.0, make("steel", number(k))) for k in (1.0, 5.0, 1.0)] == [2.0, 10.0, 2.0]


def test_equal_nodes_in_equal_settings_get_their_own_gradients():
    energy = ag.compile(lambda x, spring: spring.stiffness * x)
    first, second = ag.Value(2.0), ag.Value(2.0)
    energy(3.0, Spring("steel", first)).backward()
    energy(7.0, Spring("steel", second)).backward()
    assert (first.grad, second.grad) == (3.0, 7.0)


@dataclass(frozen=True)
class Grid:
    size: int
    tags: frozenset

    @cached_property
    def points(self):
        return np.arange(self.size)


def test_settings_made_afresh_for_each_call_stay_compiled():
    slope = ag.compile(ag.grad(lambda x, grid: np.sum(x * grid.points)))
    assert {slope(1.0, Grid(4, frozenset("ab"))) for _ in range(200)} == {6.0}
    assert "uncompiled" not in slope.explain(1.0, Grid(4, frozenset("ab")))
