"""Which meaning each operator, function and attribute has when a foreign array takes part."""

from __future__ import annotations

import inspect
import operator
import sys
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core.callers import asked_by_user
from ...core.modes import current
from ...core.operands import Foreignness
from ...core.registry import dispatch, display_name, implements
from ...core.tensor import Tensor
from .meanings import REDUCTIONS, elementwise, indexed, moved, product, reduced
from .shadows import (
    Function,
    Options,
    Shadowed,
    basis_of,
    dressed_as,
    follow,
    is_labelled,
    is_masked,
    is_rearranged,
    numbers_in,
    pin,
    positional,
    refuse,
    template_of,
)

_ARITHMETIC = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.matmul: "matmul",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}
_OPERATORS: dict[object, str] = {
    **_ARITHMETIC,  # type: ignore[dict-item]
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
    np.equal: "eq",
}
# The methods that only pick and arrange elements, and what they go by.
_MOVES = {
    **dict.fromkeys(["T", "transpose", "copy", "to_frame"], "column"),
    **dict.fromkeys(["iloc", "iat", "head", "tail", "take", "repeat", "squeeze"], "position"),
    **dict.fromkeys(["reshape", "ravel", "flatten", "swapaxes", "compressed"], "position"),
    **dict.fromkeys(["loc", "at", "get", "xs", "reindex", "sort_index", "drop", "shift"], "label"),
}
_DESCRIPTIONS = {"index", "columns", "name", "axes", "keys", "empty", "mask", "fill_value"}
_CONVERSIONS = (np.array, np.asarray, np.full)
_TENSOR_OWN = {"shape", "ndim", "size", "dtype", "item", "scope"}


@implements(Foreignness)
def _meeting(key: Any, args: Sequence[Any], options: Options, infix: bool = False) -> Any:
    """What the core calls when a foreign array is among a function's arguments."""
    name, first = display_name(key), args[0] if args else None
    if infix and key in _OPERATORS:
        key = getattr(operator, f"__{_OPERATORS[key]}__")
        return (product if key is operator.matmul else elementwise)(name, key, *args)
    if key is np.matmul and not options:
        return product(name, key, *args)
    if isinstance(key, np.ufunc) and key.signature is None and not options:
        return elementwise(name, key, *args)
    if isinstance(key, str):
        return _meeting(_named(key), args, options)
    short = {"amin": "min", "amax": "max", "around": "round"}.get(key.__name__, key.__name__)
    in_numpy = getattr(np, key.__name__, None) is key
    if type(first) is Shadowed and in_numpy:
        if short in REDUCTIONS:
            return reduced(short, first, args[1:], options, method=False)
        if short in ("clip", "round"):
            return _kept_in_place(name, key, first, *args[1:], **options)
        if short in _MOVES and is_masked(template_of(first)):
            return moved(name, key, first, args[1:], options, "position")
        if short in ("shape", "ndim", "size"):
            return key(numbers_in(first), *args[1:])
    if isinstance(getattr(key, "__self__", None), np.ufunc) and key.__name__ != "at":
        return follow(name, key, args, options, lambda plain: _without_nans(key, args, options))
    if key in _CONVERSIONS or not (isinstance(key, np.ufunc) or hasattr(key, "_implementation")):
        # These, and an ndarray's own methods, take a foreign argument by position.
        return dispatch(key, tuple(map(positional, args)), dict(options))
    return follow(name, key, args, options)


def _named(key: str) -> Function:
    """The ufunc, or the method of one, that a key of FUNCTIONS names."""
    package, *path = key.split(".")
    return operator.attrgetter(".".join(path))(sys.modules[package])


def _without_nans(method: Function, args: Sequence[object], options: Options) -> object:
    """A ufunc's method. pandas turns some into its own reductions, so a NaN must be a guard."""
    if is_labelled(template := template_of(args[0])) and np.any(np.isnan(numbers_in(args[0]))):
        refuse(f"A ufunc's {method.__name__}, with a NaN,", template)
    return method(*map(positional, args), **options)


def _kept_in_place(name: str, call: Function, x: Shadowed, *args: object, **options: object) -> Any:
    """clip, round and their kin, which keep the labels and the mask."""

    def meaning(plain: object) -> object:
        for other in (*args, *options.values()):
            if is_labelled(template := template_of(other)):
                pin(basis_of(x, other))
                if not (template.ndim == x.ndim == 1 and template.index.equals(x.index)):  # type: ignore[attr-defined]
                    refuse(f"{name}, with other labels,", template)
        given = {key: positional(value) for key, value in options.items()}
        bounds = [given.pop(key, None) for key in ("lower", "upper")]
        if any(bound is not None for bound in bounds):
            return np.clip(numbers_in(x), *args, *bounds[len(args) :])  # type: ignore[call-overload]
        return call(numbers_in(x), *map(positional, args), **given)

    return follow(name, call, (x, *args), options, meaning)


