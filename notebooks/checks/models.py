"""Checks for lessons 4 to 6 and 10 to 12: models, and how sure they are."""

import numpy as np
from scipy import signal, special, stats

from .marking import exercise, expect


@exercise
def decayed_weights(answer):
    X, t = np.array([[1.0, 0.0], [1.0, 1.0], [1.0, 3.0]]), np.array([1.0, 2.0, 2.0])

    def ridge(decay):
        return np.linalg.lstsq(np.vstack([X, decay**0.5 * np.eye(2)]), [*t, 0, 0])[0]

    for decay in (0.5, 4.0):
        slips = {
            "That is plain least squares. The decay has a gradient too.": ridge(0),
            "The gradient of decay / 2 * w @ w is decay * w: the half goes.": ridge(decay / 2),
            "Add the decay only to the diagonal.": np.linalg.solve(X.T @ X + decay, X.T @ t),
        }
        hint = "Set the gradient, X.T @ (X @ w - t) + decay * w, to zero, and solve for w."
        expect(answer, [X, t, decay], ridge(decay), hint, slips)


@exercise
def best_step(answer):
    errors = [9.0, 7.0, 8.0, 5.0, 6.0, 7.0, 8.0, 2.0, 3.0]
    hint = "Remember the best step so far, and stop once you are `patience` steps past it."
    slips = {
        "Training would have stopped before it saw that step.": 7,
        "That is where it stops. Keep the best step before it.": 5,
        "You stopped at the first rise. Wait for `patience` steps.": 1,
        "That is near the stop, but not the best step before it.": 6,
    }
    expect(answer, [errors, 2], 3, hint, slips)
    expect(answer, [errors, 3], 3, hint, {"You waited one step too long.": 7})
    expect(answer, [errors, 4], 7, hint, {"You gave up one step too soon.": 3})
    expect(answer, [[3.0, 2.0, 1.0], 2], 2, "If it never stops, the best step still counts.")
    expect(answer, [[1.0, 2.0, 3.0], 2], 0, "The starting weights, at step 0, may be the best.")


@exercise
def feature_map(answer):
    image, kernel = np.arange(12.0).reshape(3, 4) ** 2, np.array([[1.0, 2.0], [0.0, -1.0]])
    for pattern in (kernel, np.array([[1.0, -2.0, 4.0]])):
        slips = {"A network does not flip its kernel.": signal.convolve2d(image, pattern, "valid")}
        hint = "There is one result for each place where the whole kernel fits in the image."
        expect(answer, [image, pattern], signal.correlate2d(image, pattern, "valid"), hint, slips)


@exercise
def max_pool(answer):
    image = np.array([[1.0, 5, 2, 0, 7, 1], [3, 4, 9, 6, 0, 8]])
    slips = {
        "That is the mean of each block. Take its greatest value.": [[3.25, 4.25, 4]],
        "You pooled runs of 4 pixels along the rows, not square blocks.": [[5, 7, 9]],
    }
    hint = "Cut the image into square blocks that do not overlap."
    expect(answer, [image, 2], [[5, 9, 8]], hint, slips)
    expect(answer, [image.reshape(4, 3)[[0, 1, 2, 3, 0, 0]], 3], [[9], [8]], hint)


@exercise
def count_weights(answer):
    for channels, size, inputs in ((32, 5, 1), (8, 3, 4)):
        kernels = channels * size * size * inputs
        slips = {
            "Each feature map also has a bias.": kernels,
            "A kernel looks at every input channel.": channels * (size * size + 1),
        }
        hint = "Each map has one kernel, shared by all its positions, and one bias."
        expect(answer, [channels, size, inputs], kernels + channels, hint, slips)


@exercise
def predictive_std(answer):
    g, A, beta = np.array([1.0, 2.0]), np.array([[2.0, 1.0], [1.0, 3.0]]), 4.0
    curve, noise = 1.4, 0.25
    slips = {
        "That is the variance. Take its square root.": curve + noise,
        "That is the uncertainty of the curve. A measurement has noise too.": curve**0.5,
        "Variances add, and standard deviations do not.": curve**0.5 + noise**0.5,
        "A is a precision. The covariance is its inverse.": (g @ A @ g + noise) ** 0.5,
        "beta is a precision. The noise's variance is 1 / beta.": (curve + beta) ** 0.5,
    }
    hint = "Add the variance of the noise to that of the curve (5.173)."
    expect(answer, [g, A, beta], (curve + noise) ** 0.5, hint, slips)


@exercise
def coverage(answer):
    mean, std = np.arange(8.0), np.array([0.5, 2.0] * 4)
    t = mean + std * np.array([0.1, -0.5, 1.5, -1.8, 1.9, 2.5, -3.0, -2.2])
    slips = {
        "That is within one standard deviation, which holds 68%. Use 1.96.": 2 / 8,
        "An interval has two ends. Targets can also fall below it.": 7 / 8,
        "That is the count. Return the fraction.": 5,
    }
    expect(answer, [mean, std, t], 5 / 8, "Test |t - mean| < 1.96 std, and take the mean.", slips)


@exercise
def well_determined(answer):
    eigenvalues = np.array([98.0, 6.0, 0.5, 0.0])
    slips = {
        "That counts the directions that the prior determines.": 2.07,
        "A direction can count in part. Add up the fractions.": 2,
    }
    hint = "A direction counts eigenvalue / (alpha + eigenvalue)."
    expect(answer, [eigenvalues, 2.0], 1.93, hint, slips)


