"""Python's and NumPy's protocols for a node: dispatch, conversion, copying and pickling."""

from __future__ import annotations

import copy
import sys
from collections.abc import Hashable
from typing import Any, NoReturn, Self, cast

import numpy as np

from ...advice import NODE_ATTRIBUTES
from .. import door
from ..node import Node, tick
from ..support.collector import reveal
from ..support.messages import lost_gradient, refusal, warn
from ..support.modes import current, unrepeatable
from ..support.operands import FOREIGN, Foreignness, IsComplex, Pair
from ..support.reading import REAL, Leaf, data_of, latest, shape_of
from ..support.registry import FUNCTIONS, dispatch, display_name, unsupported

# The keys of FUNCTIONS whose results may be, or share their elements with, an argument.
VIEWS: set[object] = set()

WRITABLE_ARRAYS = (
    "make the array with np.zeros(shape, like=node), or `import autograd_lite.numpy as np`"
)


def apply(key: Hashable, args: tuple[object, ...], options: dict[str, Any]) -> Any:
    """Call the node version of a function. It honours `out`, and copies wherever NumPy would."""
    if options and (out := options.pop("out", None)) is not None:
        return _into(out, key, args, options)
    for x in args:
        if FOREIGN[type(x)]:
            return FUNCTIONS[Foreignness](key, args, options)
    start = tick()
    try:
        result = dispatch(key, args, options)
    except IsComplex:
        return dispatch(complex, (key, args, options), {})
    if isinstance(result, Node) and result.shape and key not in VIEWS:
        shared = result._link is not None or result._serial < start
        return FUNCTIONS[np.copy](result) if shared else result
    return result


def _into(out: Any, key: Hashable, args: tuple[object, ...], options: dict[str, Any]) -> object:
    targets = out if isinstance(out, tuple) else (out,)
    if isinstance(targets[0], Pair):
        return dispatch(complex, (key, args, options | {"out": out}), {})
    if not all(x is None or (isinstance(x, Node) and x.shape) for x in targets):
        message = (
            f"{display_name(key)} cannot write a node into a plain array (`array += node` or "
            f"`out=`). Write `array = array + node`, or {WRITABLE_ARRAYS}."
        )
        raise refusal(TypeError(message))
    elementwise = isinstance(key, np.ufunc) and key.signature is None
    where = options.pop("where", None) if elementwise else None
    found = dispatch(key, args, options)
    pairs = list(zip(targets, found if len(targets) > 1 else [found], strict=True))
    for target, result in pairs:
        if target is None:
            continue
        shape = np.broadcast_shapes(target.shape, shape_of(result)) if elementwise else None
        if target.shape != (shape or shape_of(result)):
            raise ValueError(
                f"The result of {display_name(key)} has the shape {shape_of(result)}, which does "
                f"not fit into an `out` of shape {target.shape}."
            )
        target[...] = result if where is None else np.where(where, result, target)
    filled = tuple(result if target is None else target for target, result in pairs)
    return filled if len(filled) > 1 else filled[0]


def key_of(ufunc: np.ufunc, how: str) -> Hashable:
    """Return a ufunc's key in FUNCTIONS. Identity decides, since a user's may have NumPy's name."""
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        return ufunc if how == "__call__" else f"numpy.{name}.{how}"
    special = sys.modules.get("scipy.special._ufuncs")
    if getattr(special, name, None) is ufunc:
        return f"scipy.special.{name}" + ("" if how == "__call__" else f".{how}")
    raise unsupported(f"The ufunc {name!r}")


def with_precision(operands: tuple[Any, ...], options: dict[str, Any]) -> tuple[object, ...]:
    """Remove a float or complex `dtype` from a ufunc's options, and cast the operands to it."""
    dtype = options.get("dtype")
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        return operands
    options.pop("dtype", None)
    return operands if dtype is None else tuple(apply(np.astype, (x, dtype), {}) for x in operands)


def apply_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[object, ...], options: dict[str, Any]
) -> Any:
    """Apply a ufunc, or one of its methods such as `reduce`, to any operands."""
    if method != "__call__" or FOREIGN[type(inputs[0])] or FOREIGN[type(inputs[-1])]:
        return apply(key_of(ufunc, method), inputs, options)
    if not options and (function := FUNCTIONS.get(ufunc)) is not None:
        try:
            return function(*inputs)
        except IsComplex:
            return dispatch(complex, (ufunc, inputs, options), {})
    inputs = with_precision(inputs, options)
    if ufunc.signature is None and options.keys() - ({"out", "where"} if "out" in options else ()):
        message = (
            f"On nodes, np.{ufunc.__name__} takes only `out` and a float `dtype`, but got "
            f"{', '.join(options)}. Use np.where to select, and .astype to round."
        )
        raise refusal(TypeError(message))
    return apply(key_of(ufunc, method), inputs, options)


door.function, door.ufunc = apply, apply_ufunc


