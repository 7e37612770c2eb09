"""Writing a loop in LLVM's language, which compiles tens of times sooner than Python does in Numba.

The interpreter calls the result as it calls one of NumPy's inner loops.
"""

from __future__ import annotations

import functools

import numpy as np
from llvmlite import binding

from .instructions import DONE, GUARD_FAILED, UNSURE, Op
from .interpreter import function
from .loops import Loop
from .native import address_of

_ARITHMETIC = {Op.ADD: "fadd", Op.SUBTRACT: "fsub", Op.MULTIPLY: "fmul", Op.DIVIDE: "fdiv"}
_COMPARISONS = {Op.LESS: "olt", Op.LESS_EQUAL: "ole", Op.EQUAL: "oeq", Op.NOT_EQUAL: "une"}
_INTRINSICS = {Op.ABSOLUTE: "fabs", Op.SQRT: "sqrt"}
_INFINITY = "0x7FF0000000000000"
_MODULE = """
declare double @llvm.fabs.f64(double)
declare double @llvm.sqrt.f64(double)
define i32 @loop(i8* %context, double** %arrays, i8* %lengths, i8* %strides, i32* %positions) {{
start:
{before}
br label %turn
turn:
%i = phi i64 [0, %start], [%next, %turned]
{carried}
{body}
br label %turned
turned:
%next = add i64 %i, 1
%more = icmp ult i64 %next, {turns}
br i1 %more, label %turn, label %end{done}
{ends}
}}
"""


class RolledLoop:
    """A compiled loop. Its `addresses` are valid for as long as it lives."""

    def __init__(self, loop: Loop) -> None:
        writer = _Writer(loop)
        self._positions = np.ascontiguousarray(loop.operands[:, writer.irregular], np.int32)
        module = binding.parse_assembly(writer.text())
        target = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), _features(), opt=1, jit=True
        )
        self._engine = binding.create_mcjit_compiler(module, target)
        self._engine.finalize_object()
        self.addresses = self._engine.get_function_address("loop"), 0, self._positions.ctypes.data


@functools.cache
def _features() -> str:
    try:
        return binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell them on every system
        return ""


class _Writer:
    def __init__(self, loop: Loop) -> None:
        self.loop, self.size = loop, len(loop.body)
        strides = np.diff(loop.operands, axis=0)
        self.irregular = np.flatnonzero((strides != strides[0]).any(axis=0)).tolist()
        self.places = list(zip(loop.operands[0].tolist(), strides[0].tolist(), strict=True))
        self.before = ["%r = load double*, double** %arrays"]
        self.lines: list[str] = []
        self.carried: dict[str, tuple[str, int]] = {}  # its first value, and its instruction
        self.known: dict[str, str] = {}  # the name of each expression in the body
        self.results: list[str] = []

    def text(self) -> str:
        column = 0
        for k, (op, width) in enumerate(self.loop.body):
            operands = [self._read(n) for n in range(column, column + width)]
            self.results.append(self._instruction(op, *operands))
            place = self._address(self.loop.first + k, self.size)
            self.lines.append(f"store double {self.results[k]}, double* {place}")
            column += width
        return _MODULE.format(
            before="\n".join(self.before),
            carried="\n".join(
                f"{name} = phi double [{first}, %start], [{self.results[k]}, %turned]"
                for name, (first, k) in self.carried.items()
            ),
            body="\n".join(self.lines),
            turns=len(self.loop.operands),
            done=DONE,
            ends="\n".join(f"end{n}: ret i32 {n}" for n in (DONE, GUARD_FAILED, UNSURE)),
        )

    def _let(self, expression: str) -> str:
        if expression not in self.known:
            self.known[expression] = f"%x{len(self.known)}"
            self.lines.append(f"{self.known[expression]} = {expression}")
        return self.known[expression]

    def _address(self, start: int, stride: int) -> str:
        base = "%r"
        if stride:
            base = self._let(
                f"getelementptr double, double* %r, i64 {self._let(f'mul i64 %i, {stride}')}"
            )
        return self._let(f"getelementptr double, double* {base}, i64 {start}")

    def _read(self, column: int) -> str:
        start, stride = self.places[column]
        k = start - self.loop.first
        if column in self.irregular:
            row = self._let(f"mul i64 %i, {len(self.irregular)}")
            at = self._let(f"add i64 {row}, {self.irregular.index(column)}")
            position = self._let(
                f"load i32, i32* {self._let(f'getelementptr i32, i32* %positions, i64 {at}')}"
            )
            place = self._let(f"getelementptr double, double* %r, i32 {position}")
        elif stride == self.size and 0 <= k < len(self.results):
            return self.results[k]
        elif stride == self.size and -self.size <= k < 0:
            if f"%last{start}" not in self.carried:
                self.before.append(f"%at{start} = getelementptr double, double* %r, i64 {start}")
                self.before.append(f"%first{start} = load double, double* %at{start}")
                self.carried[f"%last{start}"] = f"%first{start}", k + self.size
            return f"%last{start}"
        else:
            place = self._address(start, stride)
        return self._let(f"load double, double* {place}")

    def _instruction(self, op: int, a: str, *others: str) -> str:
        let, b = self._let, (a, *others)[-1]
        if op in (Op.MULTIPLY_ADD, Op.MULTIPLY_SUBTRACT, Op.DOT, Op.COPY):
            for x, y in zip(others[::2], others[1::2], strict=True):
                product = let(f"fmul double {x}, {y}")
                a = let(f"{'fsub' if op == Op.MULTIPLY_SUBTRACT else 'fadd'} double {a}, {product}")
            return a
        if op in _ARITHMETIC:
            return let(f"{_ARITHMETIC[Op(op)]} double {a}, {b}")
        if op in _COMPARISONS:
            return self._select(f"{_COMPARISONS[Op(op)]} double {a}, {b}", "1.0", "0.0")
        if op in _INTRINSICS:
            return let(f"call double @llvm.{_INTRINSICS[Op(op)]}.f64(double {a})")
        if op == Op.WHERE:
            return self._select(f"une double {a}, 0.0", *others)
        if op == Op.GUARD:
            return self._check(f"oeq double {a}, {b}", GUARD_FAILED)
        if op == Op.REQUIRE:
            return self._check(f"one double {a}, 0.0", UNSURE)
        if op == Op.FINITE:
            return self._check(
                f"olt double {self._instruction(Op.ABSOLUTE, a)}, {_INFINITY}", UNSURE
            )
        pointer = f"inttoptr (i64 {address_of(function)} to double (i64, double, double)*)"
        return let(f"call double {pointer}(i64 {op}, double {a}, double {b})")

    def _select(self, comparison: str, x: str, y: str) -> str:
        return self._let(f"select i1 {self._let(f'fcmp {comparison}')}, double {x}, double {y}")

    def _check(self, comparison: str, end: int) -> str:
        holds, label = self._let(f"fcmp {comparison}"), f"checked{len(self.lines)}"
        self.lines += [f"br i1 {holds}, label %{label}, label %end{end}", f"{label}:"]
        return "0.0"
