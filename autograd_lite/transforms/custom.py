"""`ag.primitive`: operations whose derivative rules the user writes."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core.primitive import Primitive, Rule
from ..core.support.hints import Array, Shape
from ..core.support.modes import excuse
from ..core.support.operands import as_floats, as_operand, holds_nodes
from ..core.support.reading import shape_of
from ..core.tensor import Tensor
from ..ops.declaring import batch_of
from ..stored import stored
from .jacobians import MAX_ELEMENTS, check_dense_size
from .recording import Recording
from .running import Transformed

Argument = TypeVar("Argument")
Fixed = dict[int, object]  # the constant arguments that are not arrays, by position
Options = dict[str, object]


def primitive(
    forward: Callable[..., object],
    *rules: Rule | None,
    jvp: Rule | None = None,
    name: str | None = None,
    elementwise: bool = False,
) -> Callable[..., Any]:
    """Make `forward`, a function of plain numbers, differentiable.

    Give one `rule(g, out, *args)` per argument, returning `g` times the derivative by it, or None
    for an argument that is a constant. Or give `jvp(tangents, out, *args)`, which returns the
    change in the result for a tuple of changes in the arguments. Keyword arguments go to all of
    them. Rules written with NumPy's functions also give higher orders and compile.
    `elementwise=True` promises that each result depends only on the arguments at its own position:
    Jacobians then need no loop over rows, and `np.where` can discard its NaNs.

    >>> cube = ag.primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2, name="cube")
    >>> ag.grad(ag.grad(cube))(2.0)
    12.0
    >>> area = ag.primitive(np.multiply, jvp=lambda d, out, x, y: d[0] * y + x * d[1])
    >>> ag.grad(area, (0, 1))(2.0, 5.0)
    (5.0, 2.0)
    """
    functions = [forward, *(f for f in (*rules, jvp) if f is not None)]
    if not (rules or jvp) or not all(map(callable, functions)):
        raise TypeError(
            "ag.primitive needs a function, then one rule(g, out, *args) or None per argument: "
            "ag.primitive(np.exp, lambda g, out, x: g * out). Or pass jvp(tangents, out, *args)."
        )
    title = str(name or getattr(forward, "__name__", "primitive"))
    call = Transformed(_applied, forward, _Definition(title, forward, rules, jvp, elementwise))
    call.attribute, call.__doc__ = title, forward.__doc__
    return call


@stored
def _applied(
    forward: object, definition: _Definition, /, *args: object, **options: object
) -> object:
    excuse()
    rules = definition.rules
    if (rules and len(args) != len(rules)) or holds_nodes(list(options.values())):
        count = f"has {len(rules)} rules, so it takes {len(rules)}" if rules else "takes its"
        raise TypeError(
            f"{definition.name} {count} arguments by position and no node by keyword, but got "
            f"{len(args)} and the keywords {list(options)}."
        )
    # A constant that is not an array, such as an axis, reaches the user's functions unchanged.
    fixed = {i: copy.copy(x) for i, x in enumerate(args) if definition.is_setting(i, x)}
    operands = [0 if i in fixed else arg for i, arg in enumerate(args)]
    if len(args) not in definition.operations:
        definition.operations[len(args)] = definition.operation(len(args))
    return definition.operations[len(args)](*operands, fixed=fixed, options=_private(options))


@stored
@dataclass(frozen=True, eq=False)
class _Definition:
    """A user's functions, and the checks around them."""

    name: str
    forward: Callable[..., object]
    rules: tuple[Rule | None, ...]
    jvp: Rule | None
    elementwise: bool
    operations: dict[int, Primitive] = field(default_factory=dict)  # by their count of arguments

    @property
    def __wrapped__(self) -> object:
        """The user's functions, for a Snapshot."""
        return self.forward, self.rules, self.jvp

    def operation(self, count: int) -> Primitive:
        """The operation on this many arguments."""
        rules = tuple(functools.partial(self._share, i) for i in range(count))
        return Primitive(
            self.name, self._run, rules, structure="elementwise" if self.elementwise else "coupled"
        )

    def is_setting(self, i: int, x: object) -> bool:
        """Whether argument `i` is a constant that should not become an array."""
        constant = (
            self.rules[i] is None
            if self.rules
            else not isinstance(x, (float, list)) and not hasattr(x, "__array__")
        )
        return constant and not isinstance(x, np.ndarray) and not holds_nodes(x)

    def _run(self, *operands: Array, fixed: Fixed, options: Options) -> Array:
        out = self.forward(*_arguments(operands, fixed), **_private(options))
        if isinstance(out, tuple) or holds_nodes(out):
            raise TypeError(
                f"{self.name} must return one plain number or array, but returned "
                f"{type(out).__name__}. Stack several results into one array, and pass any node "
                "that it uses as an argument."
            )
        return as_floats(out, f"The result of {self.name}")[()]

    def _share(self, i: int, g: Array, out: Array, *operands: Array, **params: Any) -> Array:
        """The cotangent of argument `i`: from its rule, or else from the jvp.

        Pickles refer to this method by its name.
        """
        call = _Call(out, operands, **params)
        if not self.rules:
            return self._by_jvp(i, g, call)
        if (rule := self.rules[i]) is None:
            raise TypeError(
                f"Argument {i} of {self.name} is marked constant (its rule is None), but got a "
                "node that needs a gradient. Give it a rule, or pass plain numbers, such as x.data."
            )
        batch, whose = batch_of(g, out), f"argument {i} of {self.name}"
        if batch and not self.elementwise:
            return np.stack([self._share(i, row, out, *operands, **params) for row in g])
        try:
            cotangent = call.checked(f"The rule for {whose}", rule, _private(g))
        except TypeError as error:
            if not holds_nodes([g, out, *operands]):
                raise
            if self.jvp:
                return self._by_jvp(i, g, call)
            raise TypeError(
                f"The rule for {whose} failed on nodes, which higher orders, jvp and compile pass "
                f"to it. Write it with NumPy's functions. The cause: {error}"
            ) from error
        return _conformed(cotangent, batch, shape_of(operands[i]), shape_of(out), whose)

    def _jvp_by(self, i: int, tangent: Array, call: _Call) -> Array:
        """The jvp, when only argument `i` changes."""
        assert self.jvp is not None
        tangents: list[object] = [np.zeros(shape_of(x))[()] for x in call.operands]
        tangents[i] = tangent
        for j, x in call.fixed.items():
            tangents[j] = 0.0 if isinstance(x, int) else None
        what, shape = f"The jvp of {self.name}", shape_of(call.out)
        change = call.checked(what, self.jvp, tuple(tangents))
        if shape_of(change) != shape:
            raise ValueError(
                f"{what} must return the result's shape {shape}, but returned "
                f"{shape_of(change)}. Reshape or broadcast it."
            )
        return change

    def _by_jvp(self, i: int, g: Array, call: _Call) -> Array:
        """The jvp is linear in its tangent, so its gradient by the tangent is the reverse rule."""
        out, operands, fixed, options = call
        try:
            run = Recording(self._jvp_by, [i, np.ones(shape_of(operands[i])), call], {}, 1)
        except TypeError:  # it takes only plain numbers
            rules = (self._refuse_higher_order,) * (1 + len(operands))
            jacobian = Primitive(self.name, self._jacobian, rules)(
                out, *operands, i=i, fixed=fixed, options=options
            )
            return g * jacobian if self.elementwise else np.tensordot(g, jacobian, np.ndim(out))
        return run.pull({run.outputs[0]: g}, batch=batch_of(g, out))[0]

    def _jacobian(self, out: Array, *operands: Array, i: int, **params: Any) -> Array:
        """The Jacobian by argument `i`, from one call of the jvp for each of its elements."""
        call = _Call(out, operands, **params)
        shape, size = shape_of(operands[i]), np.size(operands[i])
        if self.elementwise:
            return self._jvp_by(i, np.ones(shape)[()], call)
        check_dense_size(f"The Jacobian of {self.name}", np.size(out), size, MAX_ELEMENTS)
        jacobian = np.empty((*shape_of(out), size))
        for j in range(size):
            jacobian[..., j] = self._jvp_by(i, np.eye(1, size, j).reshape(shape)[()], call)
        return jacobian.reshape(shape_of(out) + shape)

    def _refuse_higher_order(self, *args: object, **params: object) -> None:
        raise TypeError(
            f"The jvp of {self.name} failed on nodes, which higher orders pass to it. Write it "
            "with NumPy's functions."
        )