class Protocols(Node):
    """The special methods that Python and NumPy call on a node."""

    __slots__ = ()
    __pandas_priority__ = __array_priority__ = 5000  # so that pandas leaves `series * node` to us
    _role = REAL

    @property
    def label(self) -> str:
        """A name for pictures. Can be assigned."""
        return getattr(self, "_label", None) or ""

    @label.setter
    def label(self, label: str) -> None:
        self._label = label
        if type(label) is not str:
            reveal(self, label)

    @property
    def parents(self) -> tuple[Any, ...]:
        """The nodes that this one was computed from, in the order of its operands."""
        operands = [x for x in latest(self)._operands if isinstance(x, Node)]
        return tuple([x if x._link is None else x._link.as_first_made(x) for x in operands])

    def item(self, *index: Any) -> float:
        """Return the only element, or the one at `index`. In a transform it keeps its gradient."""
        if index:
            where, this = index[0] if len(index) == 1 else index, cast(Any, self)
            return (this[where] if type(where) is tuple else this.ravel()[where]).item()
        if self.size != 1:
            raise ValueError(f".item() needs one element, but the shape is {self.shape}. Use .data")
        transform = current().transform
        if transform is not None and (number := transform.item(self)) is not None:
            return number
        unrepeatable(".item()")
        return float(np.asarray(data_of(self)).item())

    def zero_grad(self) -> None:
        """Set `.grad` to zero."""
        if not current().ordinary:
            unrepeatable("zero_grad()")
        latest(self)._grad = None

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> Any:
        return apply_ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self,
        function: Hashable,
        types: object,
        args: tuple[object, ...],
        options: dict[str, object],
    ) -> Any:
        return apply(function, args, options)

    def __bool__(self) -> bool:
        outcome = bool(data_of(self))
        if (trace := current().trace) is not None:
            trace.guard(latest(self) if self.dtype == bool else self != 0, outcome)
        return outcome

    def __float__(self) -> float:
        raise lost_gradient(
            "Turning a node into a plain number",
            "Write v for float(v). Use np.exp(v) for math.exp(v), or `from autograd_lite import "
            f"math`. For `array[i] = v`, use np.stack([...]), or {WRITABLE_ARRAYS}. v.data "
            "leaves the graph.",
        )

    def __int__(self) -> int:
        number = self.item() if current().transform is not None else self.__float__()
        return int(number)

    def __format__(self, spec: str) -> str:
        if spec and (trace := current().trace) is not None:
            trace.show(self)
        return format(data_of(self), spec) if spec else str(self)

    def __repr__(self) -> str:
        if (trace := current().trace) is not None:
            trace.show(self)
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._numbers}, grad={float(self._grad or 0.0)}{label})"

    def _is_given(self) -> bool:
        """Whether this is a leaf that a user made."""
        return not self._operands and self._leaf is Leaf.GIVEN and self._link is None

    def __reduce__(self) -> tuple[object, ...]:
        node = latest(self)
        if node.op is not None:
            message = (
                f"Only leaves can be copied or pickled, but this node is the result of {node.op}. "
                "Copy the leaves and compute it again, or keep its .data."
            )
            raise refusal(TypeError(message))
        if node._leaf is Leaf.ARGUMENT and current().transform is not None:
            warn("A pickled argument is cut off from its gradient. To copy it, use x.copy().")
        unrepeatable("Copying a parameter")
        state = (getattr(node, "node_class", type(node)), node._numbers, node._grad, self.label)
        return door.restored_leaf, state, getattr(self, "__dict__", None)

    def __copy__(self) -> Self:
        return self.__deepcopy__(None)

    def __deepcopy__(self, memo: dict[int, object] | None) -> Self:
        inside = current().transform is not None and not self._is_given()
        if inside or (self.op is None and self._leaf is Leaf.ARGUMENT):  # in any thread
            return FUNCTIONS[np.copy](self)  # it stands for an array, so its copy needs a gradient
        return copy._reconstruct(self, memo, *self.__reduce_ex__(4))  # type: ignore[attr-defined]

    def __dir__(self) -> list[str]:
        return [x for x in super().__dir__() if x not in NODE_ATTRIBUTES or hasattr(self, x)]


class _Missing:
    """An attribute that nodes lack, whose error suggests ours. `__getattr__` would be slower."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, node: Node | None, kind: type) -> object:
        if self.name in getattr(node, "__dict__", ()):  # a subclass may use the name
            return vars(node)[self.name]
        self.refuse(kind)

    def __set__(self, node: Node, value: object) -> None:
        if not hasattr(node, "__dict__"):
            self.refuse(type(node))
        vars(node)[self.name] = value

    def refuse(self, kind: type) -> NoReturn:
        error = AttributeError(
            f"A {kind.__name__} has no .{self.name}. {NODE_ATTRIBUTES[self.name]}"
        )
        plain = hasattr(np.ndarray, self.name) or hasattr(float, self.name)
        raise refusal(error) if plain else error


for _name in NODE_ATTRIBUTES:
    setattr(Protocols, _name, _Missing(_name))
