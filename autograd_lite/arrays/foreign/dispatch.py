"""Choosing the operation for each operator, function and attribute of a foreign array."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ...core.interface.protocols import Protocols, apply
from ...core.support.messages import refusal
from ...core.support.modes import current
from ...core.support.operands import FOREIGN, Foreignness
from ...core.support.registry import OPERATORS, display_name, function_of, implements
from ...core.tensor import Tensor
from ..attributes import as_list
from .operations import REDUCTIONS, elementwise, indexed, moved, positionwise, product, reduced
from .wrappers import (
    WRAPPERS,
    Arguments,
    ForeignTensor,
    Function,
    Options,
    basis_of,
    call_on,
    dressed_as,
    follow,
    is_aligned,
    is_labelled,
    is_masked,
    is_rearranged,
    numbers_in,
    pin,
    positional,
    refuse,
    template_of,
)

# The methods that only select and rearrange elements, and what they select by.
_MOVES = {
    **dict.fromkeys(["copy", "to_frame"], "column"),
    **dict.fromkeys(
        ["iloc", "iat", "head", "tail", "take", "repeat", "squeeze", "transpose"], "position"
    ),
    **dict.fromkeys(["reshape", "ravel", "flatten", "swapaxes", "compressed"], "position"),
    **dict.fromkeys(["loc", "at", "get", "xs", "reindex", "reindex_like"], "label"),
    **dict.fromkeys(
        ["sort_index", "drop", "shift", "rename", "rename_axis", "reset_index"], "label"
    ),
}
_DESCRIPTIONS = {"index", "columns", "name", "axes", "keys", "empty", "mask", "fill_value"}
# pandas' methods that work position by position. The real call shows if an option was overlooked.
_FORMULAS: dict[str, Function] = {
    "clip": lambda x, lower=None, upper=None, **_: np.clip(x, lower, upper),
    "where": lambda x, cond, other=np.nan, **_: np.where(cond, x, other),
    "mask": lambda x, cond, other=np.nan, **_: np.where(cond, other, x),
}


@implements(Foreignness)
def _call(key: Any, args: Arguments, options: Options, infix: bool = False) -> Any:
    """Handle a function call from the core that has a foreign array among its arguments."""
    for x in args:
        if callable(handler := FOREIGN[type(x)]):
            return handler(key, args, options, infix)
    key = function_of(key)
    name, short = display_name(key), key.__name__
    if isinstance(key, np.ufunc):
        if options or not (key is np.matmul or key.signature is None):
            return follow(name, key, args, options)
        # A foreign array's operators differ from its ufuncs, as in which labels they accept.
        call = getattr(operator, f"__{OPERATORS[key]}__") if infix and key in OPERATORS else key
        return (product if key is np.matmul else elementwise)(name, call, args)
    in_numpy = getattr(np, short, None) is key
    if in_numpy and args and type(args[0]) in WRAPPERS:
        short = {"amin": "min", "amax": "max", "around": "round"}.get(short, short)
        if short in REDUCTIONS:
            return reduced(short, getattr(np, short), args, options)
        if short in ("clip", "round"):
            return positionwise(name, key, args, options, key)
        if short in _MOVES and is_masked(args[0]):
            return moved(name, key, args, options, "position")
        if short in ("shape", "ndim", "size"):
            return key(numbers_in(args[0]), *args[1:])
    if isinstance(getattr(key, "__self__", None), np.ufunc) and short != "at":
        return follow(name, key, args, options, lambda _: _ufunc_method(key, args, options))
    if key is np.full or not hasattr(key, "_implementation"):
        # Constructors, and an ndarray's own methods, take a foreign argument by position.
        return call_on(positional, lambda *args: apply(key, args, dict(options)), args, {})
    return follow(name, key, args, options)


def _ufunc_method(method: Function, args: Arguments, options: Options) -> object:
    """Apply a method such as np.add.reduce. NaNs are refused, because pandas may skip them."""
    if is_labelled(args[0]) and np.any(np.isnan(numbers_in(args[0]))):
        refuse(f"A ufunc's {method.__name__}, with a NaN,", *args)
    return call_on(positional, method, args, options)


def _fillna(x: Any, value: Any) -> object:
    if np.ndim(value) or isinstance(value, dict):
        refuse(".fillna with several values", x)
    node = numbers_in(x)
    return dressed_as(np.where(np.isnan(node), value, node), x)


def _filled(x: Any, fill_value: Any = None) -> object:
    value = x.fill_value if fill_value is None else fill_value
    return np.where(x.mask, value, numbers_in(x))


def _count(x: Any, *args: object, **options: object) -> object:
    count = x.notna().sum if is_labelled(x) else template_of(x).count
    return count(*args, **options)


def _flexible(call: Function) -> Function:
    """A method such as `.sub`, which can pair a Series with a frame's rows."""

    def method(x: Any, other: Any, axis: object = None) -> object:
        by_rows = axis in (0, "index") and x.ndim == 2 and np.ndim(other) == 1
        return call(x.T, other).T if by_rows else call(x, other)

    return method


