"""The minimisers. A minimum is a root of the gradient, or lies on an active bound."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from ...core.support.hints import Array
from ...core.support.operands import holds_nodes
from ...core.support.registry import unsupported
from ...mirroring import Function
from ...transforms.derivatives import grad
from ...transforms.jacobians import jacobian
from .._arguments import doubles, single_number
from .branches import Numbers
from .operation import Outcome, solver, with_derivative_of
from .roots import Attempt, Root
from .searches import find

_COUNTS = ("success", "status", "message", "nit", "nfev", "njev", "nhev", "active_mask")
# SciPy's robust losses, as functions of the squared residual.
_LOSSES: dict[str, Function] = {
    "linear": lambda z: z,
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 1)) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
}


class _Minimum(Root):
    """The minimum of `cost(function(x))`. Its own operands are the two bounds and the start."""

    failure_reason = (
        "where it stopped there is no smooth and isolated minimum. If the function has a kink "
        "there, smooth it or make it a bound. If the Hessian is singular, remove the unknown that "
        "has no effect. Otherwise tighten the tolerance, or start elsewhere"
    )

    def __init__(self, *args: Any, cost: Function) -> None:
        self.cost: Function = cost
        super().__init__(*args)

    def objective(self, x: Array, *captured: Array) -> Array:
        return self.cost(self.function.on_nodes(x, *captured))

    def residual(self, root: Array, *operands: Array) -> Array:
        low, high, _, *captured = operands
        slope = grad(self.objective, check=False)(root, *captured)
        above = np.where((root >= high) & (slope < 0), root - high, slope)
        return np.ravel(np.where((root <= low) & (slope >= 0), root - low, above))

    def allowed(self, x: Array, operands: Numbers) -> Array:
        """An unknown moves onto a bound if the function decreases all the way to it."""
        low, high, *_ = operands
        if np.isinf([low, high]).all():
            return x
        x = np.clip(x, low, high)
        slope, curvature = self._at(x, operands)
        curvature = curvature if curvature.ndim == 1 else np.diag(curvature)
        aim = x - np.reshape(slope / np.maximum(curvature, 0.0), np.shape(x))
        stop = np.clip(aim, low, high)
        return np.where(np.isfinite(stop) & ((aim <= low) | (aim >= high)), stop, x)[()]

    def starts(self, operands: Numbers) -> Numbers:
        low, high, start, *_ = operands
        bounds = np.append(low, high)  # wide bounds say nothing about the scale
        return [np.clip(bounds[np.isfinite(bounds)], -100, 100), start]

    def is_regular(self, slopes: np.ndarray) -> bool:
        diagonal = slopes if slopes.ndim == 1 else np.diag(slopes)
        if slopes.ndim == 1 or not (diagonal > 0).all():
            return bool((diagonal > 0).all())
        scaled = slopes / np.sqrt(np.outer(diagonal, diagonal))
        return bool(np.linalg.eigvals(scaled).real.min() > 1e-13)


class _Solution:
    """A minimum, and what can be computed there."""

    def __init__(self, outcome: Outcome, solve: Any) -> None:
        self.x, self.report, self.original = outcome
        self._solve = solve

    def function(self, x: Array) -> Array:
        return self._solve.function.on_nodes(x, *self._solve.captures.nodes)

    def objective(self, x: Array) -> Array:
        return self._solve.objective(x, *self._solve.captures.nodes)

    def gradient(self) -> Array:
        return grad(self.objective, check=False)(self.x)

    def jacobian(self) -> Array:
        return np.atleast_2d(jacobian(self.function, check=False)(self.x))

    def value(self) -> Array:
        """The objective at the minimum."""
        return self.objective(self.x)

    def result(self, **fields: Callable[[], Array]) -> scipy.optimize.OptimizeResult:
        """SciPy's result, with these fields computed from nodes when they are first read."""
        if not holds_nodes(self.x):
            return self.original
        result: Any = _Result(self.report, x=self.x)
        vars(result)["_fields"] = {
            key: fields.get(key) for key in self.original if key not in result
        }
        return result


class _Result(scipy.optimize.OptimizeResult):
    def __missing__(self, key: str) -> Array:
        compute = vars(self).get("_fields", {})[key]
        if compute is None:
            raise TypeError(
                f"On nodes, a minimiser's result has no `{key}`, since that depends on the path of "
                "the search and has no derivative. Compute it from `x`, such as with ag.hessian."
            )
        return self.setdefault(key, compute())


