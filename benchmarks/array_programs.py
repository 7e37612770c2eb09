"""Models over small arrays, as people write them, once for NumPy and JAX.

Each is `f(p, xp, loop)`. `loop(step, state, items)` is a Python loop, or JAX's `lax.scan`.
"""

import numpy as np

rng = np.random.default_rng(0)
STARTS = {}  # the point at which each program is timed


def plain_loop(step, state, items):
    for item in items:
        state = step(state, item)
    return state


def program(start):
    def register(f):
        STARTS[f] = 0.3 * rng.normal(size=start) if isinstance(start, int) else np.array(start)
        return f

    return register


X1, T1 = rng.normal(size=(30, 1)), rng.normal(size=30)


@program(31)
def network(p, xp=np, loop=plain_loop):
    hidden = xp.tanh(X1 @ p[:10].reshape(1, 10) + p[10:20])
    return 0.5 * xp.sum((hidden @ p[20:30] + p[30] - T1) ** 2)


X2, T2 = rng.normal(size=(200, 8)), (rng.random(200) < 0.5) * 1.0


@program(8)
def logistic(p, xp=np, loop=plain_loop):
    a = X2 @ p
    return xp.sum(xp.log1p(xp.exp(a)) - T2 * a) + 0.5 * p @ p


EFFECT, ERROR = rng.normal(8, 10, 8), rng.uniform(9, 18, 8)


@program(10)
def hierarchical(p, xp=np, loop=plain_loop):
    mu, tau, z = p[0], xp.exp(p[1]), p[2:]
    fit = 0.5 * xp.sum(((EFFECT - mu - tau * z) / ERROR) ** 2)
    return fit + 0.5 * xp.sum(z**2) + 0.5 * (mu / 5) ** 2 + xp.log1p((tau / 5) ** 2) - p[1]


SEEN, H = rng.normal(size=(200, 2)), rng.normal(size=(2, 4))


def inverse_and_log_det(S, xp):
    """Of a 2 by 2 matrix. JAX is many times quicker with them written out."""
    if xp is np:
        return np.linalg.inv(S), np.linalg.slogdet(S)[1]
    det = S[0, 0] * S[1, 1] - S[0, 1] * S[1, 0]
    return xp.array([[S[1, 1], -S[0, 1]], [-S[1, 0], S[0, 0]]]) / det, xp.log(det)


@program(22)
def kalman(p, xp=np, loop=plain_loop):
    F = 0.8 * np.eye(4) + 0.1 * p[:16].reshape(4, 4)
    Q, R = xp.diag(xp.exp(p[16:20])), xp.diag(xp.exp(p[20:]))

    def step(state, y):
        m, P, total = state
        m, P = F @ m, F @ P @ F.T + Q
        S, e = H @ P @ H.T + R, y - H @ m
        inverse, log_det = inverse_and_log_det(S, xp)
        K = P @ H.T @ inverse
        term = 0.5 * (log_det + e @ inverse @ e)
        return m + K @ e, P - K @ H @ P, total + term

    return loop(step, (np.zeros(4), np.eye(4), 0.0), SEEN)[2]


CASES = rng.uniform(0, 0.3, 300)


def runge_kutta_step(rate, y, dt):
    a = rate(y)
    b = rate(y + dt / 2 * a)
    c = rate(y + dt / 2 * b)
    return y + dt / 6 * (a + 2 * b + 2 * c + rate(y + dt * c))


def epidemic(p, stack):
    """The first state of an SIR model, and the function that steps it."""

    def rate(y):
        infected, recovered = p[0] * y[0] * y[1], p[1] * y[1]
        return stack([-infected, infected - recovered, recovered])

    return stack([1 - p[2], p[2], 0 * p[2]]), lambda y: runge_kutta_step(rate, y, 0.2)


@program([0.5, 0.1, 0.01])
def runge_kutta(p, xp=np, loop=plain_loop):
    first, advance = epidemic(p, xp.stack)

    def step(state, seen):
        y = advance(state[0])
        return y, state[1] + (y[1] - seen) ** 2

    return loop(step, (first, 0.0), CASES)[1]


def runge_kutta_residuals(p, stack=np.stack):
    y, advance = epidemic(p, stack)
    return stack([(y := advance(y))[1] - seen for seen in CASES])


SIGNAL = rng.normal(size=(100, 2))