# The methods that are composed of other operations.
_COMPOSED: dict[str, Function] = {
    "to_numpy": lambda x, dtype=None, copy=False: numbers_in(x).astype(dtype or x.dtype),
    "abs": abs,
    "dot": lambda x, other: product(".dot", lambda x, other: x.dot(other), (x, other)),
    "filled": _filled,
    "fillna": _fillna,
    "dropna": lambda x: x[x.notna().all(axis=1) if x.ndim == 2 else x.notna()],
    "diff": lambda x, periods=1: x - x.shift(periods),
    "count": _count,
    **dict.fromkeys(["isna", "isnull"], lambda x: np.isnan(x)),
    **dict.fromkeys(["notna", "notnull"], lambda x: ~np.isnan(x)),
    **{
        name: _flexible(getattr(operator, name)) for name in ("add", "sub", "mul", "truediv", "pow")
    },
    "div": _flexible(operator.truediv),
}


def _call_method(name: str, /, *args: Any, **options: object) -> object:
    """One of the foreign array's methods. `args` starts with the node."""
    x, shown = args[0], f".{name}"

    def call(x: object, *args: object, **options: object) -> object:
        return getattr(x, name)(*args, **options)

    if name in _COMPOSED:
        try:
            inspect.signature(_COMPOSED[name]).bind(*args, **options)
        except TypeError:
            refuse(f"{shown}, with these options,", x)
        return _COMPOSED[name](*args, **options)
    if name in REDUCTIONS:
        return reduced(name, call, args, options)
    if name in _FORMULAS and is_labelled(x):
        return positionwise(shown, call, args, options, _FORMULAS[name])
    if name in ("clip", "round", "astype", "argsort"):
        return positionwise(shown, call, args, options, call)
    if name in _MOVES:
        unmoved = name == "transpose" and x.ndim == 1
        return moved(shown, call, args, options, "column" if unmoved else _MOVES[name])
    if is_labelled(x) or not hasattr(np.ndarray, name):
        refuse(shown, x)
    getattr(numbers_in(x), name)  # raises if nodes lack it
    return follow(shown, call, args, options)


@dataclass
class _Indexer:
    """`.loc`, `.iloc`, `.at` or `.iat`."""

    x: ForeignTensor
    name: str

    def __getitem__(self, key: object) -> object:
        def call(x: object, key: object) -> object:
            return getattr(x, self.name)[key]

        return moved(f".{self.name}", call, (self.x, key), {}, _MOVES[self.name])


def _attribute(x: Any, name: str) -> object:
    """The foreign array's attribute if it has one by that name; else the ordinary node's."""
    if name[0] == "_":
        return object.__getattribute__(x, name)
    node, template = numbers_in(x), template_of(x)
    if not hasattr(type(template), name):
        if is_labelled(x) and name in template.axes[-1]:
            return x[name]
        return getattr(positional(x) if callable(getattr(Tensor, name, None)) else node, name)
    if name in _DESCRIPTIONS and not (name in _FORMULAS and is_labelled(x)):
        if is_labelled(x) and (name != "columns" or is_rearranged(x)):
            pin(basis_of(x))  # an argument's own columns are in the signature
        return getattr(template, name)
    match name:
        case "data":  # a masked array's is its numbers, with which f goes on computing
            return node.data if current().transform is None else positional(x)
        case "values":
            return node
        case "real":
            return x
        case "T":
            return x.transpose()
        case "loc" | "iloc" | "at" | "iat":
            return _Indexer(x, name)
    return partial(_call_method, name, x)


