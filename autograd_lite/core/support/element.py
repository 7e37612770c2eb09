"""What type checkers are told a Tensor's elements are.

NumPy's annotations know only arrays. Were a Tensor an array of floats to them, `X @ W` would be an
ndarray and `np.mean(W)` a float, and neither would have `.backward`. As an array of objects that
are Values, it gives results that are Values, or are left open.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..value import Value

if TYPE_CHECKING:

    class Element(Value, np.object_):  # type: ignore[misc]
        """A Value, as an element of an array."""

else:
    Element = Value
