"""`scipy.optimize`: root finders and minimisers. SciPy searches, and `_solvers/` differentiates.

>>> from autograd_lite.scipy.optimize import brentq
>>> round(ag.grad(lambda a: brentq(lambda x: x**2 - a, 0.0, 3.0))(4.0), 9)
0.25
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import scipy.optimize

from ..core.support.hints import Array
from ..core.support.registry import unsupported
from ..mirroring import Function, mirror
from ._arguments import doubles
from ._solvers import minima as _minima  # noqa: F401 (it replaces SciPy's minimisers)
from ._solvers.operation import Outcome, solver
from ._solvers.roots import Attempt, Root
from ._solvers.searches import find


def _find(
    name: str,
    search: Callable[..., Attempt],
    starts: Iterable[object],
    args: object,
    functions: dict[str, Any],
    options: dict[str, Any],
) -> Outcome:
    own = list(map(doubles, starts))
    return find(Root, name, search, own, own[0].shape, args, functions, options)[0]


def _scalar_attempt(results: scipy.optimize.RootResults) -> Attempt:
    return Attempt(results.root, dict(results), None if results.converged else results.flag)


def _root_results(outcome: Outcome) -> scipy.optimize.RootResults:
    results = scipy.optimize.RootResults.__new__(scipy.optimize.RootResults)
    results.update(outcome.report, root=outcome.solution)
    return results


def _bracketing(name: str) -> None:
    def search(*args: object, **options: object) -> Attempt:
        how = options | {"full_output": True, "disp": False}
        return _scalar_attempt(getattr(scipy.optimize, name)(*args, **how)[1])

    @solver(f"scipy.optimize.{name}")
    def bracketed(
        f: Function,
        a: Array,
        b: Array,
        args: object = (),
        full_output: bool = False,
        **options: object,
    ) -> object:
        outcome = _find(
            name, search, map(np.squeeze, map(doubles, (a, b))), args, {"f": f}, options
        )
        return (outcome.solution, _root_results(outcome)) if full_output else outcome.solution


for _name in ("brentq", "brenth", "bisect", "ridder", "toms748"):
    _bracketing(_name)


@solver("scipy.optimize.newton")
def newton(
    func: Function,
    x0: Array,
    fprime: Function | None = None,
    args: Sequence[object] = (),
    fprime2: Function | None = None,
    x1: Array | None = None,
    full_output: bool = False,
    **options: object,
) -> object:
    x0 = doubles(x0)
    kinds: list[Any] = []

    def search(f: Function, x0: Array, *x1: Array, **options: object) -> Attempt:
        how = options | {"full_output": True, "disp": False, "x1": x1[0] if x1 else None}
        found = scipy.optimize.newton(f, x0, **how)
        if np.size(x0) == 1:
            return _scalar_attempt(found[1])
        kinds.append(type(found))
        return Attempt(
            found[0], list(found[1:]), None if found[1].all() else "some did not converge"
        )

    functions = {"f": func, "fprime": fprime, "fprime2": fprime2}
    starts = [x0] if x1 is None or x0.size > 1 else [x0, x1]
    outcome = _find("newton", search, starts, tuple(args), functions, options)
    if not full_output:
        return outcome.solution
    if kinds:  # SciPy's named tuple, for an array of roots
        return kinds[0](outcome.solution, *outcome.report)
    return outcome.solution, _root_results(outcome)


@solver("scipy.optimize.root_scalar")
def root_scalar(
    f: Function,
    args: object = (),
    bracket: Sequence[float] | None = None,
    fprime: object = None,
    fprime2: object = None,
    x0: Array | None = None,
    x1: Array | None = None,
    **options: object,
) -> object:
    guesses = {key: x for key, x in {"x0": x0, "x1": x1}.items() if x is not None}
    starts = [*(() if bracket is None else (bracket[0], bracket[1])), *guesses.values()]
    if not starts:
        raise ValueError("root_scalar needs a bracket or a starting point x0.")

    def search(f: Function, *starts: Array, **options: object) -> Attempt:
        given = dict(zip(guesses, starts[len(starts) - len(guesses) :], strict=True))
        ends = None if bracket is None else starts[:2]
        return _scalar_attempt(scipy.optimize.root_scalar(f, bracket=ends, **given, **options))

    functions = {"f": f, "fprime": fprime, "fprime2": fprime2}
    return _root_results(_find("root_scalar", search, starts, args, functions, options))


@solver("scipy.optimize.fsolve")
def fsolve(
    func: Function,
    x0: Array,
    args: object = (),
    fprime: Function | None = None,
    full_output: bool = False,
    **options: object,
) -> object:
    def search(*args: object, **options: object) -> Attempt:
        x, *report = scipy.optimize.fsolve(*args, full_output=True, **options)
        return Attempt(x, report if full_output else None, None if report[1] == 1 else report[2])

    functions = {"f": func, "fprime": fprime}
    x, report, _ = _find("fsolve", search, [np.ravel(doubles(x0))], args, functions, options)
    return (x, *report) if full_output else x


@solver("scipy.optimize.root")
def root(
    fun: Function,
    x0: Array,
    args: object = (),
    method: str = "hybr",
    jac: object = None,
    callback: object = None,
    **options: object,
) -> object:
    if callback is not None:
        raise unsupported("scipy.optimize.root with a `callback`")

    def search(*args: object, **options: object) -> Attempt:
        found = scipy.optimize.root(*args, method=method, **options)
        return Attempt(found.pop("x"), dict(found), None if found.success else found.message)

    x0 = np.ravel(doubles(x0)) if method.lower() in ("hybr", "lm") else x0
    x, report, _ = _find("root", search, [x0], args, {"f": fun, "jac": jac}, options)
    return scipy.optimize.OptimizeResult(report, x=x)


@solver("scipy.optimize.fixed_point")
def fixed_point(func: Function, x0: Array, args: Sequence[object] = (), **options: object) -> Array:
    def search(f: Function, x0: Array, step: Function, **options: object) -> Attempt:
        point = scipy.optimize.fixed_point(step, x0, **options)
        f(point)  # so that it is traced now, and its tape can serve at other numbers
        return Attempt(point, None)

    functions = {"f": lambda x, *args: doubles(func(x.copy(), *args)) - x, "step": func}
    return _find("fixed_point", search, [x0], tuple(args), functions, options).solution


mirror(__name__)
