"""Compiling a loop that loops.py has found. The interpreter calls it as it calls NumPy's loops."""

from __future__ import annotations

import numpy as np

from ..kernels import jit
from ..kernels.emitter import Emitter, Variable
from ..kernels.registers import POINTER, Register
from ..symbolic import FALL_BACK, FLOAT, GUARD_FAILED
from .instructions import Op
from .loops import Loop

_POSITION = np.dtype(np.int32)


class RolledLoop:
    """A compiled loop. Its `addresses` are valid for as long as it lives."""

    def __init__(self, loop: Loop) -> None:
        writer = _Writer(loop)
        self._positions = np.ascontiguousarray(loop.operands[:, writer.irregular], _POSITION)
        self._function = jit.Function(writer.text())
        self.addresses = self._function.address, 0, self._positions.ctypes.data


class _Writer:
    def __init__(self, loop: Loop) -> None:
        self.loop, self.size = loop, len(loop.body)
        strides = np.diff(loop.operands, axis=0)
        self.irregular = np.flatnonzero((strides != strides[0]).any(axis=0)).tolist()
        self.places = list(zip(loop.operands[0].tolist(), strides[0].tolist(), strict=True))
        self.emitter = Emitter("context", "arrays", "lengths", "strides", "positions")
        _, arrays, _, _, self.positions = self.emitter.parameters
        self.registers = self.emitter.load(arrays, POINTER)
        self.carried: dict[int, tuple[Variable, Register]] = {}  # by the instruction that sets it
        self.results: list[Register] = []

    def text(self) -> str:
        emitter, column = self.emitter, 0
        with emitter.loop(len(self.loop.operands)) as self.iteration:
            for k, (op, width) in enumerate(self.loop.body):
                operands = [self._read(n) for n in range(column, column + width)]
                self.results.append(self._instruction(op, *operands).astype(FLOAT))
                emitter.store(self._address(self.loop.first + k, self.size), self.results[k])
                column += width
            for k, (variable, _) in self.carried.items():
                variable.set(self.results[k])
        return emitter.text()

    def _address(self, start: int, stride: int) -> Register:
        return self.registers.offset(self.iteration * stride, FLOAT).offset(start, FLOAT)

    def _read(self, column: int) -> Register:
        emitter, (start, stride) = self.emitter, self.places[column]
        k = start - self.loop.first
        if column in self.irregular:
            at = self.iteration * len(self.irregular) + self.irregular.index(column)
            position = emitter.load(self.positions.offset(at, _POSITION), _POSITION)
            return emitter.load(self.registers.offset(position, FLOAT), FLOAT)
        if stride == self.size and 0 <= k < len(self.results):
            return self.results[k]
        if stride == self.size and -self.size <= k < 0:
            if k + self.size not in self.carried:
                variable = Variable(emitter, FLOAT)
                variable.set(emitter.load(self.registers.offset(start, FLOAT), FLOAT), depth=0)
                self.carried[k + self.size] = variable, variable.get()
            return self.carried[k + self.size][1]
        return emitter.load(self._address(start, stride), FLOAT)

    def _instruction(self, op: int, a: Register, *others: Register) -> Register:
        if op in (Op.MULTIPLY_ADD, Op.MULTIPLY_SUBTRACT, Op.DOT, Op.COPY):
            for x, y in zip(others[::2], others[1::2], strict=True):
                a = a - x * y if op == Op.MULTIPLY_SUBTRACT else a + x * y
            return a
        if op == Op.WHERE:
            return (a != 0).select(*others)
        if op == Op.GUARD:
            self.emitter.return_if(a != others[0], GUARD_FAILED)
        elif op in (Op.REQUIRE, Op.FINITE):
            holds = abs(a) > 0 if op == Op.REQUIRE else abs(a) < np.inf
            self.emitter.return_if(holds == 0, FALL_BACK)
        else:
            return getattr(np, Op(op).name.lower())(a, *others)
        return a
