"""A loop as one operation: its derivative, its unrolled graph, and its `vmap` and kernel rules."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.backward import all_finite
from ...core.graph import Graph
from ...core.nans.constant_propagation import Composite
from ...core.node import Node
from ...core.support.hints import Array
from ...core.support.modes import changed, current
from ...core.support.reading import data_of
from ...core.support.registry import PRIMITIVES
from ...ops.declaring import batch_of
from ...ops.indexing import embed
from ...ops.queries import plain
from ...ops.shapes import astype, moveaxis, with_shape
from ...tracing.tape import Stale, Step
from ...transforms.recording import pull
from ...transforms.vmap import steps as batching
from ...transforms.vmap.evaluation import for_all_rows
from ..kernels import lowering
from ..kernels.arrays import Call, Lazy
from ..rebuilding import rebuilt
from ..symbolic import DONE, FLOAT, INTEGER, Unsupported, concatenate, first_symbolic
from .loop import Loop
from .plan import Plan, derived
from .pullback import Pullback


def run(plan: Plan, inputs: Sequence[Any], length: int, reverse: bool = False) -> list[Any]:
    """Return the final states and the stacked outputs. The inputs are numbers or nodes."""
    mode, body = current(), plan.body
    operands = [astype(x, FLOAT, copy=False) for x in inputs[: plan.states]]
    operands += [inputs[i] for i in plan.items]
    operands += plan.tape.evaluate(inputs, plan.shared, guarded=False)
    nodes = [i for i, x in enumerate(operands) if isinstance(x, Node) and x.dtype.kind == "f"]
    may_be_differentiated = (
        mode.trace is None or mode.differentiating or mode.trace.will_be_differentiated
    )
    loop = Loop(
        body, length, reverse, saves=bool(nodes and mode.recording and may_be_differentiated)
    )
    parts = loop.parts(_scanned(operands, loop), range(len(body.results)))
    varying, found = body.varying(nodes), []
    for x, inner, outer in zip(parts, body.results, plan.results, strict=True):
        x = x if inner in varying else plain(x)
        found.append(astype(x, plan.tape.steps[outer].dtype, copy=False))
    return found


def _scanned(operands: Sequence[Any], loop: Loop) -> Any:
    return (_library_scan if loop.body.is_library_code else _user_scan)(*operands, **loop._asdict())


def _rule(g: Array, out: Array, *operands: Array, wanted: list[bool], **settings: Any) -> list[Any]:
    loop, positions = Loop(**settings), np.flatnonzero(wanted).tolist()
    # A user's rule may have side effects, so it is traced only under `compile`, which detects them.
    if loop.body.is_library_code or current().trace is not None:
        with contextlib.suppress(Stale):  # a rule in the body takes another branch somewhere
            found = _cotangents(g, out, operands, loop, positions, masked=False)
            if loop.body.selects and not all_finite(found):
                return _cotangents(g, out, operands, loop, positions, masked=True)
            return found
    result, inputs, graph = _rebuild(*operands, **settings)
    return pull(graph, {result: g}, inputs, isinstance(out, Node), batch=batch_of(g, out))


def _cotangents(
    g: Array, out: Array, operands: Sequence[Array], loop: Loop, wanted: list[int], masked: bool
) -> list[Any]:
    body, batch, count = loop.body, batch_of(g, out), len(loop.body.results)
    of_histories = _reaches(g, sum(map(math.prod, loop.shapes()[:count])))
    if (key := (*wanted, batch, of_histories, masked)) not in body.pullbacks:
        body.pullbacks[key] = Pullback(loop, operands, wanted, batch, of_histories, masked)
    back: Pullback = body.pullbacks[key]
    inputs = loop.parts(g, back.states)
    inputs += [np.zeros(batch + body.tape.steps[i].shape) for i in back.shared]
    stacked = loop.parts(g, range(body.states, body.states + len(back.stacked)))
    inputs += [moveaxis(x, len(batch), 0) if batch else x for x in stacked]
    if not loop.saves:
        loop = loop._replace(saves=True)
        out = _scanned(operands, loop)
    histories = loop.parts(out, range(count, count + len(loop.saved)))
    inputs += map(dict(zip(loop.saved, histories, strict=True)).get, range(body.states))
    inputs += operands[body.states :]
    if any(inputs[i] is None for i in back.plan.items):
        raise Stale
    results = run(back.plan, inputs, loop.length, not loop.reverse)
    found = dict(zip((*back.states, *back.shared, *back.items), results, strict=True))
    found |= {i: moveaxis(found[i], 0, len(batch)) for i in back.items if batch}
    return [*map(found.get, range(len(operands)))]


def _reaches(g: Any, start: int) -> bool:
    """Whether a cotangent may be nonzero from `start` on, as it is for higher derivatives."""
    if not isinstance(g, Node):
        return bool(g[..., start:].any())
    if g._call is None or g._call.primitive is not embed:
        return g.shape[-1] > start
    return any(key[0].stop > start for key, _ in g._call.params["keys"])


def _rebuild(*operands: Array, **settings: Any) -> tuple[Any, list[Any], Graph]:
    loop = Loop(**settings)
    tape, results = loop.body.tape, loop.body.results
    floats = [i for i in range(len(operands)) if tape.steps[i].dtype.kind == "f"]
    step = functools.partial(tape.evaluate, results=results, guarded=False)
    with changed(differentiating=True):
        return rebuilt(lambda inputs: loop.stepped(inputs, step), operands, floats)


def _in_a_kernel(step: Step, *operands: Any) -> Lazy:
    loop = Loop(**step.params)
    if (kernel := loop.body.kernel(loop.saved, loop.reverse)) is None:
        raise Unsupported
    one = first_symbolic(operands)
    pairs = zip(operands, loop.body.tape.steps, strict=False)
    arrays = [one.like(x, given.dtype).astype(given.dtype) for x, given in pairs]
    arrays.append(one.constant(loop.length, INTEGER))
    call = Call(kernel, [x.in_memory() for x in arrays], loop.shapes(), FLOAT)
    (call == DONE).require()
    return concatenate([part.reshape(-1) for part in call.results])


def _for_all_rows(batch: batching.Batch) -> Array:
    """The `vmap` rule: one loop whose body handles every row."""
    loop = Loop(**batch.step.params)
    body = loop.body
    mapped = [i for i, is_mapped in enumerate(batch.mapped) if is_mapped or i < body.states]
    inputs = [batch.whole(i) if i in mapped else x for i, x in enumerate(batch.operands)]
    samples = list(inputs)
    for i in body.item_slots:
        inputs[i] = moveaxis(inputs[i], 1, 0) if i in mapped else inputs[i]
        samples[i] = data_of(inputs[i])[loop.first]

    def iteration(*given: Any) -> list[Array]:
        return for_all_rows(body.tape, [*body.results, *loop.saved], given, mapped)

    plan = derived(body, iteration, samples, body.states, body.items)
    parts = run(plan, inputs, loop.length, loop.reverse)
    parts[body.states :] = [moveaxis(x, 0, 1) for x in parts[body.states :]]
    return np.concatenate([with_shape(x, (batch.count, x.size // batch.count)) for x in parts], -1)


_library_scan = PRIMITIVES["scan"] = Composite(
    "scan",
    lambda *operands, **settings: Loop(**settings).run(operands),
    joint=_rule,
    selective=True,
    selects="by value",
    rebuild=_rebuild,
    is_loop=True,
)
_user_scan = dataclasses.replace(_library_scan)  # not registered, so it counts as user code
lowering.RULES["scan"] = _in_a_kernel
batching.RULES[_library_scan] = batching.RULES[_user_scan] = _for_all_rows
