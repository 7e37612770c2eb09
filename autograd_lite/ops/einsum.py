"""`np.einsum`, written as diagonals, sums and matrix products. So it needs no rule of its own."""

from __future__ import annotations

import string
import sys
from collections.abc import Sequence
from functools import lru_cache
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..core.support.hints import Array
from ..core.support.reading import shape_of
from ..core.support.registry import implements
from .gathering import gather, positions_in
from .products import contract, in_order
from .reductions import sum_
from .shapes import astype, with_dtype, with_shape

_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # in the order of NumPy's sublists


class Plan(NamedTuple):
    """An einsum with one letter for each axis. Axes of length 1 are left out: they broadcast."""

    terms: list[str]
    output: str
    shape: tuple[int, ...]  # of the result, with its axes of length 1
    path: list[tuple[int, ...]]  # which operands to multiply, in turn


@implements(np.einsum)
def einsum(
    *operands: Any, optimize: object = False, dtype: DTypeLike | None = None, order: str = "K"
) -> Array:
    # The order of the products changes only rounding, so a good one is always chosen.
    subscripts, *arrays = operands if isinstance(operands[0], str) else _from_sublists(operands)
    arrays = [with_dtype(x, dtype) for x in arrays]
    plan = _plan(subscripts, tuple(map(shape_of, arrays)))
    wide = any(x.dtype == float for x in arrays if shape_of(x))
    if wide and any(getattr(x, "dtype", None) == np.float32 for x in arrays):
        arrays = [astype(x, float) for x in arrays]  # a scalar on the way would not widen float32
    factors = list(map(_distinct_axes, arrays, plan.terms))
    for step in plan.path:
        chosen = [factors.pop(i) for i in sorted(step, reverse=True)]
        product = chosen.pop()
        while chosen:
            factor = chosen.pop()
            needed = plan.output + "".join(term for _, term in factors + chosen)
            product = _multiplied(*product, *factor, needed)
        factors.append(product)
    x, term = _summed(*factors[0], plan.output)
    return with_shape(in_order(x, list(map(term.index, plan.output))), plan.shape)


def _from_sublists(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    def letters(sublist: Sequence[int | EllipsisType]) -> str:
        if any(i is not Ellipsis and not 0 <= i < len(_LETTERS) for i in sublist):
            raise ValueError(f"np.einsum's subscripts must be from 0 to 51, but got {sublist}.")
        return "".join("..." if i is Ellipsis else _LETTERS[i] for i in sublist)

    subscripts = ",".join(map(letters, operands[1::2]))
    if len(operands) % 2:
        return f"{subscripts}->{letters(operands[-1])}", *operands[:-1:2]
    return subscripts, *operands[::2]


@lru_cache(maxsize=256)
def _plan(subscripts: str, shapes: tuple[tuple[int, ...], ...]) -> Plan:
    np.einsum(subscripts, *(np.zeros([1] * len(shape)) for shape in shapes))  # checks the syntax
    terms, output = _spelled_out(subscripts.replace(" ", ""), shapes)
    lengths: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for letter, n in zip(term, shape, strict=True):
            if lengths.get(letter, 1) == 1:
                lengths[letter] = n
            if n not in (1, lengths[letter]) or n != shape[term.index(letter)]:
                raise ValueError(
                    f"np.einsum({subscripts!r}) got shapes {', '.join(map(str, shapes))}, in which "
                    "axes with the same subscript differ in length. Check the operands' order."
                )
    terms = [
        "".join(letter for letter, n in zip(term, shape, strict=True) if n != 1)
        for term, shape in zip(terms, shapes, strict=True)
    ]
    shape = tuple(lengths[letter] for letter in output)
    output = "".join(letter for letter in output if lengths[letter] != 1)
    outlines = [np.broadcast_to(0.0, [lengths[letter] or 1 for letter in term]) for term in terms]
    path, _ = np.einsum_path(
        f"{','.join(terms)}->{output}", *outlines, optimize=("greedy", sys.maxsize)
    )
    return Plan(terms, output, shape, path[1:])


def _spelled_out(subscripts: str, shapes: tuple[tuple[int, ...], ...]) -> tuple[list[str], str]:
    """The operands' and the result's subscripts, with unused letters in place of each ellipsis."""
    inputs, arrow, output = subscripts.partition("->")
    if not arrow:
        output = "..." + "".join(letter for letter in _LETTERS if inputs.count(letter) == 1)
    spare = "".join(letter for letter in _LETTERS if letter not in inputs)
    terms = inputs.split(",")
    hidden = [
        len(shape) - len(t.replace("...", "")) for t, shape in zip(terms, shapes, strict=True)
    ]
    terms = [term.replace("...", spare[:n][::-1]) for term, n in zip(terms, hidden, strict=True)]
    return terms, output.replace("...", spare[: max(hidden)][::-1])


def _distinct_axes(x: Array, term: str) -> tuple[Array, str]:
    """`x` without its axes of length 1, and on the diagonal wherever a letter repeats."""
    x = with_shape(x, tuple(n for n in shape_of(x) if n != 1))
    distinct = "".join(dict.fromkeys(term))
    if distinct != term:
        x = gather(x, np.einsum(f"{term}->{distinct}", positions_in(x)))
    return x, distinct


def _summed(x: Array, term: str, needed: str) -> tuple[Array, str]:
    axes = tuple(i for i, letter in enumerate(term) if letter not in needed)
    return sum_(x, axes) if axes else x, "".join(letter for letter in term if letter in needed)


def _multiplied(a: Array, left: str, b: Array, right: str, needed: str) -> tuple[Array, str]:
    """The product of two factors, summed over the letters that nothing else needs."""
    a, left = _summed(a, left, needed + right)
    b, right = _summed(b, right, needed + left)
    summed = [letter for letter in left if letter in right and letter not in needed]
    shared = [letter for letter in left if letter in right and letter in needed]
    rest = [letter for letter in left + right if letter not in summed + shared]

    def axes(letters: list[str]) -> tuple[list[int], list[int]]:
        return list(map(left.index, letters)), list(map(right.index, letters))

    return contract(a, b, axes(summed), axes(shared)), "".join(shared + rest)
