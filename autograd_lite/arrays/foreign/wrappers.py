"""Wrapping a node so that it acts like a pandas object or a masked array.

A ForeignTensor pairs an ordinary node with a *template*, which is a foreign array of the same
shape. Each call first runs on *concrete* foreign arrays that hold the nodes' numbers. That result
supplies the labels, the mask and the shape. It also checks the node that operations.py computes.

A compiled program is normally reused for arguments with other row labels. If a trace depends on the
labels, it *pins* them, and the program is then used only for those labels.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np

from ...core.node import Node
from ...core.support.callers import asked_by_user
from ...core.support.float_errors import quietly
from ...core.support.messages import refusal, user_line
from ...core.support.modes import current
from ...core.support.operands import FOREIGN, Pair, as_operand, map_nested
from ...core.support.reading import REAL, Leaf, data_of, latest, shape_of
from ...core.support.registry import FUNCTIONS
from ...core.tensor import Tensor
from ..memory import Link

Function = Callable[..., Any]
Arguments = Sequence[Any]
Options = Mapping[str, Any]
# The sources of a node's labels that may differ between the calls of a compiled function.
Basis = frozenset[object]

Result = TypeVar("Result")

_AS_TENSORS = ContextVar("autograd_lite_as_tensors", default=False)
_PACKAGE = __name__.partition(".")[0]
_POSITIONAL = tuple(f"{_PACKAGE}.{part}." for part in ("ops", "nn", "bayes", "scipy", "viz"))
# These only pass a call on for someone else.
_PASSING = (
    "numpy",
    "pandas",
    *(f"{_PACKAGE}.{part}" for part in ("core.", "arrays.", "scipy.special")),
    *(f"{_PACKAGE}.tracing.{part}" for part in ("proxies", "cache_hits")),
)


class ForeignTensor(Tensor):
    """A Tensor that acts like a foreign array. Its `_link` leads to the ordinary node."""

    __slots__ = ()
    _link: ForeignLink

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """With this, the user's `isinstance` answers as it does on plain numbers."""
        passes = current().transform is not None and asked_by_user()
        return type(self._link.template if passes else self)


WRAPPERS: set[type] = set()  # ForeignTensor, and its complex form once that is loaded


@dataclass(eq=False)
class ForeignLink(Link):
    """A ForeignTensor's ordinary node, and the foreign array whose labels or mask it has."""

    node: Tensor
    template: Any
    basis: Basis

    def latest(self, wrapper: ForeignTensor) -> Node:
        """Return the ordinary node, or raise if that would lose a mask."""
        return latest(positional(wrapper))


class Labels:
    """The labels of a compiled call's arguments. A trace that reads any of them sets `pinned`."""

    def __init__(self, leaves: Iterable[object]) -> None:
        self.axes, self.names = _axes_and_names(leaves)
        self.pinned = False
        first = [next(j for j, b in enumerate(self.axes) if a.equals(b)) for a in self.axes]
        self.pairs = [(i, j) for i, j in enumerate(first) if i != j]

    def hold(self, leaves: Iterable[object]) -> bool:
        """Whether the trace is valid for these arguments. Axes that were equal must still be."""
        axes, names = _axes_and_names(leaves)
        if self.pinned:
            return names == self.names and _are_equal(axes, self.axes)
        return all(axes[i].equals(axes[j]) for i, j in self.pairs)


def _axes_and_names(leaves: Iterable[object]) -> tuple[list[Any], list[object]]:
    labelled = [template_of(x) for x in leaves if is_labelled(x)]
    names = [x.name for x in labelled if x.ndim == 1]
    return [axis for x in labelled for axis in x.axes], names


def _are_equal(axes: Iterable[Any], others: Iterable[Any]) -> bool:
    return all(map(lambda a, b: a.equals(b), axes, others))


def is_aligned(a: Any, b: Any) -> bool:
    """Whether two pandas objects have the same labels on the axes that broadcasting pairs."""
    return a is b or _are_equal(a.axes[::-1], b.axes[::-1])


