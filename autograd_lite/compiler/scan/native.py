"""A loop as one kernel: the body's code, inside a loop that advances its pointers."""

from __future__ import annotations

from collections.abc import Sequence

from ..kernels.emitter import Emitter
from ..kernels.kernel import Kernel
from ..kernels.lowering import Lowering
from ..kernels.registers import Register
from ..symbolic import DONE, INTEGER


class LoopKernel(Kernel):
    """A kernel whose arguments are a Loop's operands, its length, and its parts.

    An iteration never writes where it reads. A `saved` state advances along its history. Any other
    state alternates between two buffers, so that the last iteration writes to the result.
    """

    def __init__(
        self,
        lowering: Lowering,
        results: Sequence[int],
        counts: tuple[int, int],
        saved: Sequence[int],
        reverse: bool,
    ) -> None:
        inputs = [*map(lowering.array, range(lowering.tape.input_count))]
        super().__init__(lowering, inputs, [*map(lowering.array, results)])
        (self.states, self.items), self.saved, self.reverse = counts, saved, reverse
        self.extra_arguments = len(saved) + 1

    def write(self, emitter: Emitter, pointers: Sequence[Register]) -> Register:
        arrays, first_output = [*self.inputs, *self.outputs], len(self.inputs)
        pointers = list(pointers)
        length = emitter.load(pointers.pop(first_output), INTEGER)
        places = pointers[: len(arrays)]
        history = dict(zip(self.saved, pointers[len(arrays) :], strict=True))
        spare = {i: self.room(8 * arrays[i].size) for i in range(self.states) if i not in history}

        def row(start: Register, i: int, iteration: Register) -> Register:
            index = length - 1 - iteration if self.reverse else iteration
            return start.offset(index * arrays[i].size, arrays[i].dtype)

        def state(i: int, iteration: Register) -> Register:
            final = pointers[first_output + i]
            if i in history:
                return (iteration == length).select(final, row(history[i], i, iteration))
            return ((length - iteration) & 1 == 0).select(final, spare[i])

        for i in range(self.states):
            emitter.copy(state(i, emitter.literal(0, INTEGER)), pointers[i], 8 * arrays[i].size)
        with emitter.loop(length) as iteration:
            for i in range(self.states):
                places[i], places[first_output + i] = state(i, iteration), state(i, iteration + 1)
            items = range(self.states, self.states + self.items)
            for i in (*items, *range(first_output + self.states, len(arrays))):
                places[i] = row(pointers[i], i, iteration)
            status = super().write(emitter, places)
            emitter.return_if(status != DONE, status)
        return emitter.literal(DONE, INTEGER)
