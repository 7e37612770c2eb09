# mypy: ignore-errors
"""Forward functions without their branches, until operations declare them."""

import numpy as np


def _over_positive(x, y):
    return np.where(y < 0, np.nan, x / y), True


def _shift(x, axis):
    peak = np.max(x, axis, keepdims=True)
    return x - peak, peak


def _softmax(x, axis, tie_infinities=False):
    shifted, peak = _shift(x, axis)
    weights = np.exp(shifted)
    return weights / np.sum(weights, axis, keepdims=True), np.isfinite(
        peak
    ) if tie_infinities else True


def _log_total(shifted, axis):
    weights = np.exp(shifted)
    peaks = np.floor(weights)
    return np.log1p(
        np.sum(weights - peaks, axis, keepdims=True) + (np.sum(peaks, axis, keepdims=True) - 1)
    )


def _log_softmax(x, axis):
    shifted, peak = _shift(x, axis)
    return shifted - _log_total(shifted, axis), True


def _logsumexp(x, axis, keepdims):
    shifted, peak = _shift(x, axis)
    out = peak + _log_total(shifted, axis)
    return out if keepdims else np.squeeze(out, axis), np.isfinite(peak)


def _norm(x, axis, keepdims):
    squares = np.sum(x * x, axis, keepdims=keepdims)
    empty = np.sum(abs(x), axis, keepdims=keepdims) == 0
    return np.sqrt(squares), (empty | (squares > 1e-290)) & (squares < np.inf)


def _direction(x, length, axis):
    return x / np.where(length == 0, 1.0, length), (length == 0) | (length > 1e-290) & (
        length < np.inf
    )


FORMULAS = {
    "over_positive": _over_positive,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "logsumexp": _logsumexp,
    "norm": _norm,
    "direction": _direction,
    "sign_and_log": lambda a: (np.stack(np.linalg.slogdet(a)), True),
}