class _Call(NamedTuple):
    """The result and the arguments of one call of a user's operation."""

    out: Array
    operands: Sequence[Array]
    fixed: Fixed
    options: Options

    def checked(self, what: str, rule: Rule, first: object) -> Array:
        """What a user's rule or jvp returns for this call, as a float node or array."""
        out, operands, fixed, options = self
        recording = holds_nodes([first, out, *operands])
        out = np.float64(out) if type(out) is float else _private(out)
        result = rule(first, out, *_arguments(operands, fixed), **_private(options))
        if result is None or (holds_nodes(result) and not recording):
            raise TypeError(
                f"{what} must return numbers, but returned {result!r}. "
                "Check its return statement, and pass any node that it uses as an argument."
            )
        if holds_nodes(result):
            return as_operand(result)
        return as_floats(result, f"{what}'s result")[()]


def _private(x: Argument) -> Argument:
    """Users' functions get copies, because they may write to their arguments."""
    if isinstance(x, dict):
        return {key: _private(item) for key, item in x.items()}  # type: ignore[return-value]
    return x.copy() if isinstance(x, (np.ndarray, list, Tensor)) else x  # type: ignore[return-value]


def _arguments(operands: Sequence[Array], fixed: Fixed) -> list[object]:
    return [_private(fixed.get(i, x)) for i, x in enumerate(operands)]


def _conformed(cotangent: Array, batch: Shape, operand: Shape, out: Shape, whose: str) -> Array:
    """A rule's result, which may have the argument's shape or the one that it was broadcast to."""
    shape = shape_of(cotangent)
    broadcasts = len(out) >= len(operand) and all(
        n in (1, m) for n, m in zip(operand[::-1], out[::-1], strict=False)
    )
    if shape == batch + operand or (broadcasts and shape == batch + out):
        return cotangent
    if shape == () and not batch:
        return np.broadcast_to(cotangent, operand)
    raise ValueError(
        f"The rule for {whose} must return that argument's shape {operand}, but returned {shape}. "
        "Sum or reshape the result in the rule."
    )