class Labelled:
    """A compiled function's labelled result. Its labels are pinned and kept with the program."""

    def __init__(self, result: Any) -> None:
        pin(basis_of(result))
        self.node, self.template = latest(result), template_of(result)

    def wrap(self, numbers: Any) -> object:
        """Put the labels on the numbers from a later call."""
        return (dressed_as if isinstance(numbers, Node) else around)(numbers, self.template)

    def unwrap(self, result: object) -> object:
        """Return the numbers in the result of an uncompiled run."""
        return data_of(numbers_in(result))


def basis_of(*operands: Any) -> Basis:
    """Return everything that the labels of these operands depend on."""
    return frozenset().union(*[x._link.basis for x in operands if type(x) in WRAPPERS])


def is_rearranged(x: object) -> bool:
    """Whether `x` was picked out by position, so that its axes differ from any argument's."""
    return object in map(type, basis_of(x))


def pin(basis: Iterable[object]) -> None:
    """Make the trace valid only for the labels that it has seen."""
    for source in basis:
        if isinstance(source, Labels):
            source.pinned = True
        elif isinstance(source, Node) and (trace := current().trace) is not None:
            trace.guard(source, source._numbers)


def template_of(x: Any) -> Any:
    """The foreign array that `x` is, or stands for; else None."""
    return x._link.template if type(x) in WRAPPERS else x if FOREIGN[type(x)] else None


def is_labelled(x: object) -> bool:
    """Whether `x` is, or stands for, a Series or a data frame."""
    return FOREIGN[type(x)] and not isinstance(template_of(x), np.ndarray)


def is_masked(x: object) -> bool:
    """Whether `x` is, or stands for, an array that hides some of its elements."""
    return isinstance(template := template_of(x), np.ndarray) and np.ma.is_masked(template)


def numbers_in(x: Any) -> Any:
    """A foreign array's elements by position, masked ones too, as an array or an ordinary node."""
    if type(x) in WRAPPERS:
        return x._link.node
    if not FOREIGN[type(x)]:
        return x
    if not x.ndim:
        return as_operand(x)
    array = np.asarray(getattr(x, "values", x))  # pandas' own conversion is several times slower
    return array if array.dtype.kind == "c" else as_operand(array)


def positional(x: object) -> Any:
    """Return an argument's numbers without labels, as NumPy would see them. A mask is refused."""
    if is_masked(x):
        refuse("This use", x)
    return numbers_in(x)


def concrete(x: object) -> Any:
    """Return a copy of what `x` would be in a run on plain numbers."""
    if not isinstance(x, (Node, Pair)):
        return x
    numbers = np.array(_plain_numbers(x))
    return around(numbers, template_of(x)) if type(x) in WRAPPERS else numbers[()]


def _plain_numbers(x: object) -> Any:
    inner = numbers_in(x)
    return inner._numbers() if isinstance(inner, Pair) else data_of(inner)  # type: ignore[attr-defined]


def call_on(convert: Function, call: Function, args: Arguments, options: Options) -> Any:
    """Call `call` after converting each argument, including those inside lists and tuples."""
    converted = partial(map_nested, convert)
    return call(*map(converted, args), **{key: converted(x) for key, x in options.items()})


def around(numbers: np.ndarray, template: Any) -> Any:
    """A foreign array like `template` that holds these numbers."""
    if isinstance(template, np.ndarray):
        return np.ma.array(numbers, mask=np.ma.getmask(template).copy())
    if template.ndim == 1:
        return template._constructor(numbers, template.index, name=template.name, copy=False)
    return template._constructor(numbers, *template.axes, copy=False)


def dressed_as(node: Any, original: object, basis: Basis = frozenset()) -> Any:
    """Give `node` the labels or the mask of `original`, if that has any."""
    template = template_of(original)
    if template is None or type(node) in WRAPPERS:
        return node
    link = ForeignLink(node, template, basis | basis_of(original))
    if isinstance(node, Tensor):
        wrapper = Node.__new__(ForeignTensor)
        wrapper._become_leaf(node._numbers, Leaf.CONSTANT)
        wrapper._link = link
        return wrapper
    if not (isinstance(node, Pair) and shape_of(node)):
        return node
    if is_masked(template):
        refuse("A complex function", template)
    return FUNCTIONS[ForeignLink](link) if is_labelled(template) else node


