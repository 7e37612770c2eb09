"""Compiling LLVM IR to machine code with llvmlite."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Callable
from typing import Any

_KEPT = 256  # functions; a fit compiles the same one for each of its starts

# A Python built-in function, because a ctypes call takes longer than a short kernel. Its first
# argument is the address of a kernel, which it calls with a table of pointers to the others' data.
_ENTER = """
define ptr @run(ptr %self, ptr %arguments, i64 %count) {{
start:
  %address = load ptr, ptr %arguments
  %function = call ptr {PyLong_AsVoidPtr}(ptr %address)
  %items = getelementptr ptr, ptr %arguments, i64 1
  %size = sub i64 %count, 1
  %table = alloca ptr, i64 %size
  br label %item
item:
  %i = phi i64 [0, %start], [%next, %item]
  %at_object = getelementptr ptr, ptr %items, i64 %i
  %object = load ptr, ptr %at_object
  %field = getelementptr i8, ptr %object, i64 {header}
  %at_type = getelementptr i64, ptr %field, i64 -1
  %type = load i64, ptr %at_type
  %is_float = icmp eq i64 %type, {float}
  %data = load ptr, ptr %field
  %numbers = select i1 %is_float, ptr %field, ptr %data
  %entry = getelementptr ptr, ptr %table, i64 %i
  store ptr %numbers, ptr %entry
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %size
  br i1 %more, label %item, label %call
call:
  %thread = call ptr {PyEval_SaveThread}()
  %status = call i64 %function(ptr %table)
  call void {PyEval_RestoreThread}(ptr %thread)
  %result = call ptr {PyLong_FromLongLong}(i64 %status)
  ret ptr %result
}}
"""
_METH_FASTCALL = 0x80


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Function:
    """A compiled module's function `run`. Its `address` is valid for as long as it lives."""

    def __init__(self, text: str) -> None:
        llvm, name, features = _processor()
        target = llvm.Target.from_default_triple()
        machine = target.create_target_machine(name, features, opt=2, jit=True)
        module, passes = llvm.parse_assembly(text), llvm.create_new_module_pass_manager()
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        passes.add_sroa_pass()  # which puts variables into registers
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(0)))
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("run")


compiled = functools.lru_cache(_KEPT)(Function)


@functools.cache
def _processor() -> tuple[Any, str, str]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.check_jit_execution()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell them on every system
        features = ""
    return binding, binding.get_host_cpu_name(), features


def register_width() -> int:
    """The bytes in one of this processor's SIMD registers."""
    features = _processor()[2].split(",")
    return 64 if "+avx512f" in features else 32 if "+avx" in features else 16


@functools.cache
def entrance() -> Callable[..., int]:
    """Build `enter(address, *arguments)`, which calls a kernel with the GIL released.

    The arguments must be floats or contiguous arrays.
    """
    if ctypes.sizeof(ctypes.c_void_p) != 8:
        raise OSError("Kernels need a 64-bit Python.")
    api = {
        name: f"inttoptr (i64 {ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value} to ptr)"
        for name in re.findall(r"{(Py\w+)}", _ENTER)
    }
    function = Function(_ENTER.format(header=object.__basicsize__, float=id(float), **api))
    definition = _MethodDef(b"enter", function.address, _METH_FASTCALL)
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, *[ctypes.py_object] * 2)
    new = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    return new(ctypes.addressof(definition), (function, definition), __name__)  # it keeps both
