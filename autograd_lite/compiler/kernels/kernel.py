"""A scheduled program as one native function, with the memory that it needs."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..routines import gufunc_layout, routine
from ..symbolic import INTEGER
from . import jit
from .arrays import Call, Lazy
from .emitter import Emitter
from .lowering import Lowering
from .nests import NestWriter
from .registers import POINTER, Register
from .schedule import Address, Buffer, Nest, Schedule, Time

_LINE = 64  # bytes, to which temporary arrays are aligned


class Kernel:
    """Computes `outputs` from `inputs`, and returns DONE, GUARD_FAILED or FALL_BACK.

    Its function takes a pointer to each input and output, then `table`, and then the thread's
    `workspace.scratch`. The constructor only schedules the work. `compile_kernels` writes the code.
    """

    workspace: _Workspace
    extra_arguments = 0  # after the outputs

    def __init__(self, lowering: Lowering, inputs: Sequence[Lazy], outputs: Sequence[Lazy]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self._filled = [Buffer(0) for _ in outputs]
        status, self._status = lowering.status(), Buffer(INTEGER.itemsize)
        results = [*zip(outputs, self._filled, strict=True), (status, self._status)]
        self.schedule = Schedule(lowering.program.arrays, results)
        self._status.use((2**31, 0))
        self.scratch_size = 0
        self._kept: list[Any] = []  # the constants and the kernels whose addresses are in `table`

    def _compile(self) -> None:
        emitter = Emitter("arguments")
        count = len(self.inputs) + len(self.outputs) + self.extra_arguments
        *given, self._table, scratch = [_entry(emitter.parameters[0], i) for i in range(count + 2)]
        misaligned = scratch.converted("ptrtoint", INTEGER) & (_LINE - 1)
        self._scratch = scratch.offset(_LINE - misaligned)
        self.function = jit.compiled(emitter.text(self.write(emitter, given)))
        self.table = np.array([_address_of(x) for x in self._kept], np.uintp)
        self.scratch_size += _LINE
        self.summary = _summary(self.schedule.steps)
        del self.schedule, self.inputs, self.outputs, self._table, self._scratch

    def write(self, emitter: Emitter, pointers: Sequence[Register]) -> Register:
        """Emit the program for inputs and outputs at these pointers. Returns its status."""
        locations = self.schedule.locations
        places = dict(zip(self._filled, pointers[len(self.inputs) :], strict=True))
        for x, place in zip(self.inputs, pointers, strict=False):
            if x in locations:
                places[locations[x].buffer] = place
        constants, temporary = {}, []
        for x, (buffer, _) in locations.items():
            if x.numbers is not None:
                constants[buffer] = self._keep(x.numbers)
            elif buffer not in places:
                temporary.append(buffer)
        offsets = self._allotted([*dict.fromkeys([*temporary, self._status])])

        def pointer(address: Address, dtype: np.dtype) -> Register:
            buffer, start = address
            if buffer in offsets:
                return self._scratch.offset(offsets[buffer] + start * dtype.itemsize)
            if buffer in places:
                return places[buffer].offset(start, dtype) if start else places[buffer]
            return _entry(self._table, constants[buffer]).offset(start, dtype)

        for step in self.schedule.steps:
            if isinstance(step, Nest):
                NestWriter(emitter, step, locations, pointer, jit.register_width()).write()
                continue
            emitter.fence()
            arrays = [
                pointer(locations[x], x.dtype).offset(start, x.dtype)
                for x, start, _ in step.layouts
            ]
            arrays += [pointer(locations[x], x.dtype) for x in step.results]
            call = _call_routine if isinstance(step.function, np.ufunc) else self._call_kernel
            emitter.store(pointer(locations[step], INTEGER), call(emitter, step, arrays))
        return emitter.load(pointer(Address(self._status, 0), INTEGER), INTEGER, fresh=True)

    def room(self, size: int) -> Register:
        """Reserve `size` bytes of scratch memory, and return a pointer to them."""
        return self._scratch.offset(self._reserved(size))

    def _reserved(self, size: int) -> int:
        # An odd number of cache lines keeps arrays of equal size from evicting each other.
        start = self.scratch_size
        self.scratch_size += (math.ceil(size / _LINE) | 1) * _LINE
        return start

    def _allotted(self, buffers: list[Buffer]) -> dict[Buffer, int]:
        """Give each buffer an offset in scratch memory, reusing the most recently freed one."""
        offsets = {}
        # For each size, the time until which each offset is in use.
        taken: dict[int, dict[int, Time]] = defaultdict(dict)
        for buffer in sorted(buffers, key=lambda x: x.first):
            alike = taken[buffer.size]
            free = [offset for offset, until in alike.items() if until < buffer.first]
            offsets[buffer] = (
                max(free, key=alike.__getitem__) if free else self._reserved(buffer.size)
            )
            alike[offsets[buffer]] = buffer.last
        return offsets

    def _keep(self, x: object) -> int:
        self._kept.append(x)
        return len(self._kept) - 1

    def _call_kernel(self, emitter: Emitter, call: Call, arrays: list[Register]) -> Register:
        inner: Kernel = call.function
        function, table = (_entry(self._table, self._keep(x)) for x in (inner, inner.table))
        return emitter.call(
            function, emitter.table([*arrays, table, self.room(inner.scratch_size)])
        )


def compile_kernels(kernels: Sequence[Kernel]) -> None:
    """Compile kernels that run one at a time, and so share their `workspace`."""
    for kernel in kernels:
        kernel._compile()
    workspace = _Workspace(max([kernel.scratch_size for kernel in kernels], default=0))
    for kernel in kernels:
        kernel.workspace = workspace


class _Workspace(threading.local):
    def __init__(self, size: int) -> None:
        self.scratch = np.empty(size, np.uint8)


def _entry(table: Register, i: int) -> Register:
    return table.emitter.load(table.offset(i, POINTER), POINTER)


def _address_of(x: np.ndarray | Kernel) -> int:
    return x.function.address if isinstance(x, Kernel) else x.ctypes.data


def _call_routine(emitter: Emitter, call: Call, arrays: list[Register]) -> Register:
    """Emit a call of NumPy's loop for a ufunc of stacks of matrices."""
    ufunc, dtype = call.function, call.results[0].dtype
    operands = [(x.view.shape, x.view.strides) for x in call.layouts]
    lengths, strides = gufunc_layout(ufunc, operands, [x.shape for x in call.results])
    addresses = routine(ufunc, *[dtype] * ufunc.nargs)
    assert addresses is not None
    return emitter.call_routine(addresses, arrays, lengths, [x * dtype.itemsize for x in strides])


def _summary(steps: Sequence[Any]) -> str:
    """What a kernel does, in order."""
    parts = []
    for step in steps:
        if isinstance(step, Call):
            function = step.function
            parts.append(
                f"({function.summary})" if isinstance(function, Kernel) else function.__name__
            )
        elif step.extents:
            parts.append(f"a pass over {' x '.join(map(str, step.extents))}")
    return "kernel: " + (", ".join(parts) or "straight code")