def _forwarded(name: str) -> property:
    """Make a property that overrides one of Tensor's. `__getattribute__` would be slower."""
    return property(
        partial(_attribute, name=name), lambda x, value: setattr(x._link.node, name, value)
    )


def _in_place(call: Function, x: ForeignTensor, other: object) -> object:
    """Apply `x += other`, which keeps the labels of `x` and is seen through every name for it."""
    result, template = call(x, other), template_of(x)
    if current().transform is None or type(result) is not type(x):
        return result
    if not is_labelled(x):
        if is_rearranged(x):
            refuse("Writing into a part", x)
    elif not is_aligned(template, template_of(result)):
        result = _call_method("reindex_like", result, template)
    x._link = result._link
    return x


def _iterate(x: Any) -> Iterator[object]:
    if not is_labelled(x):
        return Tensor.__iter__(x)
    return iter(x.columns if x.ndim == 2 else as_list(numbers_in(x)))


def _contains(x: Any, item: object) -> bool:
    return item in x.keys() if is_labelled(x) else bool(np.any(x == item))  # noqa: SIM118


def _ufunc(x: object, ufunc: np.ufunc, how: str, *operands: object, **options: object) -> object:
    return _call(ufunc if how == "__call__" else getattr(ufunc, how), operands, options)


def _copy(x: object, memo: object = None) -> object:
    return dressed_as(np.copy(numbers_in(x)), x)


def _operators(ufunc: object, name: str) -> dict[str, Function]:
    """An operator's methods. A comparison has no reflected or augmented one."""
    methods = {name: lambda x, other: _call(ufunc, (x, other), {}, infix=True)}
    if hasattr(operator, f"__i{name}__"):
        methods[f"r{name}"] = lambda x, other: _call(ufunc, (other, x), {}, infix=True)
        methods[f"i{name}"] = lambda x, other: _in_place(getattr(operator, f"__{name}__"), x, other)
    return methods


_SPECIAL: dict[str, object] = {
    "getitem": indexed,
    "setitem": lambda x, key, value: refuse("Writing into the elements", x),
    "iter": _iterate,
    "contains": _contains,
    "getattr": _attribute,
    "copy": _copy,
    "deepcopy": _copy,
    "array_ufunc": _ufunc,
    "array_function": lambda x, key, types, args, options: _call(key, args, options),
    "round": lambda x, digits=0: np.round(x, digits),
    "repr": lambda x: repr(numbers_in(x)),
}
for _key, _name in OPERATORS.items():
    _SPECIAL |= _operators(_key, _name)


def act_as_foreign(kind: type, attributes: set[str]) -> None:
    """Send the operators of a wrapper class, and these attributes, through this file."""
    FOREIGN[kind] = True
    WRAPPERS.add(kind)
    for name, method in _SPECIAL.items():
        setattr(kind, f"__{name}__", method)
    for name in attributes - {"shape", "ndim", "size", "dtype", "item", "scope"}:
        if name[0] != "_":
            setattr(kind, name, _forwarded(name))


act_as_foreign(ForeignTensor, set(dir(Tensor)))


def _refuse_to_be_stored(node: object) -> NoReturn:
    """pandas reads `_hasna` of what it is about to store, and would swallow a TypeError."""
    message = (
        "A plain Series or data frame cannot take a node, as in .fillna(a), .clip(upper=a) or "
        ".where(cond, a). Let the node enter first, as in (s + 0 * a).fillna(a), or use np.where."
    )
    raise refusal(AttributeError(message))


Protocols._hasna = property(_refuse_to_be_stored)  # type: ignore[attr-defined]
