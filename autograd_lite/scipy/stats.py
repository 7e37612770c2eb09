"""`scipy.stats`. The distributions are rows of the tables in `_stats/`.

>>> from autograd_lite.scipy import stats
>>> ag.grad(lambda mean: stats.norm(mean, 2.0).logpdf(3.0))(1.0)
0.5
"""

from __future__ import annotations

import functools
from collections.abc import Mapping

import scipy.stats

from ..core.support.registry import FUNCTIONS, unsupported
from ..mirroring import Function, mirror, plainly, sees_node, stand_in_for
from ._proxy import Proxy
from ._stats.continuous import CONTINUOUS
from ._stats.discrete import DISCRETE
from ._stats.multivariate import MULTIVARIATE
from ._stats.univariate import methods_of


class _Distribution(Proxy):
    """One of SciPy's distributions, with `methods` for the calls that have a node in them."""

    _methods: Mapping[str, Function]

    def __init__(self, name: str, methods: Mapping[str, Function]) -> None:
        super().__init__(f"scipy.stats.{name}", getattr(scipy.stats, name))
        vars(self)["_methods"] = methods

    def __getattr__(self, attribute: str) -> object:
        found = getattr(self._original, attribute)
        if callable(found) and not attribute.startswith("_"):
            method = functools.partial(self._call, attribute)
            found = vars(self)[attribute] = functools.update_wrapper(method, found, updated=())
        return found

    def _call(self, method: str, /, *args: object, **options: object) -> object:
        if method == "freeze":
            return self(*args, **options)
        if not sees_node(args, options):
            return plainly(getattr(self._original, method), args, options)
        if method not in self._methods:
            raise unsupported(f"{self._name}.{method}")
        return self._methods[method](*args, **options)

    def __call__(self, *args: object, **options: object) -> object:
        if not sees_node(args, options):
            frozen = self._original(*args, **options)
            return _Frozen(self, args, options, frozen) if self._methods else frozen
        if not self._methods:
            raise unsupported(self._name)
        return _Frozen(self, args, options, None)


class _Frozen(Proxy):
    """A distribution with its parameters. If a node is among them, SciPy has no `original`."""

    dist: _Distribution
    args: tuple[object, ...]
    kwds: dict[str, object]

    def __init__(
        self,
        dist: _Distribution,
        args: tuple[object, ...],
        kwds: dict[str, object],
        original: object,
    ) -> None:
        super().__init__(dist._name, original)
        vars(self).update(dist=dist, args=args, kwds=kwds)

    def __getattr__(self, attribute: str) -> object:
        on_nodes = self._original is None and not attribute.startswith("_")
        if attribute in self.dist._methods or (on_nodes and hasattr(self.dist, attribute)):
            return functools.partial(self._call, attribute)
        if on_nodes:
            raise AttributeError(f"With a node for a parameter, {self._name} has no {attribute!r}.")
        return getattr(self._original, attribute)

    def _call(self, method: str, /, *args: object, **options: object) -> object:
        if self._original is not None and not sees_node(args, options):
            return plainly(getattr(self._original, method), args, options)
        parameters = {key: value for key, value in self.kwds.items() if key != "seed"}
        return self.dist._call(method, *args, *options.values(), *self.args, **parameters)

    def __repr__(self) -> str:
        return f"<frozen {self._name}>" if self._original is None else repr(self._original)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return _Frozen, (self.dist, self.args, self.kwds, self._original)


_METHODS = {name: methods_of(name) for name in (*CONTINUOUS, *DISCRETE)} | MULTIVARIATE
for _name, _found in vars(scipy.stats).items():
    if _name in _METHODS or isinstance(
        _found, (scipy.stats.rv_continuous, scipy.stats.rv_discrete)
    ):
        _ours = stand_in_for(f"scipy.stats.{_name}", _Distribution(_name, _METHODS.get(_name, {})))
        if _name in _METHODS:
            FUNCTIONS[_ours._name] = _ours

mirror(__name__)
