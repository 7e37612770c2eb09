"""Optional facts about a primitive, used by masks, `vmap`, sparse Jacobians and the compiler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(eq=False, kw_only=True)
class Traits:
    """Every trait is optional. docs/architecture.md says when to declare them."""

    selective: bool = False  # `joint` is costly, and is also told which operands are `wanted`
    query: bool = False  # has no derivative, and gives a plain result: comparisons, argmax
    linear: bool = False  # its rules read only shapes, and operands that have no rule
    algebra: Literal["", "moves", "sums", "bilinear"] = ""  # what `forward` does to elements
    formula: Callable[..., Any] | None = None  # `forward` with no branch: see ops/formulas.py
    acts_on: int | Literal["axis"] | None = None  # mixes only its last k axes, or `axis`
    # Which operand elements each result depends on, so that an unused NaN can be left out.
    structure: Literal["elementwise", "moves", "bilinear", "coupled"] = "coupled"
    selects: Literal["", "by index", "by value"] = ""  # how it leaves elements out, if it does
    reach: tuple[Callable[..., object], ...] = ()  # each gives the elements used of one operand
