"""`adopt`, and the import hook that rewrites the source of an adopted package."""

from __future__ import annotations

import ast
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

from ..core.support.messages import ADOPTED
from ..core.support.modes import current
from ..core.support.registry import load_all
from ..tracing.purity.trusted import is_trusted
from .counterparts import checked_source, counterpart
from .originals import on_originals
from .rewriting import CHECKED_SOURCE, COUNTERPART, IS_PLAIN, ON_ORIGINALS, rewritten


def adopt(*packages: str) -> None:
    """Make installed pure-Python packages take nodes inside transforms. No file is changed.

    Call it before they are imported. Submodules are included, and you can also adopt your own
    modules. Outside a transform their code runs as it was written.

    >>> ag.adopt("numpy_financial")
    >>> import numpy_financial as npf
    >>> round(ag.grad(lambda repaid: npf.irr([-100.0, repaid]))(110.0), 6)
    0.01
    """
    for name in packages:
        _require_adoptable(name)
    # An import in the middle of a trace would look like a side effect, or like a random draw.
    load_all()
    importlib.import_module("numpy.random")
    ADOPTED.update(packages)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _require_adoptable(name: object) -> None:
    if not (isinstance(name, str) and name.isidentifier()):
        raise TypeError(
            f"adopt takes the names by which whole packages are imported, as in "
            f"ag.adopt('filterpy', 'tmm'), but got {name!r}."
        )
    if is_trusted(name):
        raise ValueError(
            f"{name} needs no adopting, because calls to it from an adopted package already "
            "accept nodes. Remove it from the call to ag.adopt."
        )
    if name in sys.modules and name not in ADOPTED:
        raise ImportError(
            f"{name} is already imported, so it cannot be adopted. Call ag.adopt({name!r}) before "
            "anything imports it; in a notebook, restart the kernel first."
        )
    if name not in sys.modules and importlib.util.find_spec(name) is None:
        raise ModuleNotFoundError(
            f"There is no package {name!r} to adopt. Install it, and give the name by which it is "
            "imported.",
            name=name,
        )


def _is_plain() -> bool:
    return current().transform is None


class _Loader(SourceFileLoader):
    """Loads rewritten source. It neither reads nor writes the package's cached bytecode."""

    def get_code(self, fullname: str) -> CodeType:
        tree = rewritten(ast.parse(self.get_data(self.path), self.path))
        return compile(tree, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(
            {
                IS_PLAIN: _is_plain,
                COUNTERPART: counterpart,
                ON_ORIGINALS: on_originals,
                CHECKED_SOURCE: checked_source,
            }
        )
        super().exec_module(module)


class _Finder(MetaPathFinder):
    """Finds an adopted module as the other finders do. A compiled extension stays as it is."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in ADOPTED:
            return None
        others = (x for x in sys.meta_path if x is not self and hasattr(x, "find_spec"))
        spec = next(filter(None, (x.find_spec(name, path, target) for x in others)), None)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


_FINDER = _Finder()
