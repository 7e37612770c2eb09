"""A value in LLVM IR. Applying NumPy's operators and ufuncs to it emits instructions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..symbolic import BOOL, INTEGER

POINTER = np.dtype("O")
_BYTE = np.dtype(np.int8)


@functools.cache
def type_name(dtype: np.dtype, lanes: int = 1) -> str:
    """LLVM's name for a type, or for a vector of it."""
    names = {"d": "double", "f": "float", "?": "i1", "O": "ptr"}
    name = names.get(dtype.char, f"i{8 * dtype.itemsize}")
    return name if lanes == 1 else f"<{lanes} x {name}>"


class Register(NDArrayOperatorsMixin):
    """A scalar, or a vector of `lanes` numbers, that is computed inside `depth` loops."""

    __slots__ = ("depth", "dtype", "emitter", "lanes", "name", "number")

    def __init__(self, emitter: Any, name: str, dtype: np.dtype, lanes: int, depth: int) -> None:
        self.emitter, self.name, self.dtype = emitter, name, dtype
        self.lanes, self.depth = lanes, depth
        self.number: Any = None  # of a literal

    def __str__(self) -> str:
        return f"{type_name(self.dtype, self.lanes)} {self.name}"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return self.emitter.apply(ufunc, *operands)

    def __array_function__(
        self, function: object, types: object, args: Any, options: object
    ) -> Any:
        return Register.select(*args) if function is np.where else NotImplemented

    def then(self, text: str, *others: Register, dtype: Any = None, lanes: int = 0) -> Register:
        """The result of an instruction that reads this register and `others`."""
        depth = max([self.depth, *[x.depth for x in others]])
        return self.emitter.let(
            text, self.dtype if dtype is None else dtype, lanes or self.lanes, depth
        )

    def binary(self, instruction: str, other: Any) -> Register:
        """The result of an instruction with two operands of one type."""
        x, y = self.emitter.alike([self, other])
        return x.then(
            f"{instruction} {x}, {y.name}", y, dtype=BOOL if "cmp" in instruction else None
        )

    def converted(self, instruction: str, dtype: np.dtype) -> Register:
        """The result of an instruction that changes the type."""
        return self.then(f"{instruction} {self} to {type_name(dtype, self.lanes)}", dtype=dtype)

    def astype(self, dtype: np.dtype) -> Register:
        """The same numbers in another type, as NumPy converts them."""
        old, new = self.dtype, dtype
        if old == new:
            return self
        if self.number is not None:
            return self.emitter.literal(np.array(self.number, old).astype(new), new)
        if new == BOOL:
            return self != 0
        if old == BOOL:
            return self.select(self.emitter.literal(1, new), 0)
        if new.kind == "f":
            wider = "fpext" if new.itemsize > old.itemsize else "fptrunc"
            return self.converted({"f": wider, "i": "sitofp", "u": "uitofp"}[old.kind], new)
        if old.kind == "f":  # `freeze`, because an out-of-range conversion is undefined in LLVM
            whole = self.converted("fptosi", INTEGER)
            return whole.then(f"freeze {whole}").astype(new)
        wider = "sext" if old.kind == "i" else "zext"
        sizes = {1: wider, 0: "bitcast", -1: "trunc"}
        return self.converted(sizes[np.sign(new.itemsize - old.itemsize)], new)

    def select(self, x: Any, y: Any) -> Register:
        """`x` in the lanes where this register is true, and `y` in the others."""
        x, y = self.emitter.alike([x, y], self.lanes)
        return x.then(f"select {self}, {x}, {y}", self, y)

    def spread(self, lanes: int) -> Register:
        """Broadcast a scalar to a vector."""
        if self.lanes == lanes:
            return self
        if self.number is not None:
            return Register(self.emitter, f"splat ({self})", self.dtype, lanes, 0)
        first = f"insertelement {type_name(self.dtype, lanes)} poison, {self}, i32 0"
        return self.then(first, lanes=lanes).shuffled([0] * lanes)

    def shuffled(self, order: Sequence[int]) -> Register:
        """A vector of the lanes at these indices."""
        kind, mask = type_name(self.dtype, self.lanes), ", ".join(f"i32 {i}" for i in order)
        text = f"shufflevector {self}, {kind} poison, <{len(order)} x i32> <{mask}>"
        return self.then(text, lanes=len(order))

    def lane(self, i: int) -> Register:
        """The scalar in lane `i`."""
        return self if self.lanes == 1 else self.then(f"extractelement {self}, i32 {i}", lanes=1)

    def offset(self, count: Any, dtype: np.dtype = _BYTE) -> Register:
        """This pointer, advanced by `count` elements of `dtype`."""
        count = self.emitter.literal(count, INTEGER)
        return self.then(f"getelementptr {type_name(in_memory(dtype))}, {self}, {count}", count)

    def reduced(self, ufunc: np.ufunc) -> Register:
        """The sum or the extreme of its lanes, or whether any or all are true."""
        if self.lanes == 1:
            return self
        if ufunc is np.add and self.dtype.kind == "f":
            zero = self.emitter.literal(-0.0, self.dtype)
            return self.emitter.intrinsic(
                "vector.reduce.fadd", zero, self, lanes=1, flags="reassoc"
            )
        name = "f" * (self.dtype.kind == "f") + ufunc.__name__.removeprefix("logical_")
        return self.emitter.intrinsic(f"vector.reduce.{name}", self, lanes=1)


def in_memory(dtype: np.dtype) -> np.dtype:
    """The type in which NumPy stores a number."""
    return _BYTE if dtype == BOOL else dtype
