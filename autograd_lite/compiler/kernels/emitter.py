"""Writing one function in LLVM IR. Kernels, scans and rolled loops all use this.

Arithmetic on a `Register` emits instructions. Each instruction is hoisted to the outermost loop in
which its operands exist, and is emitted only once. Floating-point operations are never reordered or
fused unless the caller asks for it.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..routines import routine
from ..symbolic import BOOL, DONE, INTEGER
from .registers import POINTER, Register, in_memory, type_name

_ON_FLOATS: dict[np.ufunc, str] = {
    np.add: "fadd",
    np.subtract: "fsub",
    np.multiply: "fmul",
    np.divide: "fdiv",
    np.less: "fcmp olt",
    np.less_equal: "fcmp ole",
    np.greater: "fcmp ogt",
    np.greater_equal: "fcmp oge",
    np.equal: "fcmp oeq",
    np.not_equal: "fcmp une",
}
_ON_INTEGERS: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.less: "icmp slt",
    np.less_equal: "icmp sle",
    np.greater_equal: "icmp sge",
    np.equal: "icmp eq",
    np.not_equal: "icmp ne",
    **dict.fromkeys([np.bitwise_and, np.logical_and], "and"),
    **dict.fromkeys([np.bitwise_or, np.logical_or], "or"),
}
_INTRINSICS = {np.absolute: "fabs"} | {
    getattr(np, name): name for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")
}
_IN_THE_C_LIBRARY = {np.power: "pow"} | {
    getattr(np, name): name
    for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "cosh", "tanh")
}
_COMPOSED: dict[np.ufunc, Callable[..., Any]] = {
    np.maximum: lambda x, y: np.where((x > y) | (x != x), x, y),
    np.minimum: lambda x, y: np.where((x < y) | (x != x), x, y),
    np.sign: lambda x: (x == x).select((x > 0).astype(x.dtype) - (x < 0).astype(x.dtype), x),
}
IN_LANES: dict[np.ufunc, Callable[..., Register]] = {}  # elementary.py fills it


class Variable:
    """A register that can be assigned. Its reads and writes are never hoisted."""

    def __init__(self, emitter: Emitter, dtype: np.dtype, lanes: int = 1) -> None:
        self.emitter, self.dtype, self.lanes = emitter, dtype, lanes
        self.place = emitter.on_the_stack(type_name(dtype, lanes))

    def get(self) -> Register:
        text = f"load {type_name(self.dtype, self.lanes)}, {self.place}"
        return self.emitter.fresh(text, self.dtype, self.lanes)

    def set(self, x: Any, depth: int = -1) -> None:
        """Assign a value here, or with `depth`, inside only that many of the open loops."""
        x = self.emitter.literal(x, self.dtype)
        self.emitter.write(f"store {x.spread(self.lanes)}, {self.place}", depth)


class Emitter:
    """Writes the function `run`, which takes the named pointers and returns a status."""

    def __init__(self, *parameters: str) -> None:
        self._levels: list[list[str]] = [[]]  # the lines of each loop that is open
        self._start: list[str] = []
        self._declared: set[str] = set()
        self._known: dict[str, Register] = {}
        self._floor = self._names = 0
        self.parameters = [Register(self, f"%{name}", POINTER, 1, 0) for name in parameters]

    def text(self, status: Any = DONE) -> str:
        """The IR of the whole module, whose function ends by returning `status`."""
        body = [*self._start, *self._levels[0], f"ret {self.literal(status, INTEGER)}"]
        head = f"define i64 @run({', '.join(map(str, self.parameters))}) nounwind {{"
        return "\n".join([*sorted(self._declared), head, *body, "}"])

    @property
    def depth(self) -> int:
        """How many loops are open."""
        return len(self._levels) - 1

    def _name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def write(self, line: str, depth: int = -1) -> None:
        """Add a line here, or with `depth`, inside only that many of the open loops."""
        self._levels[depth].append(line)

    def fresh(self, text: str, dtype: np.dtype, lanes: int = 1, depth: int = -1) -> Register:
        """Emit an instruction, even if an identical one exists, and return its result."""
        depth = self.depth if depth < 0 else max(depth, self._floor)
        result = Register(self, f"%{self._name()}", dtype, lanes, depth)
        self.write(f"{result.name} = {text}", depth)
        return result

    def let(self, text: str, dtype: np.dtype, lanes: int, depth: int) -> Register:
        """Emit a pure instruction, or reuse an identical one, and return its result."""
        if (result := self._known.get(text)) is None:
            result = self._known[text] = self.fresh(text, dtype, lanes, depth)
        return result

    def fence(self) -> None:
        """Note that memory has changed. Nothing is hoisted or reused across this point."""
        self._known, self._floor = {}, self.depth

    def literal(self, number: Any, dtype: np.dtype) -> Register:
        """A plain number as a constant. A register is returned as it is."""
        if type(number) is Register:
            return number
        number = dtype.type(number).item()
        text = f"0x{struct.pack('>d', number).hex()}" if dtype.kind == "f" else str(int(number))
        result = Register(self, text, dtype, 1, 0)
        result.number = number
        return result

    def counting(self, lanes: int) -> Register:
        """A vector of the lane indices: 0, 1, 2 and so on."""
        return Register(self, f"<{', '.join(f'i64 {i}' for i in range(lanes))}>", INTEGER, lanes, 0)

    def alike(self, operands: Sequence[Any], lanes: int = 1) -> list[Register]:
        """Registers or plain numbers, all as registers with as many lanes as the widest."""
        dtype = next(x.dtype for x in operands if type(x) is Register)
        registers = [self.literal(x, dtype) for x in operands]
        lanes = max([lanes, *[x.lanes for x in registers]])
        return [x.spread(lanes) for x in registers]

    def joined(self, numbers: Sequence[Register]) -> Register:
        """Pack scalars into the lanes of one register."""
        whole = Register(self, "poison", numbers[0].dtype, len(numbers), 0)
        for i, x in enumerate(numbers):
            whole = whole.then(f"insertelement {whole}, {x}, i32 {i}", x)
        return whole

    def on_the_stack(self, kind: str) -> Register:
        """Allocate one value of this LLVM type on the stack, and return a pointer to it."""
        place = Register(self, f"%{self._name()}", POINTER, 1, 0)
        self._start.append(f"{place.name} = alloca {kind}")
        return place

    def load(
        self, place: Register, dtype: np.dtype, lanes: int = 1, fresh: bool = False, depth: int = -1
    ) -> Any:
        """Load consecutive numbers. Use `fresh` if they may have changed since the last fence."""
        stored = in_memory(dtype)
        text = f"load {type_name(stored, lanes)}, {place}, align {stored.alignment}"
        if fresh:
            return self.fresh(text, stored, lanes, depth).astype(dtype)
        return self.let(text, stored, lanes, place.depth).astype(dtype)

    def store(self, place: Register, x: Register, depth: int = -1) -> None:
        """Store the lanes of `x` at consecutive addresses."""
        x = x.astype(in_memory(x.dtype))
        self.write(f"store {x}, {place}, align {x.dtype.alignment}", depth)

    def copy(self, target: Register, source: Register, size: int) -> None:
        """Copy `size` bytes."""
        self._declared.add("declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)")
        self.write(f"call void @llvm.memcpy.p0.p0.i64({target}, {source}, i64 {size}, i1 0)")

    def table(self, entries: Sequence[Any], depth: int = -1) -> Register:
        """Store pointers or integers in an array on the stack, and return a pointer to it."""
        place = self.on_the_stack(f"[{len(entries)} x i64]")
        for i, x in enumerate(entries):
            self.store(place.offset(i, INTEGER), self.literal(x, INTEGER), depth)
        return place

    @contextlib.contextmanager
    def _inside(self, opening: list[str]) -> Iterator[None]:
        floor = self._floor
        self._levels.append(opening)
        yield
        lines = self._levels.pop()
        self._levels[-1] += lines
        self._known = {text: x for text, x in self._known.items() if x.depth <= self.depth}
        self._floor = floor

    @contextlib.contextmanager
    def loop(self, count: Any) -> Iterator[Register]:
        """Repeat the code in the `with` block `count` times, at least once. Yields the counter."""
        if type(count) is int and count == 1:
            with self._inside([]):
                yield Register(self, "0", INTEGER, 1, self.depth)
            return
        counter, label = Variable(self, INTEGER), self._name()
        counter.set(0)
        with self._inside([f"br label %{label}", f"{label}:"]):
            yield (iteration := counter.get())
            counter.set(iteration + 1)
            self.write(f"br {iteration + 1 < count}, label %{label}, label %after_{label}")
            self.write(f"after_{label}:")

    @contextlib.contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        """Run the code in the `with` block only if the condition holds."""
        label = self._name()
        with self._inside([f"br {condition}, label %{label}, label %after_{label}", f"{label}:"]):
            yield
            self.write(f"br label %after_{label}\nafter_{label}:")

    def return_if(self, condition: Register, status: Any) -> None:
        """End the function here if a condition holds."""
        with self.when(condition):
            self.write(f"ret {self.literal(status, INTEGER)}\n{self._name()}:")

    def intrinsic(
        self, name: str, *operands: Register, lanes: int = 0, flags: str = ""
    ) -> Register:
        """Call an LLVM intrinsic, overloaded on the type of the last operand."""
        last = operands[-1]
        kind = f"f{8 * last.dtype.itemsize}" if last.dtype.kind == "f" else type_name(last.dtype)
        suffix = kind if last.lanes == 1 else f"v{last.lanes}{kind}"
        return self._pure_call(f"llvm.{name}.{suffix}", operands, lanes or last.lanes, flags)

    def _pure_call(
        self, name: str, operands: Sequence[Register], lanes: int, flags: str = ""
    ) -> Register:
        last = operands[-1]
        head = f"{type_name(last.dtype, lanes)} @{name}"
        kinds = ", ".join(type_name(x.dtype, x.lanes) for x in operands)
        self._declared.add(f"declare {head}({kinds}) nounwind")
        return last.then(
            f"call {flags} {head}({', '.join(map(str, operands))})", *operands, lanes=lanes
        )

    def call(self, address: Register, *operands: Register, depth: int = -1) -> Register:
        """Call the function at an address, which returns an integer."""
        text = f"call i32 {address.name}({', '.join(map(str, operands))})"
        return self.fresh(text, np.dtype(np.int32), 1, depth).astype(INTEGER)

    def call_routine(
        self,
        addresses: Sequence[int],
        arrays: Sequence[Register],
        lengths: Sequence[int],
        strides: Sequence[int],
        depth: int = -1,
    ) -> Register:
        """Call one of NumPy's inner loops. `strides` are in bytes."""
        function, context, data = [
            self.literal(x, INTEGER).converted("inttoptr", POINTER) for x in addresses
        ]
        tables = [self.table(x, depth) for x in (arrays, lengths, strides)]
        return self.call(function, context, *tables, data, depth=depth)

    def by_routine(
        self, ufunc: np.ufunc, operands: Sequence[Register], depth: int = -1
    ) -> Register:
        """Apply a ufunc by calling NumPy's inner loop on copies on the stack."""
        lanes, types = operands[0].lanes, ufunc.resolve_dtypes((*[x.dtype for x in operands], None))
        places = [self.on_the_stack(f"[{lanes + 1} x i64]") for _ in types]
        for place, x in zip(places, operands, strict=False):
            self.store(place, x, depth)
        addresses = routine(ufunc, *types)
        assert addresses is not None
        self.call_routine(addresses, places, [lanes], [x.itemsize for x in types], depth)
        return self.load(places[-1], types[-1], lanes, fresh=True, depth=depth)

    def apply(self, ufunc: np.ufunc, *given: Any) -> Register:
        """A ufunc of registers or plain numbers, as NumPy defines it."""
        if ufunc is np.multiply:
            for x, y in (given, given[::-1]):
                if type(y) is Register and getattr(x, "number", x) == 1:
                    return y
        x, *others = operands = self.alike(given)
        floats = x.dtype.kind == "f"
        logical = x.dtype == BOOL and ufunc in (np.add, np.multiply)
        if ufunc in (instructions := _ON_FLOATS if floats else _ON_INTEGERS) and not logical:
            return x.binary(instructions[ufunc], *others)
        if floats and ufunc in _COMPOSED:
            return _COMPOSED[ufunc](*operands)
        if floats and ufunc in _INTRINSICS:
            return self.intrinsic(_INTRINSICS[ufunc], *operands)
        if floats and x.lanes == 1 and ufunc in _IN_THE_C_LIBRARY:  # which is what `math` calls
            return self._pure_call(
                _IN_THE_C_LIBRARY[ufunc] + "f" * (x.dtype.itemsize == 4), operands, 1
            )
        if floats and ufunc in IN_LANES:
            return IN_LANES[ufunc](*operands)
        return self.by_routine(ufunc, operands, max([self._floor, *[y.depth for y in operands]]))
