"""Hypothesis strategies for testing derivatives: numbers, arrays, matrices and whole programs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..core.support.hints import Operand, Shape

try:
    from hypothesis import assume
    from hypothesis import strategies as st
    from hypothesis.extra import numpy as array_strategies
except ImportError as error:
    raise ImportError(
        "The strategies need hypothesis. Install it with: pip install 'autograd_lite[testing]'"
    ) from error

from .programs import BUILT_IN, Builder, Operation, Program, user_operations

__all__ = ["Program", "arrays", "broadcastable_pairs", "positive_definite", "programs", "scalars"]

Domain = tuple[float, float]
_USUAL = (-3.0, 3.0)
# By default a number comes from one of these ranges, so that a rule meets its thresholds, such as
# 6, 20, 100 or 1e-4. At the largest, even the square of exp(x) is finite.
_MAGNITUDES = (0.1, 3.0), (3.0, 100.0), (100.0, 300.0), (1e-7, 1e-4)
_RANGES = [_USUAL, *(x for low, high in _MAGNITUDES for x in ((low, high), (-high, -low)))]
_DRAWN_ELEMENTS = 64  # hypothesis has room for only so many choices in one example


def scalars(*, domain: Domain | None = None) -> st.SearchStrategy[float]:
    """Floats from `domain[0]` to `domain[1]`. The ends, 0 and tiny numbers come up often.

    With no `domain` they lie between -300 and 300. Tiny, ordinary and large numbers of either sign
    all come up often, so a rule that is wrong past some threshold is found.

    >>> from hypothesis import given
    >>> @given(scalars(domain=(0.1, 5)))
    ... def test_log(x):
    ...     ag.testing.check_grads(np.log, x)
    >>> test_log()
    """
    if domain is None:
        return st.one_of([scalars(domain=x) for x in _RANGES])
    if np.shape(domain) != (2,) or not -math.inf < domain[0] <= domain[1] < math.inf:
        raise ValueError(f"domain must be a finite pair (low, high), but got {domain!r}.")
    return st.floats(float(domain[0]), float(domain[1]), allow_subnormal=False)


def arrays(
    shape: int | Shape | st.SearchStrategy[Shape] | None = None, *, domain: Domain | None = None
) -> st.SearchStrategy[np.ndarray]:
    """Float64 arrays. `shape` may be a strategy; by default it has 1 to 3 short axes.

    `domain` is as for `scalars`.

    >>> from hypothesis import find
    >>> find(arrays((1, 2), domain=(1, 5)), lambda x: True)
    array([[1., 1.]])
    """
    elements = scalars(domain=domain)
    if shape is None:
        shape = array_strategies.array_shapes(max_dims=3, max_side=3)
    if isinstance(shape, st.SearchStrategy):
        return shape.flatmap(lambda drawn: arrays(drawn, domain=domain))
    if np.prod(shape) <= _DRAWN_ELEMENTS:
        return array_strategies.arrays(float, shape, elements=elements, fill=st.nothing())

    def filled(seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        ends = rng.choice(_RANGES if domain is None else [domain], shape)
        return rng.uniform(ends[..., 0], ends[..., 1])

    return st.integers(0).map(filled)


def broadcastable_pairs(
    *, domain: Domain | None = None
) -> st.SearchStrategy[tuple[np.ndarray, np.ndarray]]:
    """Two arrays, with up to 3 axes each, whose shapes broadcast together.

    >>> from hypothesis import given
    >>> @given(broadcastable_pairs())
    ... def test_product(pair):
    ...     ag.testing.check_grads(np.multiply, *pair, order=1)
    >>> test_product()
    """
    shapes = array_strategies.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3)
    return shapes.flatmap(
        lambda drawn: st.tuples(*(arrays(shape, domain=domain) for shape in drawn.input_shapes))
    )


def positive_definite(
    size: int, *, eigenvalues: Domain = (0.1, 10.0)
) -> st.SearchStrategy[np.ndarray]:
    """Symmetric matrices of shape `(size, size)`. Eigenvalues lie in the range, and may repeat.

    >>> from hypothesis import find
    >>> np.linalg.cholesky(find(positive_definite(2, eigenvalues=(4, 9)), lambda a: True))
    array([[2., 0.],
           [0., 2.]])
    """
    spectra = arrays((size,), domain=eigenvalues)
    if eigenvalues[0] <= 0:
        raise ValueError(f"eigenvalues must be a range above 0, but got {eigenvalues!r}.")

    def matrix(spectrum: np.ndarray, square: np.ndarray) -> np.ndarray:
        rotation = np.linalg.qr(square).Q
        product = rotation * spectrum @ rotation.T
        return (product + product.T) / 2

    return st.builds(matrix, spectra, arrays((size, size), domain=_USUAL))


def programs(
    *arguments: st.SearchStrategy[Operand],
    primitives: Iterable[Callable[..., Any]] = (),
    max_operations: int = 8,
) -> st.SearchStrategy[Program]:
    """Random functions, each with a point `.args` at which it is defined and of moderate size.

    `arguments` has a strategy for each argument: by default, two scalars. Every program uses at
    least one of `primitives`, which are functions of one to three numbers or arrays. A failing
    program shrinks, and prints as the Python that repeats it.

    >>> from hypothesis import find
    >>> find(programs(scalars(), primitives=[np.sinh]), lambda program: True)
    (lambda x: sinh(x))(0.0)
    """
    if not all(isinstance(argument, st.SearchStrategy) for argument in arguments):
        raise TypeError(
            f"programs takes a strategy for each argument, but got {arguments!r}. "
            "Write programs(scalars(), arrays((3,)), primitives=[mine])."
        )
    if max_operations < 1:
        raise ValueError(f"max_operations must be 1 or more, but got {max_operations}.")
    own = user_operations([primitives] if callable(primitives) else primitives)
    operations = st.one_of(*(st.sampled_from(group) for group in (BUILT_IN, own) if group))
    # Operands count back from the latest result, so that deleting a step leaves a program.
    earlier = st.integers(0, max_operations + len(arguments))
    steps = st.tuples(operations, st.tuples(st.just(0) | earlier, earlier, earlier))

    def build(
        args: tuple[Operand, ...], drawn: list[tuple[Operation, list[int]]], spare: Any
    ) -> Program:
        builder = Builder(args)
        for operation, distances in drawn:
            builder.add(operation, distances)
        if spare and not builder.uses(own):
            assume(builder.add_anywhere(spare))
        return builder.program(own)

    return st.builds(
        build,
        st.tuples(*arguments or (scalars(), scalars())),
        st.lists(steps, min_size=0 if own else 1, max_size=max_operations - bool(own)),
        st.sampled_from(own) if own else st.none(),
    )
