"""Kernels: short programs as native code, in which a chain of steps makes one pass over memory.

lowering.py turns each step into lazy arrays (arrays.py). schedule.py assigns them to loops,
nests.py writes those loops in LLVM IR through emitter.py, and jit.py compiles the IR. kernel.py
runs these passes in order.
"""
