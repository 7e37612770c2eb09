"""The one way out of the core, for whatever is unusual.

The files beside this one handle real numbers in the *ordinary mode*, which is any time outside
`no_grad`, `detect_nan` and a transform such as `grad`. `current()` gives this thread's mode. They
hand anything else to one of these functions, which gives the result that they would have given. The
folders below supply the functions, and nothing here depends on how they work.

On a first reading, stop here, and skip every branch that calls the door. Only `sweep` needs it
in an ordinary case, for higher derivatives, and says what it gets there.
"""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

start_value: Function  # a Value from data that must be converted or refused
new_tensor: Function  # the same for a Tensor
restored_leaf: Function  # either, from a pickle
empty_value: Function  # an object to fill for a computed Value, outside the ordinary mode
new_value: Function  # what it then becomes, unless the mode is `eager`: merely in a transform
operator: Function  # `x * y` and its kin, for an operand or a number that is unusual
ufunc: Function  # the same for `np.exp(x)` and its kin, or for one with options
function: Function  # the same for any other function of NumPy's
call: Function  # the same for a primitive

seed: Function  # the start of a backward pass that is not simply from one number
elements: Function  # the cotangents of many `x[i]`, added to that of each `x` at once
call_of: Function  # a Call for a scalar that has none, or a quicker one for the same rules
unchanged: Function  # a node for an operand's numbers: itself, unless the user has changed it
check_leaves: Function  # refuses a few losses that cannot be what the user meant
all_finite: Function  # the exact test, where the quick one is in doubt
without_nans: Function  # a more careful sweep, when a gradient is not finite
