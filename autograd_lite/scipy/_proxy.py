"""A proxy for one of SciPy's objects, such as a ufunc or a distribution."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable
from typing import Any


class Proxy:
    """Whatever a subclass does not define is the original's, `isinstance` included."""

    _name: str
    _original: Any

    def __init__(self, name: str, original: object) -> None:
        vars(self).update(_name=name, _original=original, __doc__=original.__doc__)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self if self._original is None else self._original)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._original, attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        setattr(self._original, attribute, value)

    def __dir__(self) -> Iterable[str]:
        return dir(self._original)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return pkgutil.resolve_name, (f"autograd_lite.{self._name}",)