@exercise
def softmax(answer):
    for scores in (np.array([[1.0, 2.0, 4.0], [0.0, 0.0, -1.0]]), np.array([[1e3, 999], [0, 1]])):
        slips = {
            "Each row should add up to 1, not the whole table.": special.softmax(scores),
            "Each row should add up to 1, not each column.": special.softmax(scores, axis=0),
        }
        hint = "Divide exp(scores) by each row's sum."
        if scores.max() > 700:
            hint = "exp overflows or underflows here. First subtract each row's own greatest score."
        expect(answer, [scores], special.softmax(scores, axis=1), hint, slips)


@exercise
def moderated(answer):
    for mean, variance in ((3.0, 20.0), (-1.0, 4.0)):
        stretch = 1 + np.pi * variance / 8
        slips = {
            "That is the best weights' answer, with no uncertainty in it.": special.expit(mean),
            "The factor has a square root.": special.expit(mean / stretch),
            "Uncertainty should move the answer towards a half.": special.expit(
                mean * stretch**0.5
            ),
        }
        hint = "Shrink the mean first, and then apply 1 / (1 + exp(-a))."
        expect(answer, [mean, variance], special.expit(mean * stretch**-0.5), hint, slips)


@exercise
def decide(answer):
    p, costs = np.array([[0.99, 0.01], [0.8, 0.2], [0.3, 0.7]]), np.array([[0.0, 1], [10, 0]])
    slips = {
        "That is the likeliest class. Missing a rare, costly one can be worse.": [0, 0, 1],
        "The rows of costs are the truth, and you took them for the choice.": [0, 0, 0],
        "That is the greatest expected cost. Choose the least.": [1, 0, 0],
    }
    hint = "A choice's expected cost is its column of costs, weighted by the probabilities."
    expect(answer, [p, costs], [0, 1, 1], hint, slips)
    expect(answer, [p, np.array([[0.0, 10, 1], [10, 0, 1]])], [0, 2, 2], hint)


MIXTURE = np.array([0.6, 0.1, 0.3]), np.array([-1.0, 0.0, 3.0]), np.array([2.0, 0.1, 0.5])


@exercise
def mixture_loss(answer):
    proportions, means, deviations = MIXTURE
    for t in (0.2, 2.0):
        each = stats.norm.pdf(t, means, deviations)
        slips = {
            "The loss is minus the logarithm.": np.log(proportions @ each),
            "Add up the densities first, and then take the logarithm.": -proportions @ np.log(each),
            "A Gaussian's density is divided by its deviation times the root of 2π.": -np.log(
                proportions @ (each * deviations * (2 * np.pi) ** 0.5)
            ),
        }
        hint = "Weight each Gaussian's density at t by its proportion, add, and take -log."
        expect(answer, [*MIXTURE, t], -np.log(proportions @ each), hint, slips)


@exercise
def mixture_std(answer):
    within, between = 2.476, 3.21
    slips = {
        "That is the variance. Take its square root.": within + between,
        "That is the spread within the components. Their means differ too.": within**0.5,
        "That is the spread of the means. Each component has a width too.": between**0.5,
    }
    hint = "Average deviation² + (mean - overall mean)², weighted by the proportions."
    expect(answer, MIXTURE, (within + between) ** 0.5, hint, slips)


@exercise
def likeliest_branch(answer):
    proportions, means = (
        np.array([[0.5, 0.1, 0.4], [0.2, 0.1, 0.7]]),
        np.array([[1.0, 5, 9], [2, 4, 6]]),
    )
    slips = {
        "That is the conditional mean, which can fall between the branches.": [4.6, 5.0],
        "Those are the components' numbers. Return their means.": [0, 2],
    }
    hint = "In each row, find the greatest proportion, and take the mean in the same place."
    expect(answer, [proportions, means], [1, 6], hint, slips)


@exercise
def pair_table(answer):
    def rows(counts):
        return counts / np.sum(counts, axis=1, keepdims=True)

    counts = np.array([[0, 3, 0], [2, 0, 1], [0, 0, 1]])
    slips = {
        "A pair that was never seen gets probability 0. Start every count at 1.": rows(counts),
        "A pair that comes again must count again: use np.add.at, or a loop.": rows(
            1 + (counts > 0)
        ),
        "Each row should add up to 1, not each column.": rows(1 + counts.T).T,
    }
    hint = "Row i counts the letters that follow letter i, and is then divided by its sum."
    expect(answer, [np.array([0, 1, 0, 1, 0, 1, 2, 2]), 3], rows(1 + counts), hint, slips)


@exercise
def cross_entropy(answer):
    p = np.array([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]])
    scores, expected = np.log(p) + np.array([[1.0], [3.0]]), -np.log(0.25 * 0.8) / 2
    slips = {
        "That is the sum. Divide by the number of examples.": 2 * expected,
        "The loss is minus the logarithm.": -expected,
        "Scores are not yet log-probabilities. Apply ag.log_softmax.": expected - 2,
        "[:, targets] pairs every row with every target.": -np.log(p[:, 1:]).mean(),
    }
    hint = "Take the log-softmax of each row, and pick from it that row's own target."
    expect(answer, [scores, np.array([1, 2])], expected, hint, slips)


@exercise
def tempered(answer):
    p = np.array([0.6, 0.3, 0.1])
    for temperature in (0.5, 3.0):
        slips = {
            "Divide by the temperature: a low one should sharpen.": special.softmax(
                np.log(p) * temperature
            ),
            "The result should add up to 1.": p ** (1 / temperature),
            "Divide the logarithms, not the probabilities.": special.softmax(p / temperature),
        }
        hint = "Divide log(p) by the temperature, and take the softmax."
        expect(answer, [p, temperature], special.softmax(np.log(p) / temperature), hint, slips)