@program(288)
def recurrent(p, xp=np, loop=plain_loop):
    W, u, v = p[:256].reshape(16, 16), p[256:272], p[272:]

    def step(state, pair):
        h = xp.tanh(W @ state[0] + u * pair[0])
        return h, state[1] + (v @ h - pair[1]) ** 2

    return loop(step, (np.zeros(16), 0.0), SIGNAL)[1]


RETURNS = rng.normal(size=300)


@program(35)
def hidden_markov(p, xp=np, loop=plain_loop):
    odds = xp.exp(p[:25].reshape(5, 5))
    moves, means, spreads = odds / odds.sum(axis=1, keepdims=True), p[25:30], xp.exp(p[30:])

    def step(state, y):
        belief = (state[0] @ moves) * xp.exp(-0.5 * ((y - means) / spreads) ** 2) / spreads
        evidence = xp.sum(belief)
        return belief / evidence, state[1] - xp.log(evidence)

    return loop(step, (np.full(5, 0.2), 0.0), RETURNS)[1]


@program([0.1, 0.1, 0.8, 0.05])
def garch(p, xp=np, loop=plain_loop):
    def step(state, y):
        variance, total = state
        shock = (y - p[3]) ** 2
        total = total + xp.log(variance) + shock / variance
        return p[0] + p[1] * shock + p[2] * variance, total

    return loop(step, (1.0, 0.0), RETURNS)[1]


PLACES, MASSES = rng.normal(size=(6, 3)), rng.uniform(0.5, 2, 6)


@program(18)
def n_body(p, xp=np, loop=plain_loop):
    def step(state, _):
        x, v = state
        apart = x[None] - x[:, None]
        pull = MASSES * (xp.sum(apart**2, axis=-1) + 0.1) ** -1.5
        v = v + 0.01 * xp.sum(pull[..., None] * apart, axis=1)
        return x + 0.01 * v, v

    return xp.sum(loop(step, (PLACES, p.reshape(6, 3)), np.arange(50))[0] ** 2)


SITES = np.sort(rng.uniform(0, 5, 25))
HEIGHTS = np.sin(SITES) + 0.1 * rng.normal(size=25)


@program([0.1, -0.2, -2.0])
def gaussian_process(p, xp=np, loop=plain_loop):
    scale, length, noise = xp.exp(p)
    K = scale * xp.exp(-0.5 * ((SITES[:, None] - SITES) / length) ** 2) + noise * np.eye(25)
    L = xp.linalg.cholesky(K)
    white = xp.linalg.solve(L, HEIGHTS)
    return 0.5 * white @ white + xp.sum(xp.log(xp.diag(L)))


X3, LABELS = rng.normal(size=(150, 4)), rng.integers(3, size=150)


@program(15)
def softmax_classifier(p, xp=np, loop=plain_loop):
    logits = X3 @ p[:12].reshape(4, 3) + p[12:]
    logits = logits - xp.max(logits, axis=1, keepdims=True)
    return xp.mean(xp.log(xp.sum(xp.exp(logits), axis=1)) - logits[np.arange(150), LABELS])


@program([9.8, 0.1, 1.0])
def pendulum(p, xp=np, loop=plain_loop):
    def rate(y):
        return xp.stack([y[1], -p[0] * xp.sin(y[0]) - p[1] * y[1]])

    def step(state, seen):
        y = runge_kutta_step(rate, state[0], 0.02)
        return y, state[1] + (y[0] - seen) ** 2

    return loop(step, (xp.stack([p[2], 0 * p[2]]), 0.0), CASES[:200])[1]


PROFILE = np.sin(np.linspace(0, np.pi, 100)) ** 4


@program([0.2, 0.01])
def diffusion(p, xp=np, loop=plain_loop):
    def step(u, _):
        inside = u[1:-1] + p[0] * (u[2:] - 2 * u[1:-1] + u[:-2]) + p[1] * u[1:-1] * (1 - u[1:-1])
        return xp.concatenate([u[:1], inside, u[-1:]])

    return xp.sum(loop(step, PROFILE, np.arange(100)) ** 2)


POINTS = rng.normal(size=(300, 2))


@program(16)
def mixture(p, xp=np, loop=plain_loop):
    centres, log_spreads, weights = p[:8].reshape(4, 2), p[8:12], xp.exp(p[12:])
    squares = xp.sum((POINTS[:, None] - centres) ** 2, axis=-1)
    densities = xp.exp(-0.5 * squares * xp.exp(-2 * log_spreads) - 2 * log_spreads)
    return -xp.sum(xp.log(densities @ (weights / xp.sum(weights))))
