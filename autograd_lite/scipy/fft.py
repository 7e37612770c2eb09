"""`scipy.fft`: the transforms that `np.fft` has too.

>>> from autograd_lite.scipy import fft
>>> ag.grad(lambda x: fft.rfft(x)[1].real)(np.ones(2))
array([ 1., -1.])
"""

from __future__ import annotations

import numpy as np

from ..arrays.complex.pairs import operand
from ..core.support.hints import Array
from ..mirroring import mirror, replaces


def _as_in_numpy(name: str) -> None:
    @replaces(f"scipy.fft.{name}")
    def transform(
        x: Array, overwrite_x: bool = False, workers: int | None = None, **options: object
    ) -> Array:
        for key in options.keys() & {"s", "axes"}:  # SciPy also takes a lone integer for these
            options[key] = (options[key],) if np.isscalar(options[key]) else options[key]
        return getattr(np.fft, name)(operand(x), **options)


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _axes in ("", "2", "n"):
        _as_in_numpy(_name + _axes)
_as_in_numpy("fftshift")
_as_in_numpy("ifftshift")

mirror(__name__)
