"""What a primitive may say of itself, so that masks, `vmap`, sparsity and the compiler know it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(eq=False, kw_only=True)
class Traits:
    """Each is optional. docs/architecture.md says when to declare them."""

    selective: bool = False  # `joint` is costly, and is also told which shares are `wanted`
    query: bool = False  # has no derivative, and gives a plain result: comparisons, argmax
    linear: bool = False  # its rules read only shapes, and operands that have no rule
    algebra: Literal["", "moves", "sums", "bilinear"] = ""  # what `forward` does to elements
    formula: Callable[..., Any] | None = None  # `forward` with no branch: see ops/formulas.py
    acts_on: int | Literal["axis"] | None = None  # its last axes, or `axis`; the others never mix
    # Which operand elements each result depends on, so that an unused NaN can be left out.
    structure: Literal["elementwise", "moves", "bilinear", "coupled"] = "coupled"
    selects: Literal["", "by index", "by value"] = ""
    reach: tuple[Callable[..., object], ...] = ()
