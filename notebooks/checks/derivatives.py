"""Checks for lessons 1 to 3, 7, 8 and 13: derivatives, and what to do with them."""

import numpy as np
from scipy.special import expit

import autograd_lite as ag

from .marking import Wrong, as_numbers, ask, exercise, expect


@exercise
def path_slope(answer):
    for x in (0.7, -1.2):
        outer, inner = np.cosh(x * x) ** -2, 2 * x
        slips = {
            "That is the slope of tanh alone. The square has a slope too.": outer,
            "Along a path the slopes multiply. You added them.": outer + inner,
            "Take the slope of tanh at its own input, x², not at x.": inner * np.cosh(x) ** -2,
        }
        hint = "The slope of tanh(u) is 1 - tanh(u)², and here u = x²."
        expect(answer, [x], ag.grad(lambda x: np.tanh(x * x))(x), hint, slips)


@exercise
def two_paths(answer):
    for x in (0.7, -1.2):
        by_exp, by_sin = np.exp(x) * np.sin(x), np.exp(x) * np.cos(x)
        slips = {
            "That is only the share that comes through exp. Add the one through sin.": by_exp,
            "That is only the share that comes through sin. Add the one through exp.": by_sin,
            "Across paths the shares add. You multiplied them.": by_exp * by_sin,
        }
        hint = "The slope of a product by one factor is the other factor."
        expect(answer, [x], by_exp + by_sin, hint, slips)


@exercise
def descend(answer):
    def parabola(w):
        return (w - 3) ** 2

    for start, rate, steps in ((0.0, 0.1, 5), (4.0, 0.3, 3)):
        stale, total = start, 0.0
        for _ in range(steps):
            total += 2 * (stale - 3)
            stale -= rate * total
        slips = {
            "The gradients of earlier steps are still in .grad. Call zero_grad().": stale,
            "You went uphill. Subtract the gradient.": 3 + (start - 3) * (1 + 2 * rate) ** steps,
            "w never moved. Call backward() before you read .grad.": start,
        }
        hint = "Here parabola(w) = (w - 3)². At each step, run it again and call backward()."
        expected = 3 + (start - 3) * (1 - 2 * rate) ** steps
        expect(answer, [parabola, start, rate, steps], expected, hint, slips)


@exercise
def hidden_deltas(answer):
    rng = np.random.default_rng(0)
    for outputs in (3, 2):  # square first, so that a wrong transpose runs and can be named
        z, W, delta = (rng.uniform(-0.9, 0.9, n).round(1) for n in (3, (outputs, 3), outputs))
        back = delta @ W
        slips = {
            "The errors have come back through W, but not through tanh.": back,
            "z is already tanh(a), so the slope is 1 - z².": (1 - np.tanh(z) ** 2) * back,
        }
        if outputs == 3:
            slips["W @ delta goes forward. Going back needs the transpose."] = (1 - z**2) * (
                W @ delta
            )
        expected = ag.grad(lambda a, back=back: back @ np.tanh(a))(np.arctanh(z))
        expect(answer, [z, W, delta], expected, "Follow (5.56), with h'(a) = 1 - z².", slips)


@exercise
def weight_gradient(answer):
    deltas = np.array([[1.0, -2.0], [0.5, 0.0], [2.0, 1.0], [0.0, 3.0]])
    inputs = np.arange(12.0).reshape(4, 3)
    expected = ag.grad(lambda W: np.sum(deltas * (inputs @ W.T)))(np.zeros((2, 3)))
    slips = {
        "That is the transpose. W has a row for each unit.": expected.T,
        "The error is a sum over the examples, not a mean.": expected / 4,
    }
    expect(answer, [deltas, inputs], expected, "Add up one outer product for each example.", slips)


@exercise
def central_difference(answer):
    def cubes(w):
        return np.sum(w**3)

    for w, step in ((np.array([1.0, -2.0, 0.5]), 0.1), (np.array([2.0, 3.0]), 0.01)):
        expected = 3 * w**2 + step**2
        slips = {
            "The two points are two steps apart. Divide by 2 * step.": 2 * expected,
            "That difference is one-sided. Nudge down as well as up.": expected + 3 * w * step,
            "You nudged all the weights at once. Take them one at a time.": expected.sum(),
        }
        hint = "Here cubes(w) = sum(w³). Nudge one weight at a time, and leave the rest as given."
        expect(answer, [cubes, w, step], expected, hint, slips)


@exercise
def largest_rate(answer):
    for H, low, high in (([[5.0, 3.0], [3.0, 5.0]], 2, 8), ([[2.0, -2.0], [-2.0, 5.0]], 1, 6)):
        slips = {
            "That rate lands on the valley's floor. A step may overshoot, and still gain.": 1
            / high,
            "The steepest direction sets the limit, not the flattest.": 2 / low,
            "The bowl is tilted, so its eigenvalues are not on the diagonal.": 2 / 5,
        }
        hint = "The distance shrinks while |1 - rate * eigenvalue| < 1 for every eigenvalue."
        expect(answer, [np.array(H)], 2 / high, hint, slips)


@exercise
def newton_step(answer):
    H, bottom = np.array([[5.0, 3.0], [3.0, 4.0]]), np.array([1.0, -2.0])

    def bowl(w):
        return (w - bottom) @ H @ (w - bottom) / 2

    def cosh(w):
        return np.sum(np.cosh(w))

    w = np.array([2.0, 1.0])
    slips = {
        "You stepped away from the bottom. Subtract the step.": 2 * w - bottom,
        "That is the step. Return the new weights.": bottom - w,
        "The diagonal is not enough. Solve with all of H.": w - H @ (w - bottom) / np.diag(H),
    }
    hint = "The step s solves H s = gradient. Use ag.hessian, ag.grad and np.linalg.solve."
    expect(answer, [bowl, w], bottom, hint, slips)
    expect(answer, [cosh, w], w - np.tanh(w), hint)