def _method(name: str) -> Function:
    return lambda x, *args, **options: getattr(x, name)(*args, **options)


class _Indexer:
    """`.loc` and its kin."""

    def __init__(self, x: Shadowed, name: str) -> None:
        self.x, self.name = x, name

    def __getitem__(self, key: object) -> object:
        def call(x: object, key: object) -> object:
            return getattr(x, self.name)[key]

        return moved(f".{self.name}", call, self.x, (key,), {}, _MOVES[self.name])


def _filled(x: Shadowed, fill_value: Any = None) -> object:
    template = template_of(x)
    value = template.fill_value if fill_value is None else fill_value
    return np.where(np.ma.getmaskarray(template), value, numbers_in(x))


def _without_missing(x: Any, value: Any) -> object:
    if np.ndim(value) or isinstance(value, dict):
        refuse(".fillna with several values", template_of(x))
    return dressed_as(np.where(np.isnan(numbers_in(x)), value, numbers_in(x)), x)


def _flexible(call: Function) -> Function:
    """A method such as `.sub`, which can pair a Series with a frame's rows."""

    def method(x: Shadowed, other: object, axis: object = None) -> object:
        by_rows = axis in (0, "index") and x.ndim == 2 and np.ndim(other) == 1  # type: ignore[arg-type]
        return call(x.T, other).T if by_rows else call(x, other)

    return method


def _call_method(x: Shadowed, name: str, *args: object, **options: object) -> object:
    try:
        inspect.signature(_METHODS[name]).bind(x, *args, **options)
    except TypeError:
        refuse(f".{name}, with these options,", template_of(x))
    return _METHODS[name](x, *args, **options)


_ATTRIBUTES: dict[str, Function] = {
    "values": numbers_in,
    "real": lambda x: x,
}
_METHODS: dict[str, Function] = {
    "to_numpy": lambda x, dtype=None, copy=False: numbers_in(x).astype(dtype or x.dtype),
    "abs": abs,
    "dot": lambda x, other: product(".dot", _method("dot"), x, other),
    "filled": _filled,
    "fillna": _without_missing,
    "dropna": lambda x: x[x.notna().all(axis=1) if x.ndim == 2 else x.notna()],
    "diff": lambda x, periods=1: x - x.shift(periods),
    "count": lambda x, *a, **k: (
        x.notna().sum(*a, **k) if hasattr(x, "iloc") else _count(x, *a, **k)
    ),
    **dict.fromkeys(["isna", "isnull"], lambda x: np.isnan(x)),
    **dict.fromkeys(["notna", "notnull"], lambda x: ~np.isnan(x)),
    **{
        name: _flexible(getattr(operator, name)) for name in ("add", "sub", "mul", "truediv", "pow")
    },
    "div": _flexible(operator.truediv),
}


def _count(x: Shadowed, *args: object, **options: object) -> object:
    return template_of(x).count(*args, **options)


def _attribute(x: Shadowed, name: str) -> object:
    """The foreign array's attribute if it has one by that name; else the ordinary node's."""
    if name == "__class__":
        passes = current().transform is not None and asked_by_user()
        return type(x._link.template) if passes else Shadowed
    if name[0] == "_" or name in _TENSOR_OWN:
        return object.__getattribute__(x, name)
    node, template = x._link.node, template_of(x)
    if not hasattr(type(template), name):
        if is_labelled(template) and name in template.axes[-1]:
            return x[name]
        if hasattr(Tensor, name) and callable(getattr(Tensor, name)):
            return getattr(positional(x), name)
        return getattr(node, name)
    if name == "data":  # a masked array's is its numbers, with which f goes on computing
        inside = current().transform is not None and isinstance(template, np.ma.MaskedArray)
        return positional(x) if inside else node.data
    if name in _DESCRIPTIONS:
        if name != "columns" or is_rearranged(x):  # an argument's own are in the signature
            pin(basis_of(x))
        return getattr(template, name)
    if name in _ATTRIBUTES:
        return _ATTRIBUTES[name](x)
    if name in _METHODS:
        return partial(_call_method, x, name)
    if name in REDUCTIONS:
        return lambda *args, **options: reduced(name, x, args, options, method=True)
    if name in ("clip", "round", "astype", "argsort"):
        return partial(_kept_in_place, f".{name}", _method(name), x)
    if name in ("loc", "iloc", "at", "iat"):
        return _Indexer(x, name)
    if name == "T":
        return _transposed(x, operator.attrgetter("T"))
    if name == "transpose":
        return lambda *axes: _transposed(x, lambda x: x.transpose(*axes))
    if name in _MOVES:
        return lambda *a, **k: moved(f".{name}", _method(name), x, a, k, _MOVES[name])
    if hasattr(np.ndarray, name) and isinstance(template, np.ndarray):
        getattr(node, name)  # raises if nodes lack it
        return lambda *args, **options: follow(f".{name}", _method(name), (x, *args), options)
    return lambda *args, **options: refuse(f".{name}", template)


