"""The hooks through which the core hands over its special cases.

The files beside this one handle real numbers in the *ordinary mode*, which is any time outside
`no_grad`, `detect_nan` and a transform such as `grad`. `current()` returns this thread's mode. For
anything else they call one of the functions below, and return its result. The subfolders assign
these functions when they are imported, so the core does not depend on how they work.

On a first reading, stop here, and skip every branch that calls `door`. Only higher derivatives need
it in an ordinary case, and backward.py explains what it does there.
"""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

# The forward pass.
start_value: Function  # checks and converts the arguments of Value(...)
new_tensor: Function  # checks and converts the arguments of Tensor(...)
restored_leaf: Function  # rebuilds a Value or a Tensor from a pickle
empty_value: Function  # allocates a computed Value outside the ordinary mode
new_value: Function  # finishes that Value under no_grad, detect_nan or tracing
operator: Function  # applies an operator such as `*` to any operands
ufunc: Function  # applies a ufunc such as np.exp to any operands, with any options
function: Function  # applies any other NumPy function
call: Function  # applies a primitive to any operands, in any mode

# The backward pass.
seed: Function  # checks the arguments of backward(), and returns the first cotangent
elements: Function  # adds the cotangents of many elements `x[i]` into that of `x`
call_of: Function  # returns a Call for any computed node, even a Value that stores none
unchanged: Function  # returns a node with an operand's numbers as they were when it was used
check_leaves: Function  # raises an error for a few losses that the user cannot have meant
all_finite: Function  # looks for NaN and infinity exactly, where the quick test is unsure
without_nans: Function  # repeats the backward pass with more care, if a gradient is not finite
