"""A scheduled program as one native function, with the memory that it needs."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..routines import routine
from ..symbolic import INTEGER
from . import jit
from .arrays import Call, Given, Lazy
from .emitter import Emitter
from .lowering import Lowering
from .nests import NestWriter
from .positions import strides_of
from .registers import POINTER, Register
from .schedule import Address, Buffer, Nest, Schedule, Time

_LINE = 64  # bytes, to which temporary arrays are aligned


class Kernel:
    """Computes `outputs` from `inputs`, and returns DONE, GUARD_FAILED or UNSURE.

    Its function takes a pointer to each input and each output, then `table`, and then a thread's
    `workspace.scratch`. Making it only schedules; `compile_kernels` writes the code.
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
        """Write the program, for inputs and outputs at these places. Gives its status."""
        homes, places = (
            self.schedule.homes,
            dict(zip(self._filled, pointers[len(self.inputs) :], strict=True)),
        )
        places |= {
            homes[x].buffer: at for x, at in zip(self.inputs, pointers, strict=False) if x in homes
        }
        constants = {
            home.buffer: x.numbers
            for x, home in homes.items()
            if isinstance(x, Given) and x.numbers is not None
        }
        temporary = [
            home.buffer
            for home in homes.values()
            if home.buffer not in places and home.buffer not in constants
        ]
        offsets = self._allotted([*dict.fromkeys([*temporary, self._status])])
        entries: dict[Buffer, int] = {}

        def pointer(address: Address, dtype: np.dtype) -> Register:
            buffer, start = address
            if buffer in offsets:
                return self._scratch.offset(offsets[buffer] + start * dtype.itemsize)
            if buffer in places:
                return places[buffer].offset(start, dtype) if start else places[buffer]
            if buffer not in entries:
                entries[buffer] = self._keep(constants[buffer])
            return _entry(self._table, entries[buffer]).offset(start, dtype)

        for step in self.schedule.steps:
            if isinstance(step, Nest):
                NestWriter(emitter, step, homes, pointer, jit.register_width()).write()
                continue
            emitter.fence()
            arrays = [
                pointer(homes[x], x.dtype).offset(start, x.dtype) for x, start, _ in step.layouts
            ]
            arrays += [pointer(homes[x], x.dtype) for x in step.results]
            call = _call_routine if isinstance(step.function, np.ufunc) else self._call_kernel
            emitter.store(pointer(homes[step], INTEGER), call(emitter, step, arrays))
        return emitter.load(pointer(Address(self._status, 0), INTEGER), INTEGER, fresh=True)

    def room(self, size: int) -> Register:
        """A pointer to so many bytes of scratch memory that nothing else uses."""
        return self._scratch.offset(self._reserved(size))

    def _reserved(self, size: int) -> int:
        # An odd number of lines, so that arrays of one size do not compete for places in the cache.
        start, self.scratch_size = (
            self.scratch_size,
            self.scratch_size + (-(-size // _LINE) | 1) * _LINE,
        )
        return start

    def _allotted(self, buffers: list[Buffer]) -> dict[Buffer, int]:
        """An offset for each. One that is done with is used again, while it is in the cache."""
        offsets = {}
        taken: dict[int, dict[int, Time]] = defaultdict(dict)  # by size: until when each offset is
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
    """A ufunc of stacks of matrices."""
    ufunc, dtype = call.function, call.results[0].dtype
    shapes = [x.view.shape for x in call.layouts] + [x.shape for x in call.results]
    strides = [_blas_strides(x.view) for x in call.layouts] + [
        strides_of(x.shape) for x in call.results
    ]
    lengths = dict(
        zip(re.findall(r"\w+", ufunc.signature), [n for x in shapes for n in x[1:]], strict=True)
    )
    ordered = [x[0] for x in strides] + [stride for x in strides for stride in x[1:]]
    addresses = routine(ufunc, *[dtype] * ufunc.nargs)
    assert addresses is not None
    in_bytes = [stride * dtype.itemsize for stride in ordered]
    return emitter.call_routine(addresses, arrays, [shapes[0][0], *lengths.values()], in_bytes)


def _blas_strides(matrices: np.ndarray) -> Sequence[int]:
    """NumPy looks at the stride of an axis of length 1 too, before it trusts BLAS with it."""
    (apart, down, across), (_, rows, columns) = matrices.strides, matrices.shape
    across = across if columns > 1 else 1
    return apart, down if rows > 1 else columns * across, across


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
