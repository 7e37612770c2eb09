"""The one mechanism for foreign arrays: do each operation on the real thing too.

A Shadowed node is a handle on an ordinary one, beside a foreign array of its shape. Each operation
runs first on *shadows*, foreign arrays that hold the nodes' numbers. That result gives the labels,
the mask and the shape, and is a check on the node that meanings.py computes.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np

from ...core.float_errors import quietly
from ...core.messages import refusal, user_line
from ...core.modes import current
from ...core.node import REAL, Array, Leaf, Node, data_of, latest
from ...core.operands import FOREIGN, as_operand
from ...core.tensor import Tensor

Function = Callable[..., Any]
Options = Mapping[str, object]
# What a node's labels depend on that may differ between the calls of a compiled function.
Basis = frozenset[object]

Result = TypeVar("Result")

_AS_TENSORS = ContextVar("autograd_lite_as_tensors", default=False)
_PACKAGE = __name__.partition(".")[0]
_POSITIONAL = tuple(f"{_PACKAGE}.{part}." for part in ("ops", "nn", "bayes", "scipy", "viz"))
_PASSING = (
    "numpy",
    "pandas",
    f"{_PACKAGE}.core.",
    f"{_PACKAGE}.arrays.",
    f"{_PACKAGE}.tracing.proxies",
    f"{_PACKAGE}.scipy.special",
)


class Shadowed(Tensor):
    """`_link` leads the rest of the library to the ordinary node."""

    __slots__ = ()
    _link: Shadow


FOREIGN[Shadowed] = True


class Shadow:
    """A Shadowed node's ordinary node, and the foreign array whose labels or mask it has."""

    def __init__(self, node: Tensor, template: object, basis: Basis) -> None:
        self.node, self.template, self.basis = node, template, basis

    def latest(self, handle: Shadowed) -> Node:
        """The ordinary node, unless a mask would be lost."""
        if is_masked(self.template):
            refuse("This use", self.template)
        return latest(self.node)

    def is_plain(self) -> bool:
        return False

    is_unwritten = is_plain


class Labels:
    """The labels of a compiled call's arguments. A trace that reads any of them sets `pinned`."""

    def __init__(self, leaves: Iterable[object]) -> None:
        self.axes, self.names = self._of(leaves)
        self.pinned = False
        first = [next(j for j, b in enumerate(self.axes) if a.equals(b)) for a in self.axes]
        self.pairs = [(i, j) for i, j in enumerate(first) if i != j]

    @staticmethod
    def _of(leaves: Iterable[object]) -> tuple[list[Any], list[object]]:
        labelled = [x for x in map(template_of, leaves) if is_labelled(x)]
        names = [x.name for x in labelled if x.ndim == 1]
        return [axis for x in labelled for axis in x.axes], names

    def hold(self, leaves: Iterable[object]) -> bool:
        """Whether the trace is right for another call. Unless pinned, equal axes must stay so."""
        axes, names = self._of(leaves)
        if self.pinned:
            return names == self.names and all(map(lambda a, b: a.equals(b), axes, self.axes))
        return all(axes[i].equals(axes[j]) for i, j in self.pairs)


class Labelled:
    """A compiled function's result that has labels, which then belong to its program."""

    def __init__(self, result: Any) -> None:
        pin(basis_of(result))
        self.node, self.template = latest(numbers_in(result)), template_of(result)

    def wrap(self, numbers: Any) -> object:
        """The result of a later call."""
        return (dressed_as if isinstance(numbers, Node) else around)(numbers, self.template)

    def unwrap(self, result: object) -> object:
        """The numbers in what an uncompiled run gave."""
        return data_of(numbers_in(result))


def basis_of(*operands: object) -> Basis:
    """All that the labels of these operands depend on."""
    return frozenset().union(*(x._link.basis for x in operands if type(x) is Shadowed))


def is_rearranged(x: object) -> bool:
    """Whether its elements were picked by position, so that its axes are no argument's own."""
    return any(type(source) is object for source in basis_of(x))


def pin(basis: Basis) -> None:
    """Make the trace hold only for the labels that it has seen."""
    for source in basis:
        if isinstance(source, Labels):
            source.pinned = True
        elif isinstance(source, Node) and (trace := current().trace) is not None:
            trace.guard(source, source._numbers)


def template_of(x: object) -> Any:
    """The foreign array that `x` is, or stands for; else None."""
    return x._link.template if type(x) is Shadowed else x if FOREIGN[type(x)] else None


def is_labelled(x: object) -> bool:
    """Whether a plain object is a Series or a data frame."""
    return FOREIGN[type(x)] and not isinstance(x, np.ndarray)


def is_masked(x: object) -> bool:
    """Whether a plain object hides some of its elements."""
    return FOREIGN[type(x)] and isinstance(x, np.ndarray) and np.ma.is_masked(x)


def numbers_in(x: object) -> Any:
    """A foreign array's elements by position, masked ones too, as an array or an ordinary node."""
    if type(x) is Shadowed:
        return x._link.node
    if not FOREIGN[type(x)]:
        return x
    if not np.ndim(x):  # type: ignore[arg-type]
        return as_operand(x)
    array = np.asarray(x)
    return array if array.dtype.kind == "c" else as_operand(array)


def positional(x: object) -> Any:
    """An argument as NumPy would see it, were it a plain array. A mask is refused."""
    if type(x) in (list, tuple):
        return type(x)(map(positional, x))  # type: ignore[call-arg, call-overload]
    if is_masked(template := template_of(x)):
        refuse("This use", template)
    return numbers_in(x)