def _minimum(
    name: str,
    search: Callable[..., Attempt],
    start: Array,
    bounds: Sequence[object],
    args: object,
    functions: dict[str, Any],
    options: dict[str, Any],
    shape: tuple[int, ...] | None = None,
) -> _Solution:
    """`search(f, low, high, start, **options)` runs SciPy."""
    for option in ("callback", "constraints", "workers"):
        if options.get(option):
            raise unsupported(f"scipy.optimize.{name} with `{option}`")
    shape = start.shape if shape is None else shape
    own = [*(np.broadcast_to(doubles(x), shape)[()] for x in bounds), start]
    cost = _cost(name, options) if name in ("least_squares", "curve_fit") else np.sum
    kind = functools.partial(_Minimum, cost=cost)
    return _Solution(*find(kind, name, search, own, shape, args, functions, options))


def _attempt(found: scipy.optimize.OptimizeResult) -> Attempt:
    counts = {key: found[key] for key in found if key in _COUNTS}
    return Attempt(found.x, counts, None if found.success else found.message, found)


def _ends(bounds: Any) -> Any:
    """The lower and upper bounds, from a pair of them or from SciPy's Bounds."""
    return (bounds.lb, bounds.ub) if isinstance(bounds, scipy.optimize.Bounds) else bounds


@solver("scipy.optimize.minimize")
def minimize(
    fun: Function,
    x0: Array,
    args: object = (),
    jac: object = None,
    hess: object = None,
    hessp: object = None,
    bounds: Any = None,
    **options: Any,
) -> object:
    def search(f: Function, low: Array, high: Array, x0: Array, **options: object) -> Attempt:
        box = None if bounds is None else scipy.optimize.Bounds(low, high)
        return _attempt(scipy.optimize.minimize(f, x0, bounds=box, **options))

    ends: Any = (-np.inf, np.inf) if bounds is None else _ends(bounds)
    if ends is bounds:  # a pair for each unknown
        pairs = [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in bounds]
        ends = [doubles(x).ravel() for x in zip(*pairs, strict=True)]
    functions = {"f": fun, "jac": jac, "hess": hess, "hessp": hessp}
    found = _minimum("minimize", search, np.atleast_1d(doubles(x0)), ends, args, functions, options)
    return found.result(fun=found.value, jac=found.gradient)


def _scalar_minimum(
    name: str, f: Function, bracket: Any, bounds: Any, args: object, options: dict[str, Any]
) -> _Solution:
    def search(f: Function, low: Array, high: Array, start: Array, **options: object) -> Attempt:
        box = None if bounds is None else (low, high)
        return _attempt(scipy.optimize.minimize_scalar(f, tuple(start) or None, box, **options))

    ends = [single_number(x, "A bound") for x in ((-np.inf, np.inf) if bounds is None else bounds)]
    start = doubles(() if bracket is None else bracket)
    return _minimum(name, search, start, ends, args, {"f": f}, options, shape=())


@solver("scipy.optimize.minimize_scalar")
def minimize_scalar(
    fun: Function, bracket: Any = None, bounds: Any = None, args: object = (), **options: Any
) -> object:
    found = _scalar_minimum("minimize_scalar", fun, bracket, bounds, args, options)
    return found.result(fun=found.value)


@solver("scipy.optimize.fminbound")
def fminbound(
    func: Function,
    x1: Array,
    x2: Array,
    args: object = (),
    xtol: float = 1e-5,
    maxfun: int = 500,
    full_output: bool = False,
    disp: int = 1,
) -> object:
    options = {"options": {"xatol": xtol, "maxiter": maxfun, "disp": disp}}
    found = _scalar_minimum("fminbound", func, None, (x1, x2), args, options)
    if not full_output:
        return found.x
    return found.x, found.value(), found.report["status"], found.report["nfev"]


def _bracketing(name: str, counts: Sequence[str]) -> None:
    @solver(f"scipy.optimize.{name}")
    def least(
        func: Function,
        args: object = (),
        brack: Any = None,
        full_output: bool = False,
        **given: object,
    ) -> object:
        how = {"xtol" if key == "tol" else key: x for key, x in given.items()}
        found = _scalar_minimum(name, func, brack, None, args, {"method": name, "options": how})
        return (found.x, found.value(), *map(found.report.get, counts)) if full_output else found.x


_bracketing("brent", ("nit", "nfev"))
_bracketing("golden", ("nfev",))


class _Cost(NamedTuple):
    """Half the sum of the residuals' losses."""

    loss: str
    scale: float

    def __call__(self, residuals: Array) -> Array:
        return self.scale**2 / 2 * np.sum(_LOSSES[self.loss]((residuals / self.scale) ** 2))


def _cost(name: str, options: dict[str, Any]) -> Any:
    loss, scale = options.get("loss", "linear"), options.get("f_scale", 1.0)
    if loss not in _LOSSES or holds_nodes(scale):
        raise unsupported(f"scipy.optimize.{name} with the loss {loss!r}, or a node as `f_scale`,")
    return _Cost(loss, float(scale))


