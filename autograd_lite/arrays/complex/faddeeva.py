"""SciPy's Faddeeva function `wofz`, computed from the complex Voigt line shape."""

from __future__ import annotations

import math

from ...core.support.hints import Array, Operand
from ...core.support.registry import implements
from ...ops.special.errors import line_shape
from .pairs import on_complex, paired, parts


@implements("scipy.special.wofz")
@on_complex("scipy.special.wofz")
def wofz(z: Operand) -> Array:
    x, y = parts(z)
    real, imag = (line_shape(x, math.sqrt(0.5), y, order=0, imaginary=i) for i in (False, True))
    return paired(math.sqrt(math.pi) * real, math.sqrt(math.pi) * imag)
