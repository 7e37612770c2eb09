"""Objectives from several fields, written for plain NumPy."""

import numpy as np

PROGRAMS = {}
rng = np.random.default_rng(3)


def program(*start):
    def register(f):
        PROGRAMS[f.__name__] = (f, np.array(start, float))
        return f

    return register


@program(95.0, 120.0, 1.45, 0.02)
def thin_film_reflectance(p):
    indices = [1.0, p[2], 2.3 + 1j * p[3], 1.52]
    total = 0.0
    for wavelength in (450.0, 600.0):
        cosines = [np.sqrt(1 - (np.sin(0.5) / n) ** 2 + 0j) for n in indices]
        M = np.eye(2, dtype=complex)
        for n, c, d in zip(indices[1:3], cosines[1:3], p[:2], strict=True):
            delta, eta = 2 * np.pi * n * d * c / wavelength, n * c
            M = M @ np.array(
                [
                    [np.cos(delta), -1j * np.sin(delta) / eta],
                    [-1j * eta * np.sin(delta), np.cos(delta)],
                ]
            )
        B, C = M.dot([1, indices[-1] * cosines[-1]])
        total += abs((cosines[0] * B - C) / (cosines[0] * B + C)) ** 2
    return total


@program(0.4, -0.3, 0.2)
def point_spread_function(p):
    y, x = np.mgrid[-1:1:8j, -1:1:8j]
    r, theta = np.hypot(x, y), np.arctan2(y, x)
    phase = p[0] * (2 * r**2 - 1) + p[1] * r**2 * np.cos(2 * theta) + p[2] * x**3
    pupil = np.zeros((8, 8), dtype=np.complex128)
    pupil[r <= 1] = np.exp(1j * phase[r <= 1])
    field = np.fft.fftshift(np.fft.fft2(pupil, s=(16, 16)))
    psf = field.real**2 + field.imag**2
    psf /= psf.sum()
    return -np.log(psf.max()) + np.sum(psf**2)


@program(0.2, 0.4, 0.2, -0.4, 0.2)
def filter_design(p):
    w = np.linspace(0.05, 3, 12)
    z = np.exp(1j * w)
    a = np.concatenate(([1.0], p[3:]))
    H = np.polyval(p[:3], z) / np.polyval(a, z)
    delay = -np.diff(np.unwrap(np.angle(H))) / np.diff(w)
    gain = 20 * np.log10(np.abs(H))
    return np.mean((gain + 6 * w) ** 2) + np.var(delay) + np.max(np.abs(np.roots(a)))


samples = rng.normal(size=32)


@program(0.5, 0.3)
def whittle_likelihood(p):
    residual = samples[1:] - p[0] * samples[:-1]
    spectrum = np.fft.fft(residual * np.hanning(31))
    spectrum[16:] = 0
    spectrum[1:16] *= 2
    envelope = np.abs(np.fft.ifft(spectrum))
    density = 1 / np.abs(1 - p[1] * np.exp(-2j * np.pi * np.fft.fftfreq(31)[1:16])) ** 2
    power = (spectrum * spectrum.conjugate()).real[1:16]
    return np.sum(np.log(density) + power / density) + envelope.mean()


@program(1.0, 0.5, 0.8, 2.0)
def nodal_analysis(p):
    R, L, C, load = p
    error = 0
    for omega in np.logspace(-1, 1, 3):
        Y = np.zeros((3, 3), complex)
        for i, j, y in [(0, 1, 1 / R), (1, 2, 1 / (1j * omega * L))]:
            Y[i, i] += y
            Y[j, j] += y
            Y[i, j] -= y
            Y[j, i] -= y
        Y[1, 1] += 1j * omega * C
        Y[2, 2] += 1 / load
        V = np.linalg.solve(Y, np.array([1, 0, 0]))
        error += (abs(V[2] / V[0]) - 0.5) ** 2 + np.angle(V[2], deg=True) / 100
    return error


X = np.array([[0, 1], [1, 0]], dtype=complex)
Y = np.array([[0, -1j], [1j, 0]])
Z = np.diag([1.0, -1.0])


