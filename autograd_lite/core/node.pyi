"""The types of node.py. A Node also declares here what both Value and Tensor supply."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ticks: Iterator[int]
tick: Callable[[], int]

@dataclass(eq=False)
class Call:
    primitive: Any
    operands: tuple[Any, ...]
    inputs: Sequence[Any]
    params: dict[str, Any]
    out: Any
    line: str | None = None
    slopes: Call | None = None

class Node:
    _numbers: Any
    _grad: Any
    _call: Call | None
    _serial: int
    _leaf: Any
    _label: str
    scope: tuple[str, ...]

    _link: Any
    _exposed: bool
    _role: int
    op: str | None
    label: str
    shape: tuple[int, ...]
    dtype: np.dtype
    ndim: int
    size: int
    data: Any
    grad: Any

    @property
    def _operands(self) -> tuple[Any, ...]: ...
    def _become_leaf(self, numbers: object, kind: object, label: str = "") -> None: ...
    def backward(self, gradient: object = None, **unknown: object) -> None: ...