def stands_for_plain(node: Any) -> bool:
    """Whether a run on plain numbers exists in which this is no node: false of a user's Tensor."""
    parts = (node.real, node.imag) if isinstance(node, Pair) else (node,)
    is_users = any(getattr(part, "_role", 0) & REAL for part in parts)
    return not _AS_TENSORS.get() and (current().differentiating or not is_users)


def as_tensors(run: Callable[[], Result]) -> Result:
    """Run a function as one written for Tensors, in which a frame's sum is one number."""
    token = _AS_TENSORS.set(True)
    try:
        return run()
    finally:
        _AS_TENSORS.reset(token)


def refuse(what: str, *operands: object) -> NoReturn:
    """Raise the error for an unsupported use of a foreign array. `compile` then runs uncompiled."""
    template = next(template_of(x) for x in operands if FOREIGN[type(x)])
    kind = type(template).__name__
    if is_labelled(template):
        remedy = "Do that step before the node enters, or go on by position with .to_numpy()"
    else:
        kind, remedy = "masked array", "Go on with .filled(value) or .compressed()"
    message = f"{what} of a {kind} at {user_line()} is not supported on nodes. {remedy}"
    if (trace := current().trace) is not None:
        trace.give_up(message[0].lower() + message[1:])
    raise refusal(TypeError(message + "."))


def called_by_position() -> bool:
    """Whether the caller is one of our own functions, which ignore labels as SciPy's do."""
    frame = sys._getframe(1)
    while (module := str(frame.f_globals.get("__name__"))).startswith(_PASSING) and frame.f_back:
        frame = frame.f_back
    return module.startswith(_POSITIONAL)


def follow(
    name: str,
    call: Function,
    args: Arguments,
    options: Options,
    on_nodes: Callable[[Any], object] | None = None,
    basis: Basis | None = None,
) -> Any:
    """Run `call` on concrete foreign arrays, compute the same with nodes, and compare the two.

    `on_nodes` takes the concrete result and returns the node. If it is not given, or if the
    concrete call raises, `call` ignores labels and has NumPy's meaning.
    """

    def run(convert: Function) -> Any:
        return call_on(convert, call, args, options)

    if "out" in options or called_by_position():
        return run(positional)
    try:
        expected = quietly(run, concrete)
    except Warning:
        raise
    except Exception:
        pin(basis_of(*args))  # with other labels it might not have raised
        return run(positional)
    found: Any = on_nodes(expected) if on_nodes else run(positional)
    if not isinstance(found, (Node, Pair)):
        return expected if isinstance(found, (np.ndarray, np.generic, int)) else found
    if math.prod(shape_of(found)) != np.size(expected):
        if is_labelled(expected) and not stands_for_plain(found):
            return found  # see `reduced` in operations.py
        refuse(name, *args)
    if shape_of(found) != np.shape(expected):
        found = np.reshape(found, np.shape(expected))  # type: ignore[call-overload]
    if not quietly(_agree, found, expected, args):
        refuse(name, *args)
    return dressed_as(found, expected, basis_of(*args) if basis is None else basis)


def _agree(node: object, result: Any, args: Arguments) -> bool:
    """Whether the numbers match, to rounding. This catches options that an operation overlooks."""
    if result is np.ma.masked:
        return False
    found = np.asarray(_plain_numbers(node))
    expected = np.asarray(numbers_in(result), np.result_type(found, float))
    differs = found != expected
    if is_masked(result):
        differs &= ~result.mask
    if not differs.any():
        return True
    found, expected = found[differs], expected[differs]
    if np.isnan([found, expected]).all():
        return True
    arrays = [
        _plain_numbers(x) for x in args if isinstance(x, (Node, Pair, np.ndarray)) or is_labelled(x)
    ]
    tolerance = 1e-3 if any(np.result_type(x).char in "fF" for x in arrays) else 1e-8
    sizes = [np.max(np.abs(x), initial=0, where=np.isfinite(x)) + 1.0 for x in arrays]
    slack = tolerance * np.prod(sizes)  # a sum may cancel
    return np.allclose(found, expected, tolerance, slack, equal_nan=True)