def around(numbers: np.ndarray, template: Any) -> Any:
    """A foreign array like `template` that holds these numbers."""
    if isinstance(template, np.ndarray):
        return np.ma.array(numbers, mask=np.ma.getmask(template).copy())
    if template.ndim == 1:
        return template._constructor(numbers, template.index, name=template.name, copy=False)
    return template._constructor(numbers, template.index, template.columns, copy=False)


def shadow(x: object) -> Any:
    """What `x` would be in a run on plain numbers, in memory of its own."""
    if type(x) in (list, tuple):
        return type(x)(map(shadow, x))  # type: ignore[call-arg, call-overload]
    if type(x) is Shadowed:
        return around(np.array(data_of(x._link.node)), x._link.template)
    return np.array(data_of(x))[()] if isinstance(x, Node) else x


def dressed_as(node: Any, original: object, basis: Basis = frozenset()) -> Any:
    """`node`, acting as `original` does if that is a foreign array, or stands for one."""
    template = template_of(original)
    if template is None or not isinstance(node, Tensor) or type(node) is Shadowed:
        return node
    handle = Node.__new__(Shadowed)
    handle._become_leaf(node._numbers, Leaf.CONSTANT)
    handle._link = Shadow(node, template, basis | basis_of(original))
    return handle


def stands_for_plain(node: Any) -> bool:
    """Whether a run on plain numbers exists in which this is no node: false of a user's Tensor."""
    return not _AS_TENSORS.get() and (current().differentiating or not node._role & REAL)


def as_tensors(run: Callable[[], Result]) -> Result:
    """Run a function as one written for Tensors, in which a frame's sum is one number."""
    token = _AS_TENSORS.set(True)
    try:
        return run()
    finally:
        _AS_TENSORS.reset(token)


def refuse(what: str, template: object) -> NoReturn:
    """Say that a foreign array cannot be followed here. A compiled function runs uncompiled."""
    kind = type(template).__name__
    if is_labelled(template):
        remedy = "Do that step before the node enters, or go on by position with .to_numpy()"
    else:
        kind, remedy = "masked array", "Go on with .filled(value) or .compressed()"
    message = f"{what} of a {kind} at {user_line()} is not supported on nodes. {remedy}"
    if (trace := current().trace) is not None:
        trace.give_up(message[0].lower() + message[1:])
    raise refusal(TypeError(message + "."))


def _caller() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_PASSING):
        frame = frame.f_back
    return frame


def called_by_position() -> bool:
    """Whether one of our own formulas asks. They take any array by position, as SciPy's do."""
    return str(_caller().f_globals.get("__name__")).startswith(_POSITIONAL)


def follow(
    name: str,
    call: Function,
    args: Sequence[object],
    options: Options,
    meaning: Callable[[Any], object] | None = None,
    basis: Basis | None = None,
) -> Any:
    """`call` on nodes, as it acts on foreign arrays. `meaning(result on shadows)` computes that.

    With no `meaning`, or where the foreign array would raise, the call has NumPy's meaning.
    """

    def by_position(read: Function = positional) -> Any:
        return call(*map(read, args), **{key: read(x) for key, x in options.items()})

    if "out" in options or called_by_position():
        return by_position()
    try:
        plain = quietly(by_position, shadow)
    except Warning:
        raise
    except Exception:
        pin(basis_of(*args))  # with other labels it might not have raised
        return by_position()
    found = by_position() if meaning is None else meaning(plain)
    if not isinstance(found, Node):
        return plain if isinstance(found, (np.ndarray, np.generic, int)) else found
    if found.shape != np.shape(plain):
        if is_labelled(plain) and found.size != plain.size and not stands_for_plain(found):
            return found  # see `reduced` in meanings.py
        if found.size != np.size(plain):
            refuse(name, _first_template(args))
        found = found.reshape(np.shape(plain))  # type: ignore[attr-defined]
    if not _agree(found, plain, args):
        refuse(name, _first_template(args))
    return dressed_as(found, plain, basis_of(*args) if basis is None else basis)


def _first_template(args: Sequence[object]) -> object:
    return next(x for x in map(template_of, args) if x is not None)


def _size(x: object) -> float:
    sizes = abs(np.asarray(data_of(numbers_in(x)), float))
    return float(np.max(sizes, initial=0, where=np.isfinite(sizes)))


@np.errstate(all="ignore")
def _agree(node: Node, plain: Any, args: Sequence[object]) -> bool:
    """Whether the numbers match, to rounding. This catches options that a meaning overlooks."""
    if plain is np.ma.masked:
        return False
    found, expected = data_of(node), np.asarray(numbers_in(plain), float)
    if is_masked(plain):
        found = np.where(np.ma.getmask(plain), expected, found)
    if np.all(found == expected):
        return True
    arrays = [x for x in args if isinstance(x, (Node, np.ndarray)) or FOREIGN[type(x)]]
    single = any(getattr(numbers_in(x), "dtype", None) == np.float32 for x in arrays)
    tolerance = 1e-3 if single else 1e-8
    slack = tolerance * np.prod([1 + _size(x) for x in arrays])  # a sum may cancel
    return np.allclose(found, expected, tolerance, slack, equal_nan=True)


def gathered(numbers: Array, positions: np.ndarray) -> Array:
    """The elements at these flat positions, by a slice if they are evenly spaced."""
    flat = np.ravel(numbers)
    if positions.ndim == 0:
        return flat[int(positions)]
    steps = np.diff(positions.ravel())
    if steps.size and steps[0] > 0 and np.all(steps == steps[0]):
        flat = flat[int(positions.flat[0]) : int(positions.flat[-1]) + 1 : int(steps[0])]
        return flat if positions.ndim == 1 else flat.reshape(positions.shape)
    return flat[positions]
