"""Every function of complex numbers, against NumPy's value and differences of NumPy's values."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite.arrays.complex.pairs import COMPLEX
from autograd_lite.core.support.registry import display_name

RNG = np.random.default_rng(5)
POINT, DIRECTION = RNG.normal(size=(2, 2, 3, 3))
C = RNG.normal(size=(3, 3)) + 1j * RNG.normal(size=(3, 3))
MASK = np.tri(3, dtype=bool)

# `z` is a complex matrix, `v` its first row and `s` its first element; `x` is real; `C` is plain.
CASES = """
z + x; 2 - z; C - x; x * C; z * z; 1j * x; z / x; x / z; C / s; z ** 2; z ** -3; z ** x; 2 ** z
C ** x[0, 0]; (1j * np.arange(3)) ** (x[0, 0] ** 2 + 2); np.float_power(z, s); -z; +z; abs(z)
abs(s); z.conj(); z.real; z.imag; np.real(z); np.imag(s); np.angle(z); np.angle(s, deg=True)
np.sign(z); np.square(z); np.reciprocal(z); np.rint(z); z.round(1); np.around(z)
np.real_if_close(z * z.conj()); np.exp(z); np.exp2(z); np.expm1(z); np.log(z); np.log2(z)
np.log10(z); np.log1p(z); np.sqrt(z); np.sin(z); np.cos(z); np.tan(z); np.sinh(z); np.cosh(z)
np.tanh(z); np.exp(s); np.sqrt(s); np.arcsin(z); np.arccos(z); np.arctan(z); np.arcsinh(z)
np.arccosh(z); np.arctanh(z); np.add(x, x, dtype=complex); np.sum(x, dtype=complex)
x.astype(complex); np.astype(z, complex); np.emath.sqrt(z); np.emath.log(z); np.emath.log2(z)
np.emath.log10(z); np.emath.power(z, 0.5); np.emath.arcsin(z); np.emath.arccos(z)
np.emath.arctanh(z); z * (z == z.T); z * (z != z.T); z * (z < s); z * (z <= s); z * (z > s)
z * (z >= s); z * np.isfinite(z); z + np.isnan(z); z + np.isinf(z); z + np.isreal(z)
z * np.iscomplex(z); z * np.isclose(z, z.T); z * np.allclose(z, z); z * np.any(z); z * np.all(z)
z[np.nonzero(z)]; z * np.count_nonzero(z); v[np.flatnonzero(v)]; v[np.argwhere(v)]; np.nan_to_num(z)
z * np.iscomplexobj(z); z + np.isrealobj(z); z * np.size(z) * np.ndim(z) * np.shape(z)[0]
x.astype(np.result_type(z, x)); x.astype(np.common_type(z)); z + np.can_cast(z, float)
z[np.diag_indices_from(z)]; z[np.tril_indices_from(z)]; z[np.triu_indices_from(z)]; z[1:, ::-1]
z[MASK]; z[[0, 0], [1, 2]]; z.T; z.mT; z.reshape(9); np.reshape(z, (1, 9), order="F"); z.ravel()
z.flatten(); z.copy(); np.copy(z); z.transpose(1, 0); z[None].squeeze(); s.reshape(1)
np.expand_dims(s, 0); z.swapaxes(0, 1); np.moveaxis(z, 0, 1); np.rollaxis(z, 1); z.flat[::4]
np.flip(z); np.flipud(z); np.fliplr(z); np.rot90(z); np.roll(z, 2); z.diagonal(1); np.diag(v)
np.diagflat(v); z.trace(); np.tril(z); np.triu(z); np.broadcast_to(v, (2, 3)); np.tile(v, 2)
np.broadcast_arrays(z, x[0])[0]; np.meshgrid(v, v)[1]; np.split(z, 3)[1]; np.array_split(v, 2)[0]
np.hsplit(z, 3)[0]; np.vsplit(z, 3)[2]; np.dsplit(z[None], 3)[1]; np.atleast_1d(s); np.atleast_2d(v)
np.atleast_3d(v); np.stack([z, x, C]); np.concatenate([x, C]); np.hstack([v, s, 1]); z.repeat(2)
np.vstack([v, x]); np.dstack([z, z]); np.column_stack([v, v]); np.block([[z, x], [C, z]])
np.resize(v, 5); np.delete(z, 1, 0); z.take([0, 4]); np.take_along_axis(z, np.argsort(x), 1)
np.append(x, s); np.insert(v, 1, s); np.compress(MASK[1], v); np.extract(MASK, z); np.pad(z, 1)
np.pad(v, 2, "reflect"); np.pad(v, 1, constant_values=2j); np.choose([0, 1, 0], [v, s])
np.where(MASK, z, 1); np.where(x > 0, 1j, x); np.select([MASK, x > 0], [z, x], 2j); np.full(2, s)
sliding_window_view(v, 2); np.fft.fftshift(z); np.fft.ifftshift(z, 0); np.linalg.diagonal(z)
np.linalg.trace(z); np.linalg.matrix_transpose(z); np.array([[s, 1], [x[0, 0], 2j]]); np.array(z)
np.asarray([v, v]); np.asanyarray(z); np.ascontiguousarray(z.T); np.asfortranarray(z)
np.r_[v, 1, s]; np.zeros_like(z) + x; np.ones_like(z) * x; np.full_like(z, s)
z[: len(np.empty_like(z))]; np.zeros(3, complex) + s; np.eye(3, dtype=complex).dot(z)
np.complex128(x[0, 0]); np.c_[v, x]; z.sum(); np.sum(z, 0, keepdims=True, initial=1j); z.mean(1)
z.cumsum(1); np.diff(z, prepend=s); np.ediff1d(v); np.gradient(z, 0.5, axis=1); np.linspace(s, 2, 4)
np.interp([0.3], [0, 1, 2], v); np.trapezoid(z); np.trapezoid(v, C[0]); np.average(z, 0, [1, 2, 3])
z.var(); z.std(0, ddof=1); z.prod(); z.prod(0, keepdims=True); z.cumprod(); z.cumprod(0)
np.add.reduce(z); np.add.accumulate(z); np.multiply.reduce(z, 1); np.multiply.accumulate(v)
np.add.outer(v, v); np.subtract.outer(v, x); np.multiply.outer(v, v); np.divide.outer(v, v)
np.power.outer(v, x[0]); np.sort(z); np.sort(z, None); v[v.argsort()]; np.sort_complex(v); z.max()
z.min(0); np.amax(z, 1); np.amin(v); v[v.argmax()]; v[v.argmin()]; z @ z; C @ x; x @ z; v @ C
z.dot(v); np.inner(v, v); np.outer(v, C[0]); np.vdot(v, z[1]); np.tensordot(z, z, 1); np.kron(z, v)
np.cross(v, z[1]); np.convolve(v, z[1]); np.vecdot(z, v); np.correlate(v, z[1, :2], "full")
np.einsum("ij,jk,k", z, C, v); np.einsum(z, [0, 1], v, [1], [0]); np.linalg.matmul(z, z)
np.linalg.outer(v, v); np.linalg.tensordot(z, z); np.linalg.cross(v, z[1])
np.linalg.vecdot(z, z, axis=0); np.linalg.multi_dot([z, C, v]); np.linalg.matrix_power(z, -2)
np.linalg.solve(z, v * 1j); np.linalg.solve(C, x); np.linalg.solve(x, np.stack([z, C]))
np.linalg.inv(z); np.linalg.pinv(z[:2]); np.linalg.lstsq(z[:, :2], z[:, 2])[0]; np.linalg.det(z)
np.linalg.det(z[:2, :2]); np.linalg.det(np.stack([z, C])); np.linalg.slogdet(z); np.linalg.cond(z)
np.linalg.cholesky(z @ z.conj().T); np.linalg.cholesky(z @ z.conj().T, upper=True)
np.linalg.norm(z); np.linalg.norm(z, axis=0, keepdims=True); np.linalg.norm(v, 1)
np.linalg.norm(z, 2); np.linalg.norm(z, "nuc"); np.linalg.norm(z, np.inf); np.linalg.vector_norm(z)
np.linalg.matrix_norm(z); np.linalg.eigvals(z); np.linalg.eig(z)[1]; np.linalg.eig(x)[1]
np.linalg.eigvalsh(z, "U"); np.linalg.eigh(z)[1]; np.linalg.eigh(z, "U")[1]
np.linalg.svdvals(z[:2]); np.linalg.svd(z, compute_uv=False); np.linalg.tensorsolve(z, v)
np.linalg.tensorinv(z, 1); np.polyval(x[0], 1j * x[1]); np.polyval(v, C); np.polyadd(v, s)
np.polysub(v, x[0]); np.polymul(v, v); np.polydiv(v, v[1:])[0]; np.polyder(v); np.polyint(v)
np.roots(v); np.poly(v); np.poly(z); np.polyfit([0, 1, 3], v, 1); np.fft.fft(z, 2, 0)
np.fft.ifft(z, norm="ortho"); np.fft.rfft(x, 6); np.fft.irfft(z, 7, 0); np.fft.irfft(x, 2)
np.fft.hfft(z, norm="ortho"); np.fft.ihfft(x, 4); np.fft.fft2(z); np.fft.ifft2(z)
np.fft.rfft2(x, (4, 5)); np.fft.irfft2(z, (2, 5)); np.fft.fftn(z, axes=(0, 0))
np.fft.ifftn(z, axes=[0]); np.fft.rfftn(x, (-1, 2), (1, 0))
np.fft.irfftn(z, axes=(1, 0), norm="forward")
"""
NEWER = {
    "unstack": "np.unstack(z)[1]",
    "cumulative_sum": "np.cumulative_sum(v)",
    "matvec": "np.matvec(z, v)",
    "vecmat": "np.vecmat(v, z)",
}
EXPRESSIONS = [x.strip() for x in CASES.replace("\n", ";").split(";") if x.strip()]
EXPRESSIONS += [text for name, text in NEWER.items() if hasattr(np, name)]
WRITES = [
    "w[1:, 0] = s",
    "w[MASK] = x[MASK]",
    "w[::-1] = w",
    "w[0] *= v",
    "w.T[0] /= 1j + x[0]",
    "w.reshape(-1)[2:5] += v",
    "w.T.reshape(-1)[0] = s",
    "w.real[0] = x[0]",
    "w.imag = x",
    "w.real += x",
    "w.flat[::4] += s",
    "w.conj()[0] = s",
    "np.asarray(w)[0] = v",
    "np.array(w)[0] = v",
    "w.fill(s)",
    "w[0] = v; w.sort()",
    "np.multiply(w, x, out=w)",
    "np.fill_diagonal(w, v)",
    "np.put(w, [1, 5], s)",
    "np.place(w, MASK, v)",
    "np.putmask(w, MASK, z)",
    "np.put_along_axis(w, np.array([[0, 1, 0]]), v, 0)",
    "np.copyto(w, z, where=MASK)",
    "np.add.at(w, [0, 0], v)",
    "np.subtract.at(w, ([1, 1], [2, 2]), s)",
]
TARGETS = ["z * 2", "x.T + 1j", "(x.T + 1j) / 2", "np.array(C)", "np.ones((3, 3), complex)"]


def program(statements, module):
    def f(p):
        z = p[0] + 1j * p[1]
        names = {"np": module, "z": z, "v": z[0], "s": z[0, 0], "x": p[0] * p[1], "C": C}
        names |= {"MASK": MASK, "sliding_window_view": sliding_window_view}
        exec(statements, names)
        w = names["w"]
        return w[0] * w[1] if isinstance(w, tuple) else w

    return f


def check(statements):
    plain, h = program(statements, np), 1e-6
    expected = plain(POINT)
    slope = (plain(POINT + h * DIRECTION) - plain(POINT - h * DIRECTION)) / (2 * h)
    value, tangent = ag.jvp(program(statements, anp), (POINT,), (DIRECTION,))
    assert np.shape(value) == np.shape(expected), statements
    assert np.iscomplexobj(value) == np.iscomplexobj(expected), statements
    assert_allclose(value, expected, rtol=1e-10, atol=1e-12, err_msg=statements)
    assert_allclose(tangent, slope, rtol=1e-5, atol=1e-6, err_msg=statements)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_value_and_slope(expression):
    check(f"w = {expression}")


@pytest.mark.parametrize("write", WRITES)
def test_writing(write):
    for target in TARGETS:
        check(f"w = {target}; before = w * x; {write}; w = w + before")


def test_the_cases_cover_the_table(monkeypatch):
    unused = {key for key in COMPLEX if not display_name(key).startswith("scipy")}
    unused -= {np.fft.rfft, np.fft.rfft2, np.fft.rfftn, np.fft.ihfft}  # there only to refuse
    unused.discard(np.isscalar)  # it gives no number
    for key, function in COMPLEX.items():

        def noted(*args, key=key, function=function, **options):
            unused.discard(key)
            return function(*args, **options)

        monkeypatch.setitem(COMPLEX, key, noted)
    for text in [f"w = {x}" for x in EXPRESSIONS] + [f"w = z * 2; {x}" for x in WRITES]:
        ag.jvp(program(text, anp), (POINT,), (DIRECTION,))
    assert " ".join(sorted(map(display_name, unused))) == ""