@exercise
def penalised_hessian(answer):
    def saddle(w):
        return w[0] ** 2 + w[0] * w[1] - 0.1 * w[1] ** 2

    H = np.array([[2.0, 1.0], [1.0, -0.2]])
    for decay in (0.8, 3.0):
        slips = {
            "That is the Hessian of E alone. The decay has curvature too.": H,
            "The decay couples no two weights, so it adds only to the diagonal.": H + decay,
            "The second derivative of w² / 2 is 1, so the half goes.": H + decay / 2 * np.eye(2),
        }
        hint = "The Hessian of a sum is the sum of the Hessians."
        expect(answer, [saddle, np.ones(2), decay], H + decay * np.eye(2), hint, slips)


@exercise
def softplus_rule(answer):
    for g, x in ((1.0, 0.5), (3.0, -1.0), (2.0, 800.0), (2.0, -800.0)):
        out = np.logaddexp(0, x)
        slips = {
            "That is the slope alone. A rule multiplies it by g.": expit(x),
            "The slope is the logistic function of x, not of out.": g * expit(out),
            "exp overflowed, and gave inf / inf. Try exp(x - out).": np.nan,
        }
        hint = "The slope of log(1 + exp(x)) is exp(x) / (1 + exp(x))."
        expect(answer, [g, out, x], g * expit(x), hint, slips)


@exercise
def cumsum_rule(answer):
    for g in (np.array([1.0, 10.0, 100.0]), np.array([2.0, -1.0, 0.5, 4.0])):
        x = np.ones(len(g))
        slips = {
            "x[i] reaches the results from i onwards, so add up g from the far end.": np.cumsum(g),
            "The sums are right, but backwards. Reverse them again.": np.cumsum(g[::-1]),
        }
        hint = "The share of x[i] is the sum of g over every result that includes x[i]."
        expect(answer, [g, np.cumsum(x), x], g @ np.tri(len(g)), hint, slips)


@exercise
def exposing_point(answer):
    x = as_numbers("The point", ask(answer))
    if x.ndim or not np.isfinite(x):
        raise Wrong("Return one finite number.")
    if x in (0, 6):
        raise Wrong(f"There is a corner at {x:g}, where no slope is right. Move off it.")
    if x < 6:
        raise Wrong(f"At {x:g} the rule and the slope are both {x > 0:d}. Where else is it flat?")


CORRELATED = np.array([[4.0, -3.0], [-3.0, 9.0]])


@exercise
def standard_errors(answer):
    H = np.linalg.inv(CORRELATED)

    def nll(p):
        return p @ H @ p / 2

    slips = {
        "Those are variances. Take their square roots.": [4, 9],
        "That holds the other parameter fixed. Invert the whole matrix.": np.diag(H) ** -0.5,
        "A large curvature means a small error. Invert the Hessian.": np.diag(H) ** 0.5,
    }
    hint = "The variances are on the diagonal of the inverse of the Hessian."
    expect(answer, [nll, np.zeros(2)], [2, 3], hint, slips)


@exercise
def error_of(answer):
    def product(p):
        return p[0] * p[1]

    slips = {
        "That is the variance. Take its square root.": 76,
        "You left out the correlation, which is off the diagonal.": 136**0.5,
    }
    hint = "With g the gradient of f at p, the variance is g @ covariance @ g."
    expect(answer, [product, np.array([2.0, 5.0]), CORRELATED], 76**0.5, hint, slips)


@exercise
def sensitivity(answer):
    for k in (0.5, 2.0):
        y = 1 / (1 + 2 * k)
        slips = {
            "That is y(2) itself. Differentiate it by k.": y,
            "That is the slope at time 0, where k has had no effect. Take the last row.": 0,
        }
        hint = "Solve from time 0 to 2 in a function of k, pick out one number, and use ag.grad."
        expect(answer, [k], -2 * y**2, hint, slips, tolerance=1e-4)


@exercise
def elasticities(answer):
    def powers(p):
        return 3 * p[0] ** 2 / np.sqrt(p[1])

    def saturating(p):
        return p[0] / (p[0] + p[1])

    p = np.array([2.0, 5.0])
    for f, expected in ((powers, np.array([2, -0.5])), (saturating, np.array([5, -5]) / 7)):
        slips = {
            "That is the gradient. Multiply it by p, and divide it by f(p).": expected * f(p) / p,
            "The change in f must be relative too. Divide by f(p).": expected * f(p),
        }
        expect(answer, [f, p], expected, "It is the gradient, times p, over f(p).", slips)


@exercise
def planned_errors(answer):
    t = np.arange(1.0, 5.0)

    def decay(p):
        return p[0] * np.exp(-p[1] * t)

    for p, noise in ((np.array([2.0, 0.5]), 0.1), (np.array([1.0, 0.2]), 0.3)):
        J = np.stack([decay(p) / p[0], -t * decay(p)], axis=1)
        variances = noise**2 * np.diag(np.linalg.inv(J.T @ J))
        slips = {
            "Those are the variances. Take their square roots.": variances,
            "Invert the whole matrix, and then take its diagonal.": noise / np.hypot.reduce(J),
            "The errors grow in proportion to the noise.": np.sqrt(variances) / noise,
        }
        hint = "ag.jacobian(model)(p) has a row for each measurement."
        expect(answer, [decay, p, noise], np.sqrt(variances), hint, slips)
