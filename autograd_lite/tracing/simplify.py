"""From a graph to a tape, leaving out work that is repeated, constant or without effect."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.detours.replay import call_of, is_built_in
from ..core.graph import Graph
from ..core.node import Node
from ..core.primitive import Primitive
from ..core.support.float_errors import quietly
from ..core.support.reading import shape_of
from ..core.support.registry import PRIMITIVES
from ..core.tensor import Tensor, build_tensor
from .tape import BY_COLUMNS, GUARD, Step, Tape

FLOAT = np.dtype(float)
RELEASED = 10_000  # elements, from which an array that no rule reads is freed during a trace
_NO_PARAMS: dict[str, object] = {}
_ARITHMETIC = {"add", "subtract", "multiply", "divide"}
_NO_CHANGE = {"identity", "positive", "reshape", "broadcast_to", "astype"}  # if the type stays


def release_numbers(node: Any, since: int) -> None:
    """Keep only the shapes of the large arrays in a Call that no rule will read.

    Its operands are replaced by nodes with no numbers, so an array is freed once the user's code
    drops it. Operands older than the tick `since` belong to another trace, and are kept.
    """
    call = node._call
    if freed := [i for i, x in enumerate(call.operands) if _is_released(x) and x._serial > since]:
        operands, call.inputs = list(call.operands), list(call.inputs)
        for i in freed:
            operands[i], call.inputs[i] = without_numbers(operands[i]), operands[i]._call.out
        call.operands = tuple(operands)
    if node.shape and node.size >= RELEASED:
        call.out = np.broadcast_to(_placeholder(node.dtype), node.shape)


def without_numbers(x: Any) -> Any:
    """A copy of a released node that holds no numbers. Any other operand is returned as it is."""
    if not _is_released(x):
        return x
    twin = build_tensor(Node.__new__(Tensor), x._call.out, x._call)
    twin._serial = x._serial
    return twin


@functools.cache
def _placeholder(dtype: np.dtype) -> np.ndarray:
    return np.array(np.nan if dtype.kind == "f" else 0, dtype)


def _is_released(x: Any) -> bool:
    call = x._call if isinstance(x, Node) and x.shape else None
    return call is not None and call.out.base is _placeholder(x.dtype)


def record(
    graph: Graph, inputs: Sequence[Node], results: Sequence[object], keep_stops: bool
) -> tuple[Tape, list[int]]:
    """The tape of a graph, and the positions of `results` on it.

    `keep_stops` keeps `stop_gradient`, which matters only if the tape will be differentiated.
    """
    builder = Builder(len(inputs))
    slots = {node: builder.append(node.shape, np.dtype(node.dtype)) for node in inputs}
    for node, slot in slots.items():
        if node.shape and node._numbers.flags.fnc:
            builder.steps[slot] = builder.steps[slot]._replace(params=BY_COLUMNS)
    for leaf in graph.boundary:
        if leaf not in slots:
            slots[leaf] = builder.constant(leaf._numbers)
    constants, constant, scalar = builder.tape.constants, builder.constant, builder.scalar
    for node in reversed(graph.order):
        call = node._call
        if call is None and node.op != "index":
            operands = tuple(
                [slots[x] if isinstance(x, Node) else constant(float(x)) for x in node._operands]
            )
            if operands[0] in constants and operands[-1] in constants:
                slots[node] = constant(node._numbers)
            else:
                slots[node] = scalar(node.op or "", operands)
            continue
        call = call_of(node)
        pairs = zip(call.operands, call.inputs, strict=True)
        operands = tuple([slots[x] if isinstance(x, Node) else constant(data) for x, data in pairs])
        if operands[0] in constants and all(slot in constants for slot in operands):
            given = map(constants.__getitem__, operands)
            lost = _is_released(node)
            slots[node] = constant(
                quietly(call.primitive.forward, *given, **call.params) if lost else node._numbers
            )
        elif call.primitive.name in ("stop_gradient", "plain") and not keep_stops:
            slots[node] = operands[0]
        else:
            slots[node] = builder.add(
                call.primitive, operands, call.params, node.shape, np.dtype(node.dtype)
            )
    return builder.tape, [slots[x] if isinstance(x, Node) else constant(x) for x in results]


class Builder:
    """Appends steps to a tape, unless an earlier step already gives the same result."""

    def __init__(self, input_count: int) -> None:
        self.tape = Tape(input_count)
        self.steps = self.tape.steps
        self.known: dict[object, int] = {}
        self.params: dict[object, dict[str, object]] = {}

    def append(self, shape: tuple[int, ...], dtype: np.dtype) -> int:
        """Add an input or a constant."""
        self.steps.append(Step(None, (), _NO_PARAMS, shape, dtype))
        return len(self.steps) - 1

    def constant(self, data: object) -> int:
        """The position of a constant."""
        key = _key(data)
        slot = self.known.get(key)
        if slot is None:
            dtype = np.asarray(data).dtype
            slot = self.known[key] = self.append(shape_of(data), dtype)
            self.tape.constants[slot] = data
        return slot

    def scalar(self, name: str, operands: tuple[int, ...]) -> int:
        """`add` for an operation from scalars to a float. Most steps of a large tape come here."""
        if name == "multiply":
            for one, other in (operands, operands[::-1]):
                if self.tape.constants.get(one) == 1 and self.steps[other].dtype is FLOAT:
                    return other
        elif name == "identity" and self.steps[operands[0]].dtype is FLOAT:
            return operands[0]
        elif name == "identity":
            return self.scalar("multiply", (operands[0], self.constant(1.0)))
        slot = self.known.setdefault((name, operands), len(self.steps))
        if slot == len(self.steps):
            self.steps.append(Step(PRIMITIVES[name], operands, _NO_PARAMS, (), FLOAT))
        return slot

    def add(
        self,
        primitive: Primitive,
        operands: tuple[int, ...],
        params: dict[str, object],
        shape: tuple[int, ...],
        dtype: np.dtype,
    ) -> int:
        """The position of an operation's result."""
        params = self.params.setdefault(_key(params), params) if params else _NO_PARAMS
        step = Step(primitive, operands, params, shape, dtype)
        if is_built_in(primitive):
            if primitive.name in _ARITHMETIC:
                step = self._without_broadcasts(step)
            simpler = self._unchanged_operand(step)
            if simpler is not None:
                return simpler
        return self.add_once(step)

    def add_once(self, step: Step) -> int:
        """Add a step, unless the very same one is there."""
        slot = self.known.setdefault(
            (step.primitive, step.operands, id(step.params)), len(self.steps)
        )
        if slot == len(self.steps):
            self.steps.append(step)
            if step.primitive is GUARD:
                self.tape.guards.append(slot)
        return slot

    def _has_type_of(self, slot: int, step: Step) -> bool:
        return self.steps[slot].shape == step.shape and self.steps[slot].dtype == step.dtype

    def _without_broadcasts(self, step: Step) -> Step:
        """Let arithmetic do its own broadcasting, when the other operand has the full shape."""
        operands = list(step.operands)
        for i in (0, 1):
            if not (step.shape and self._has_type_of(operands[1 - i], step)):
                continue
            source, data = self.steps[operands[i]], self.tape.constants.get(operands[i], 0)
            if source.primitive is PRIMITIVES["broadcast_to"]:
                operands[i] = source.operands[0]
            elif (
                shape_of(data) and data.size and data.flat[0] != 0 and (data == data.flat[0]).all()
            ):
                operands[i] = self.constant(data.flat[0].item())
        return step._replace(operands=tuple(operands))

    def _unchanged_operand(self, step: Step) -> int | None:
        """The operand that a step merely passes on, if there is one."""
        assert step.primitive is not None
        candidates = step.operands[:1] if step.primitive.name in _NO_CHANGE else ()
        if step.params.get("dtype", step.dtype) != step.dtype:
            return None  # a scalar is held as a float64, though it was rounded to a float32
        if step.primitive.name == "multiply":
            pairs = (step.operands, step.operands[::-1])
            candidates = tuple(other for one, other in pairs if self._is_one(one))
        return next((slot for slot in candidates if self._has_type_of(slot, step)), None)

    def _is_one(self, slot: int) -> bool:
        return not self.steps[slot].shape and bool(self.tape.constants.get(slot) == 1)


def key_of(tape: Tape) -> tuple[object, ...]:
    """A hashable key that is equal only for tapes that compute the same."""
    return _key(tape.constants), *[x._replace(params=_key(x.params)) for x in tape.steps]


def _key(x: Any) -> Any:
    """A hashable key that is equal only for interchangeable constants or parameters."""
    kind = type(x)
    if kind is tuple or kind is list:
        return kind, *[item if type(item) is int else _key(item) for item in x]
    if kind is dict:
        return kind, *x, _key([*x.values()])
    if isinstance(x, (float, np.floating)):
        return kind, x or str(x)  # -0.0 is not 0.0
    if kind in (int, bool, str) or x is None or isinstance(x, (np.generic, np.dtype)):
        return kind, x
    if kind is slice:
        return kind, x.start, x.stop, x.step
    if kind is np.ndarray and x.size <= 4096 and x.dtype != object:
        return kind, x.shape, x.dtype, x.tobytes()
    return kind, id(x)  # the step that holds `x` keeps this id its own
