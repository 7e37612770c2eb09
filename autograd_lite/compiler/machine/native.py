"""How the compiler uses Numba. Importing this file is what loads it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

Word: TypeAlias = int | np.integer  # NumPy's types tell Numba the width and the sign
Function = TypeVar("Function", bound=Callable[..., object])

# 1 / 0 is inf, and does not raise. Nothing here allocates, so nothing counts references.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
# Numba checks only the file that defines a function, but ours use other files' opcodes and helpers.
_LAST_EDIT = max((x.stat().st_mtime for x in Path(__file__).parent.glob("*.py")), default=0)


class _Cache(FunctionCache):
    """Numba's cache, without the slow step that imports everything Numba could ever compile."""

    def load_overload(self, sig: object, target_context: object) -> object:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: object, codegen: object) -> object:
        return super()._index_key(sig, codegen), _LAST_EDIT


def native(f: Function) -> Function:
    """Compile a function once, and keep it on disk."""
    dispatcher = numba.njit(**_OPTIONS)(f)
    with contextlib.suppress(RuntimeError):  # no folder for the cache is writable
        dispatcher._cache = _Cache(f)
    return cast(Function, dispatcher)


def helper(f: Function) -> Function:
    """Compile a function that only native code calls, and inline it into its callers."""
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(f))


@intrinsic
def _call_address(typing, address, context, arrays, lengths, strides, data):  # type: ignore[no-untyped-def]
    """Call the inner loop at `address`. Every argument is an address."""

    def generate(target, builder, signature, arguments):  # type: ignore[no-untyped-def]
        loop = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * 5)
        return builder.call(builder.inttoptr(arguments[0], loop.as_pointer()), arguments[1:])

    return numba.int32(*[numba.int64] * 6), generate


call_address = cast(Callable[..., int], _call_address)
