"""A loop as one kernel: its body's nests, inside a loop that moves the pointers along."""

from __future__ import annotations

from collections.abc import Sequence

from ..kernels.emitter import Emitter
from ..kernels.kernel import Kernel
from ..kernels.lowering import Lowering
from ..kernels.registers import Register
from ..symbolic import DONE, INTEGER


class LoopKernel(Kernel):
    """It takes a Loop's operands, its length, and its parts.

    No turn writes where it reads. A state that is `saved` moves along its history, and any other
    swaps between two places, so that the last turn leaves it in its final one.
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
        arrays, length = (
            [*self.inputs, *self.outputs],
            emitter.load(pointers[len(self.inputs)], INTEGER),
        )
        pointers = [*pointers[: len(self.inputs)], *pointers[len(self.inputs) + 1 :]]
        places, histories = pointers[: len(arrays)], pointers[len(arrays) :]
        history, first_output = dict(zip(self.saved, histories, strict=True)), len(self.inputs)
        spare = {i: self.room(8 * arrays[i].size) for i in range(self.states) if i not in history}

        def row(start: Register, i: int, turn: Register) -> Register:
            index = length - 1 - turn if self.reverse else turn
            return start.offset(index * arrays[i].size, arrays[i].dtype)

        def state(i: int, turn: Register) -> Register:
            final = pointers[first_output + i]
            if i in history:
                return (turn == length).select(final, row(history[i], i, turn))
            return ((length - turn) & 1 == 0).select(final, spare[i])

        for i in range(self.states):
            emitter.copy(state(i, emitter.literal(0, INTEGER)), pointers[i], 8 * arrays[i].size)
        with emitter.loop(length) as turn:
            for i in range(self.states):
                places[i], places[first_output + i] = state(i, turn), state(i, turn + 1)
            items = range(self.states, self.states + self.items)
            for i in (*items, *range(first_output + self.states, len(arrays))):
                places[i] = row(pointers[i], i, turn)
            status = super().write(emitter, places)
            emitter.return_if(status != DONE, status)
        return emitter.literal(DONE, INTEGER)
