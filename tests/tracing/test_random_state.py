"""A quick share of the programs that random_state.py generates."""

import pytest

from tests.tracing.random_state import compare


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_compiled_and_plain_agree_and_most_stay_compiled(first):
    assert sum(map(compare, range(first, first + 50))) >= 30