@solver("scipy.optimize.least_squares")
def least_squares(
    fun: Function,
    x0: Array,
    jac: Any = "2-point",
    bounds: Any = (-np.inf, np.inf),
    args: Sequence[object] = (),
    kwargs: dict[str, object] | None = None,
    **options: Any,
) -> object:
    def search(f: Function, low: Array, high: Array, x0: Array, **options: object) -> Attempt:
        return _attempt(scipy.optimize.least_squares(f, x0, bounds=(low, high), **options))

    def named(f: Any) -> object:
        return functools.partial(f, **kwargs) if kwargs and callable(f) else f

    functions, x0 = {"f": named(fun), "jac": named(jac)}, np.atleast_1d(doubles(x0))
    found = _minimum("least_squares", search, x0, _ends(bounds), tuple(args), functions, options)
    fields = {
        "cost": found.value,
        "fun": lambda: np.atleast_1d(found.function(found.x)),
        "grad": found.gradient,
    }
    if options.get("loss", "linear") == "linear":  # or else SciPy's is a weighted one
        fields["jac"] = found.jacobian
    return found.result(**fields)


@solver("scipy.optimize.curve_fit")
def curve_fit(
    f: Function,
    xdata: Any,
    ydata: Array,
    p0: Array | None = None,
    sigma: Array | None = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = (-np.inf, np.inf),
    jac: Any = None,
    **options: Any,
) -> object:
    if options.get("full_output") or options.get("nan_policy") == "omit":
        raise unsupported("scipy.optimize.curve_fit with `full_output`, or `nan_policy='omit'`,")
    checked, ends = check_finite is not False, _ends(bounds)
    x = doubles(xdata, checked) if isinstance(xdata, (list, tuple, np.ndarray)) else xdata
    y, whitened = doubles(ydata, checked), _whitening(sigma)

    def residuals(p: Array) -> Array:
        return whitened(f(x, *p) - y)

    def slopes(p: Array) -> Array:
        return whitened(doubles(jac(x, *p)))

    def search(f: Function, low: Array, high: Array, start: Array, **options: Any) -> Attempt:
        if callable(given := options.get("jac")):
            options["jac"] = lambda _, *p: given(p)
        options |= {"bounds": (low, high), "absolute_sigma": absolute_sigma}
        try:
            found = scipy.optimize.curve_fit(
                lambda _, *p: f(p), 0, np.zeros(y.shape), start, **options
            )
        except RuntimeError as error:
            if type(error) is not RuntimeError:
                raise
            return Attempt(start * np.nan, None, error)
        return Attempt(*found)

    start = _feasible(f, *ends) if p0 is None else np.atleast_1d(doubles(p0))
    functions = {"f": residuals, "jac": slopes if callable(jac) else jac}
    found = _minimum("curve_fit", search, start, ends, (), functions, options)
    if not holds_nodes(found.x):
        return found.x, found.report
    return found.x, with_derivative_of(found.report, _covariance(found, absolute_sigma, options))


def _whitening(sigma: Array | None) -> Function:
    """The function that whitens rows with this standard deviation or covariance."""
    if sigma is None:
        return lambda rows: rows
    sigma = doubles(sigma)
    if sigma.ndim == 2 and sigma.size > 1:
        return functools.partial(np.matmul, np.linalg.inv(np.linalg.cholesky(sigma)))
    return lambda rows: (rows.T / np.ravel(sigma)).T


def _feasible(f: Function, low: object, high: object) -> Array:
    """SciPy's start when none is given: 1, or inside the bounds."""
    kinds = [x.kind for x in inspect.signature(f).parameters.values()]
    count = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds) - 1
    if count < 1:
        raise ValueError("curve_fit cannot tell the number of parameters. Pass p0.")
    low, high = (np.broadcast_to(doubles(x), (count,)) for x in (low, high))
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    with np.errstate(invalid="ignore"):
        one_sided = np.where(has_low, low + 1, np.where(has_high, high - 1, 1.0))
        return np.where(has_low & has_high, (low + high) / 2, one_sided)


def _covariance(found: _Solution, absolute_sigma: bool, options: dict[str, Any]) -> Array:
    """SciPy's formula, with an exact Jacobian. With a robust loss, its derivative is NaN."""
    slopes = found.jacobian()
    count, unknowns = slopes.shape
    variance = 1.0 if absolute_sigma else 2 * found.value() / (count - unknowns or np.nan)
    is_robust = options.get("loss", "linear") != "linear"
    units = np.linalg.norm(slopes, axis=0)
    root = np.linalg.pinv(slopes / units) / units[:, None]
    return root @ root.T * (np.nan if is_robust else variance)
