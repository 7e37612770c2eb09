"""What is taken on trust. Whatever these lists do not allow makes a function impure."""

from __future__ import annotations

import io
import site
import sysconfig
from types import ModuleType

ENGINE = __name__.partition(".")[0]

# Python code that is taken to depend on its arguments alone. Any other is observed.
PACKAGES = {
    *(ENGINE, "numpy", "scipy", "pandas", "abc", "annotationlib", "bisect", "collections"),
    *("_collections_abc", "contextlib", "copy", "copyreg", "dataclasses", "enum", "fractions"),
    *("functools", "heapq", "keyword", "numbers", "operator", "re", "reprlib", "types", "typing"),
    *("weakref", "_weakrefset"),
}
# Their functions that read or change a setting of the whole process.
SETTINGS = {"geterr", "seterr", "seterrcall", "get_printoptions", "set_printoptions"}
SETTINGS |= {"set_backend", "set_global_backend", "skip_backend"}
SETTINGS_MODULES = ("pandas._config",)
# This reads the variables of its callers, for `query` and `eval`.
FRAME_READER = "pandas.core.computation.scope"
# Those that read the attributes of the user's objects without naming them.
COPIERS = {"copy", "copyreg", "dataclasses"}
# Classes whose objects never change.
IMMUTABLE = {"builtins.SuperLU", "_json.Scanner", "inspect.Signature", "inspect.Parameter"}
# Functions that are trusted, with all that they call, though their module is not.
FUNCTIONS = {"inspect.signature", "inspect.getfullargspec"}
# Code that only logs or warns. A compiled program does not repeat it.
REPORTERS = {"logging", "warnings", "_py_warnings"}

# The modules whose C code the user's may call.
_PURE_MODULES = PACKAGES | {
    *("builtins", "array", "cmath", "datetime", "itertools", "math", "unicodedata", "zoneinfo"),
    *("_abc", "_bisect", "_collections", "_contextvars", "_datetime", "_functools", "_heapq"),
    *("_json", "_math_integer", "_operator", "_random", "_sre", "_statistics", "_string"),
    *("_struct", "_thread", "decimal", "_decimal", "_typing", "_weakref"),
}
_IMPURE_FUNCTIONS = {
    *("open", "input", "eval", "exec", "globals", "breakpoint", "__import__", "__subclasses__"),
    *("now", "today", "utcnow", "get_ident", "get_native_id", "print"),
    *("getcontext", "setcontext"),
}
# What even trusted code may not call, since it reaches outside the process or starts a thread.
_OUTSIDE_MODULES = {"io", "_io", "posix", "nt", "time", "_socket", "_sqlite3", "select", "mmap"}
_OUTSIDE_FUNCTIONS = {"fromfile", "tofile", "start_new_thread", "start_joinable_thread"}
# The exceptions, which only work on the text of a path. Reading a string as a file is one too.
_PATH_FUNCTIONS = {"fspath", "_path_normpath", "_path_splitroot_ex"}

# With one of these, code can read an attribute that it does not name.
REFLECTION = {
    *("getattr", "hasattr", "setattr", "delattr", "vars", "dir", "__dict__", "__getattribute__"),
    *("attrgetter", "methodcaller", "__reduce_ex__", "__getstate__"),
}
# These lead to variables that nothing watches.
FRAMES = {"f_globals", "f_locals", "f_back", "__globals__", "__builtins__"}
# Code with a word from each set, as in np.datetime64("now"), reads the clock unseen by any hook.
CLOCK_WORDS = ({"now", "today", "utcnow"}, {"datetime64", "Timestamp", "to_datetime", "Period"})

INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *site.getsitepackages(),
)


def package_of(module: object) -> str:
    """The first part of a module's name."""
    return str(module).partition(".")[0]


def is_trusted(module: object) -> bool:
    """Whether the Python code of the module with this name is trusted."""
    return package_of(module) in PACKAGES or str(module).startswith("namedtuple_")


def is_native(kind: type) -> bool:
    """Whether a class is written in C: it is static or immutable, or has its own allocator."""
    immutable, on_heap = 1 << 8, 1 << 9
    own_allocator = type(vars(kind).get("__new__")) is type(len)
    return kind.__flags__ & (immutable | on_heap) != on_heap or own_allocator


def objection_to(function: object, by_user: bool = True) -> str | None:
    """The name of a C function, method or class that is not known to be pure; else None."""
    name, owner = getattr(function, "__name__", "?"), getattr(function, "__self__", None)
    home = getattr(function, "__objclass__", function)
    if owner is not None and type(owner) is not ModuleType:
        classes = (*owner.__mro__, type) if isinstance(owner, type) else type(owner).__mro__
        home = next((kind for kind in classes if is_native(kind) and name in vars(kind)), function)
    module = getattr(home, "__module__", None) or type(owner or function).__module__
    if package_of(module) in _OUTSIDE_MODULES or name in _OUTSIDE_FUNCTIONS:
        allowed = name in _PATH_FUNCTIONS or (type(owner) is io.StringIO and name == "read")
    elif by_user:
        known = package_of(module) in _PURE_MODULES and type(owner).__name__ != "PyCapsule"
        allowed = known and name not in _IMPURE_FUNCTIONS
    else:
        allowed = True
    return None if allowed else f"{module.lstrip('_')}.{name}".removeprefix("builtins.")
