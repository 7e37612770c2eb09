"""What `compile` learns while it runs a function, beyond the graph of the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.messages import user_line
from ..core.methods import Methods
from ..core.modes import current
from ..core.node import Call, Node, data_of, tick
from ..core.primitive import Primitive, new_node
from ..core.registry import FUNCTIONS
from ..core.value import Value

GUARD = Primitive("guard", lambda x, expected: bool(np.all(x == expected)), query=True)

_READ = "Compute with the node itself, or use ag.stop_gradient(x) to hold it constant."
_REMEDIES = {
    ".item()": _READ,
    "Reading .data": _READ,
    "Assigning .data": "Update parameters outside.",
    "Reading .grad": "Use ag.grad inside, or read it outside.",
    "backward()": "Call it on the result, or use ag.grad inside.",
    "Writing into a captured Tensor": "Write into a copy, and return that.",
}


@dataclass
class Trace:
    """The core's Tracer. A guard stands where a traced number decided what Python did."""

    will_be_differentiated: bool = False
    guards: list[Any] = field(default_factory=list)
    refusal: Exception | None = None
    skipped_masks: bool = False
    began: int = field(default_factory=tick)

    def run(self, primitive: Primitive, inputs: Sequence[object], params: dict[str, object]) -> Any:
        return primitive.forward(*inputs, **params)

    def made(self, node: Node) -> None:
        if not node.shape and type(node._numbers) is not float:
            node.__class__ = Discrete

    def guard(self, node: Node, expected: object) -> None:
        call = Call(GUARD, (node, expected), (node._numbers, expected), {}, True, user_line())
        self.guards.append(new_node(True, call))

    def refuse(self, what: str) -> None:
        error = RuntimeError(
            f"{what} at {user_line()} cannot be compiled: it would happen once, at the trace, and "
            f"not at each call. {_REMEDIES.get(what, 'Do it outside the compiled function.')}"
        )
        if what != "Reading .data":
            raise error
        # Raised when the trace ends: if this is for a `_backward`, that error says more.
        self.refusal = self.refusal or error


def _like_python(ufunc: np.ufunc) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Operators under which True + True is 2, as for the plain results of comparing Values."""

    def call(*operands: Any) -> Any:
        if all(type(data_of(x)) is bool for x in operands):
            operands = (FUNCTIONS[np.add](operands[0], 0), *operands[1:])
        return FUNCTIONS[ufunc](*operands)

    return call, lambda self, other: call(other, self)


class Discrete(Value):
    """A traced integer or boolean. Where Python needs the number itself, a guard checks it."""

    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return np.dtype(type(self._numbers))

    def __index__(self) -> int:
        if (trace := current().trace) is not None:
            trace.guard(self, self._numbers)
        return int(self._numbers)

    __int__ = __index__
    __add__, __radd__ = _like_python(np.add)
    __sub__, __rsub__ = _like_python(np.subtract)
    __mul__, __rmul__ = _like_python(np.multiply)
    __neg__ = _like_python(np.negative)[0]
    __pow__, relu = Methods.__pow__, Methods.relu  # type: ignore[assignment]
    __array_ufunc__ = Methods.__array_ufunc__
