"""Kernels: a short program as native code, in which chains of steps share one pass over memory.

lowering (a step) -> arrays (what it computes) -> schedule (in which loops) -> nests (those loops)
-> emitter (LLVM's language) -> jit. kernel.py puts them in order.
"""