@program(0.3, 0.9, -0.5)
def variational_qubits(p):
    def turn(axis, angle):
        return np.cos(angle / 2) * np.eye(2) - 1j * np.sin(angle / 2) * axis

    psi = np.zeros(4, dtype=complex)
    psi[0] = 1
    psi = np.kron(turn(Y, p[0]), turn(X, p[1])) @ psi
    psi[[2, 3]] = psi[[3, 2]]
    psi = np.einsum("ij,jk->ik", turn(Z, p[2]), psi.reshape(2, 2)).ravel()
    rho = np.outer(psi, psi.conj()).reshape(2, 2, 2, 2)
    weights = np.linalg.eigvalsh(np.trace(rho, axis1=1, axis2=3))
    energy = np.real(np.vdot(psi, (np.kron(X, Y) + np.kron(Z, Z)) @ psi))
    return energy - np.sum(weights * np.log(weights))


@program(1.0, 0.4, 0.3)
def ring_in_a_field(p):
    H = np.diag(p[1] * np.arange(4.0)).astype(complex)
    for i in range(4):
        H[i, (i + 1) % 4] = -p[0] * np.exp(1j * p[2])
        H[(i + 1) % 4, i] = np.conj(H[i, (i + 1) % 4])
    E, V = np.linalg.eigh(H)
    U = V @ np.diag(np.exp(-0.7j * E)) @ V.conj().T
    green = np.linalg.inv((0.2 + 0.05j) * np.identity(4) - H)
    return E[0] + abs(U[2, 0]) ** 2 - np.trace(green).imag / np.pi


@program(0.8, 1.5)
def split_step(p):
    x = np.linspace(-4, 4, 16, endpoint=False)
    k = 2 * np.pi * np.fft.fftfreq(x.size, x[1] - x[0])
    psi = np.exp(-(x**2) + 1j * x)
    psi /= np.linalg.norm(psi)
    for _ in range(3):
        psi *= np.exp(-0.1j * (p[0] * x**2 + p[1] * np.abs(psi) ** 2))
        psi = np.fft.ifft(np.exp(-0.05j * k**2) * np.fft.fft(psi))
    return np.trapezoid(x * np.abs(psi) ** 2, x)


series = rng.normal(size=(20, 2))


@program(0.5, 0.3, -0.4, 0.4, 0.1)
def vector_autoregression(p):
    A = np.asarray(p[:4]).reshape(2, 2)
    errors = np.empty((19, 2))
    for t in range(19):
        errors[t] = series[t + 1] - A.dot(series[t])
    covariance = np.cov(errors, rowvar=False)
    covariance[np.diag_indices(2)] += p[4] ** 2
    design = np.column_stack([np.ones(19), series[:-1, 0]])
    slope = np.linalg.lstsq(design, errors[:, 0], rcond=None)[0][1]
    radius = max(abs(np.linalg.eigvals(A)))
    return np.linalg.slogdet(covariance)[1] + radius + slope**2


@program(0.9, 0.2, 0.5)
def markov_switching(p):
    P = np.array([[p[0], 1 - p[0]], [p[1], 1 - p[1]]])
    values, vectors = np.linalg.eig(P.T)
    belief = np.real(vectors[:, np.argmax(values)])
    belief = belief / belief.sum()
    means, total = np.array([-1, 1]) * p[2], 0.0
    for y in series[:6, 0]:
        joint = belief.dot(P) * np.exp(-0.5 * (y - means) ** 2)
        total -= np.log(joint.sum())
        belief = joint / joint.sum()
    return total


@program(1.2, 0.5, 0.1)
def reaction_network(p):
    K = np.zeros((3, 3))
    K[1, 0], K[2, 1], K[0, 1] = p
    K -= np.diag(K.sum(axis=0))
    rates, modes = np.linalg.eig(K)
    amounts = np.linalg.solve(modes, [1, 0, 0])
    c = np.array([modes @ (amounts * np.exp(rates * t)) for t in np.arange(1, 4)]).real
    slope, _ = np.polyfit(np.arange(3), np.log(c[:, 0]), 1)
    return np.sum((c[:, 1] - 0.3) ** 2) + slope


@program(4.7, 0.1, 0.03)
def titration(p):
    Ka, acid, base = 10 ** -p[0], p[1], p[2]
    h = np.roots([1, base + Ka, Ka * (base - acid) - 1e-14, -Ka * 1e-14])
    return -np.log10(h[np.isreal(h) & (h.real > 0)].real[0])
