"""Checking a data set for `bayes`: its size, its missing values, and its errors' covariance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..nn.data import Examples, as_finite
from ..nn.errors import examples
from ..nn.frames import has_gaps, is_frame, require_aligned, rows_of
from ..nn.models import Model, require_model
from ..transforms.jacobians import check_dense_size


def checked_examples(
    model: Model,
    X: ArrayLike,
    t: ArrayLike,
    sigma: ArrayLike | None,
    sample_weight: ArrayLike | None,
    max_elements: int,
) -> Examples:
    """Check a data set, and that the model is one whose posterior can be found."""
    require_model(model)
    if not isinstance(model.loss, str):
        raise ValueError(
            "Error bars need the loss 'sum_of_squares', 'cross_entropy' or 'poisson', but this "
            f"model's is {model.loss!r}. Train it with nn.fit; a mixture then gives its own "
            "spread, in model.distribution(X). For any likelihood, use bayes.maximum_likelihood."
        )
    check_dense_size("The posterior's covariance", model.size, model.size, max_elements)
    data = examples(model, X, t, sigma, sample_weight)
    check_dense_size("The weight Jacobian", data.t.size, model.size, max_elements)
    return data


def without_gaps(model: Model, X: Any, t: Any, sigma: Any, covariance: Any) -> list[Any]:
    """X, t, sigma and covariance, without the rows that have a missing value that is used."""
    require_model(model)
    require_aligned(X=X, t=t, sigma=sigma, covariance=covariance)
    read = model._frame(X)
    given = [X if read is None else read, t, sigma]
    by_row = [x for x in given if np.shape(x)[:1] == np.shape(t)[:1] != ()]
    kept = ~np.any([has_gaps(x) for x in by_row], axis=0)
    if not kept.any():
        raise ValueError("Every row has a missing value, so missing='drop' leaves nothing to fit.")
    if np.shape(covariance) == (np.size(t),) * 2:
        targets = kept.repeat(np.size(t) // len(kept))
        covariance = np.asarray(covariance)[np.ix_(targets, targets)]
    rows = [rows_of(x, kept) if any(x is y for y in by_row) else x for x in given]
    return [*rows, covariance]


def with_covariance(model: Model, data: Examples, covariance: Any) -> Examples:
    """The data, with errors that have this covariance, in the order of `t.ravel()`."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    if model.loss != "sum_of_squares" or data.sigma is not None:
        raise ValueError(
            "covariance is for measurements, and takes the place of sigma, whose squares are its "
            "diagonal. Give only one of them, and only with the loss sum_of_squares."
        )
    if is_frame(covariance) and not covariance.index.equals(covariance.columns):
        raise ValueError("The labels of covariance's rows and columns do not align. Reorder them.")
    C, count = as_finite(covariance, "covariance"), data.t.size
    if C.shape != (count, count):
        raise ValueError(
            f"covariance must have shape {(count, count)}, with a row for each target, but has "
            f"shape {C.shape}. For independent errors, give their standard deviations as sigma."
        )
    sigma = np.sqrt(abs(np.diag(C)))
    if np.any(abs(C - C.T) > 1e-6 * np.outer(sigma, sigma)):
        raise ValueError("covariance must be symmetric, but is not. Check how it was built.")
    by_output = np.arange(count).reshape(data.t.shape).T.ravel()
    with np.errstate(all="ignore"):
        lower, failed = dpotrf((C / sigma / sigma[:, None])[np.ix_(by_output, by_output)], lower=1)
    if failed or not np.diag(lower).min() > 1e-6:
        raise ValueError(
            "covariance must be positive definite, but its least eigenvalue is "
            f"{np.linalg.eigvalsh(C)[0]:.3g}. Drop targets that repeat others, or add the variance "
            "of their independent errors to its diagonal."
        )
    return data._replace(sigma=sigma.reshape(data.t.shape), decorrelation=dtrtri(lower, lower=1)[0])
