"""The derivative of a loop is another loop, which recomputes each step and sweeps it backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.backward import Cotangents, added, sweep
from ...core.graph import Graph
from ...core.nans.masked_backward import Masks, masked_sweep
from ...core.node import Node, tick
from ...core.support.hints import Array, Shape
from ...core.support.modes import changed
from ...core.support.reading import data_of
from ...ops.shapes import astype
from ...transforms.recording import zeros_if_none
from ..symbolic import FLOAT
from .loop import Loop
from .plan import derived


class Pullback:
    """Its `plan` gives the cotangents of the operands in `states`, `shared` and `items`, in order.

    | Inputs of the plan | Contents |
    |---|---|
    | States | The cotangents of `states`, and the running totals of those of `shared` |
    | Items | The cotangents of `stacked`; each state's history; and the loop's own items |
    | Other inputs | The values that the loop's iterations share |

    `stacked` lists the loop's outputs and, with `of_histories`, its histories. With `masked`, an
    element that an iteration does not select contributes nothing, even if its derivative is NaN.
    """

    def __init__(
        self,
        loop: Loop,
        operands: Sequence[Array],
        wanted: list[int],
        batch: Shape,
        of_histories: bool,
        masked: bool,
    ) -> None:
        body = self.body = loop.body
        self.batch, self.masked = batch, masked
        varying, steps = body.varying(wanted), body.tape.steps
        self.states = [i for i in range(body.states) if i in varying]
        self.shared = [i for i in wanted if i >= body.item_slots.stop]
        self.items = [i for i in wanted if i in body.item_slots]
        self.stacked = [*body.results[body.states :], *(loop.saved if of_histories else ())]
        cotangents = [*self.states, *self.shared, *self.stacked]
        samples = [np.ones(batch + steps[slot].shape) for slot in cotangents]
        for i, x in enumerate(operands):
            numbers = np.asarray(data_of(x), steps[i].dtype)
            samples.append(numbers[loop.first] if i in body.item_slots else numbers)
        carried, items = (
            len(self.states) + len(self.shared),
            len(self.stacked) + body.item_slots.stop,
        )
        self.plan = derived(body, self._iteration, samples, carried, items)

    def _iteration(self, *given: Any) -> list[Any]:
        body, carried = self.body, len(self.states) + len(self.shared)
        inputs, start = given[carried + len(self.stacked) :], tick()
        with changed(differentiating=True):
            slots = [*[body.results[i] for i in self.states], *self.stacked]
            results = body.tape.evaluate(inputs, slots, guarded=False)
        cotangents = Cotangents({}, self.batch)
        for x, g in zip(results, [*given[: len(self.states)], *given[carried:]], strict=False):
            if isinstance(x, Node):
                cotangents.add(x, g)
        sources = [inputs[i] for i in (*self.states, *self.shared, *self.items)]
        graph = Graph([x for x in results if isinstance(x, Node)], start).restrict(sources)
        if self.masked:
            masks = Masks(dict.fromkeys(cotangents.sums))
            masked_sweep(graph, cotangents, masks, record=True, in_loops=False)
        else:
            sweep(graph, cotangents, record=True)
        found = [*map(cotangents.take, sources)]
        for k in range(len(self.states), carried):
            found[k] = added(given[k], found[k])
        filled = [zeros_if_none(g, x, self.batch) for g, x in zip(found, sources, strict=True)]
        return [astype(g, FLOAT, copy=False) for g in filled]
