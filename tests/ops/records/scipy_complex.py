"""The parts of SciPy that give or take complex numbers."""

import numpy as np

from tests.scipy.records import mirrored


def in_parts(name, call, *shapes, **options):
    def real(f, *args, **k):
        z = call(f, *args, **k)
        return +z.real, +z.imag

    return mirrored(name, *shapes, call=real, float32=False, **options)


def of_complex(name, shape, **options):
    return in_parts(name, lambda f, x, y, **k: f(x + 1j * y, **k), shape, shape, **options)


def transform(name):
    shape = (2, 3) if name[-1] in "2n" else (4,)
    if name.startswith("irfft"):
        return in_parts(
            f"fft.{name}", lambda f, x: f(x * 1j + x**2, norm="ortho") * (1 + 1j), shape
        )
    return in_parts(f"fft.{name}", lambda f, x: f(x) * (1 + 1j), shape)


TURNING = np.array([[0.0, 5.0], [-5.0, 0.0]])
RECORDS = [
    of_complex("special.wofz", (3,), domain=(-1, 1)),
    of_complex("special.wofz", (1,), domain=(6, 9)),
    of_complex("linalg.expm", (2, 2), domain=(-1, 1)),
    in_parts("linalg.solve", lambda f, a, b: f(a + 1j * TURNING, b), (2, 2), (2,)),
    in_parts("linalg.eigh", lambda f, a: f(a + 1j * TURNING)[1] ** 2, (2, 2)),
    in_parts("linalg.eigvals", lambda f, a: f(a + TURNING), (2, 2)),
    in_parts("linalg.eig", lambda f, a: f(a + TURNING)[0], (2, 2)),
    *(
        transform(name + axes)
        for name in ("fft", "ifft", "rfft", "irfft")
        for axes in ("", "2", "n")
    ),
    *(mirrored(f"fft.{name}", (3,)) for name in ("fftshift", "ifftshift")),
]