def _transposed(x: Shadowed, call: Function) -> object:
    # Only a frame's own columns are part of a compiled function's signature.
    return moved(".T", call, x, (), {}, "position" if x.ndim == 2 else "column")


def _assign(x: Shadowed, name: str, value: object) -> None:
    if name[0] == "_" or name in _TENSOR_OWN:
        object.__setattr__(x, name, value)
    else:
        setattr(x._link.node, name, value)


def _write(x: Shadowed, key: Any, value: Any) -> None:
    refuse("Writing into the elements", template_of(x))


def _in_place(call: Function, x: Shadowed, other: object) -> object:
    """`x += other` keeps the labels of `x`, and every name for it sees the change."""
    result, template = call(x, other), template_of(x)
    if current().transform is None or type(result) is not Shadowed:
        return result
    if not is_labelled(template):
        if is_rearranged(x):
            refuse("Writing into a part", template)
    elif not all(
        a.equals(b) for a, b in zip(template.axes, template_of(result).axes, strict=False)
    ):
        result = result.reindex(**dict(zip(["index", "columns"], template.axes, strict=False)))  # type: ignore[attr-defined]
    x._link = result._link
    return x


def _iterate(x: Shadowed) -> Iterator[object]:
    template = template_of(x)
    if not is_labelled(template):
        return map(x.__getitem__, range(len(x)))
    return iter(numbers_in(x) if x.ndim == 1 else x.columns)  # type: ignore[attr-defined]


def _contains(x: Any, item: object) -> bool:
    return item in x.keys() if is_labelled(template_of(x)) else bool(np.any(x == item))  # noqa: SIM118


def _ufunc(x: Shadowed, ufunc: np.ufunc, how: str, *operands: object, **options: object) -> object:
    return _meeting(ufunc if how == "__call__" else getattr(ufunc, how), operands, options)


def _function(x: Shadowed, key: Hashable, types: object, args: Any, options: Options) -> object:
    return _meeting(key, args, options)


def _copy(x: Shadowed, memo: object = None) -> object:
    return dressed_as(np.copy(numbers_in(x)), x)


def _infix(ufunc: np.ufunc, reflected: bool = False) -> Function:
    return lambda x, other: _meeting(ufunc, (other, x) if reflected else (x, other), {}, True)


def _augmented(name: str) -> Function:
    return lambda x, other: _in_place(getattr(operator, f"__{name}__"), x, other)


_SPECIAL: dict[str, object] = {
    **{name: _infix(ufunc) for ufunc, name in _OPERATORS.items() if isinstance(ufunc, np.ufunc)},
    **{f"r{name}": _infix(ufunc, reflected=True) for ufunc, name in _ARITHMETIC.items()},
    **{f"i{name}": _augmented(name) for name in _ARITHMETIC.values()},
    "neg": lambda x: np.negative(x),
    "pos": lambda x: np.positive(x),
    "abs": lambda x: np.absolute(x),
    "invert": lambda x: np.invert(x),
    "getitem": indexed,
    "setitem": _write,
    "iter": _iterate,
    "contains": _contains,
    "getattribute": _attribute,
    "setattr": _assign,
    "copy": _copy,
    "deepcopy": _copy,
    "array_ufunc": _ufunc,
    "array_function": _function,
    "round": lambda x, digits=0: np.round(x, digits),
    "repr": lambda x: repr(numbers_in(x)),
}
for _name, _behaviour in _SPECIAL.items():
    setattr(Shadowed, f"__{_name}__", _behaviour)
