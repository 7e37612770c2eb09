"""What CPython allows a function to read, and how it may be run."""

import cProfile
import dataclasses
import os
import subprocess
import sys
import types
import warnings
from unittest import mock

import numpy as np

import autograd_lite as ag
from tests.tracing.judging import close

_MODEL = """
class Model:
    def __init__(self): self.w = 2.0
    def __call__(self, x): return self.w * x * x
"""


def _follows(f, change):
    """Whether the compiled slope is the plain one after `change`."""
    fast = ag.compile(ag.grad(f))
    fast(1.0), fast(1.0)
    change()
    return close(fast(1.0), ag.grad(f)(1.0))


def _module(name, source, **names):
    """A module of the user's, which the caller lists in sys.modules."""
    module = types.ModuleType(name)
    vars(module).update(__file__="users_file.py", **names)
    exec(compile(source, "users_file.py", "exec"), vars(module))
    return module


def _prints(script, *flags, **variables):
    done = subprocess.run(
        [sys.executable, *flags, "-c", script],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        errors="replace",
    )
    return done.stdout.split()


def _settings():
    @dataclasses.dataclass
    class Settings:
        rate: float = 2.0

    return Settings


def _with_own_classes(f):
    """Run `f` with this file listed as a module, as a script is."""
    with mock.patch.dict(sys.modules, {__name__: _module(__name__, "")}):
        return f()


def test_a_scripts_model_is_followed_in_a_joblib_worker():
    script = (
        "import joblib, autograd_lite as ag"
        + _MODEL
        + """
def job():
    model = Model()
    fast = ag.compile(ag.grad(model))
    fast(1.0)
    model.w = 5.0
    return fast(1.0)
print(*joblib.Parallel(2)([joblib.delayed(job)()]))
"""
    )
    assert _prints(script) == ["10.0"]


def test_a_scripts_model_is_followed_under_cprofile():
    with mock.patch.dict(sys.modules, {"__main__": cProfile}):
        model = _module("__main__", _MODEL).Model()
        assert _follows(model, lambda: setattr(model, "w", 5.0))


def test_a_relative_import_inside_the_function_is_followed():
    config = _module("study.config", "RATE = 2.0")
    package = _module("study", "", __path__=[], config=config)
    source = "def f(x):\n    from .config import RATE\n    return RATE * x"
    user = _module("study.fit", source, __package__="study")
    with mock.patch.dict(
        sys.modules, {"study": package, "study.config": config, "study.fit": user}
    ):
        assert _follows(user.f, lambda: setattr(config, "RATE", 5.0))


def test_an_attribute_read_by_a_class_pattern_is_followed():
    Settings = _settings()
    settings = Settings()

    def f(x):
        match settings:
            case Settings(rate=k):
                return k * x

    assert _with_own_classes(lambda: _follows(f, lambda: setattr(settings, "rate", 5.0)))


def test_a_rebound_staticmethod_is_followed():
    class Layer:
        activation = staticmethod(np.sin)

    assert _with_own_classes(
        lambda: _follows(
            lambda x: Layer.activation(x),
            lambda: setattr(Layer, "activation", staticmethod(np.tanh)),
        )
    )


def test_the_fields_that_a_dataclass_compares_are_followed():
    Settings = _settings()
    settings, default = Settings(), Settings()
    assert _with_own_classes(
        lambda: _follows(
            lambda x: x if settings == default else 2 * x, lambda: setattr(settings, "rate", 5.0)
        )
    )


def test_the_dict_behind_a_mapping_proxy_is_followed():
    rates = {"k": 2.0}
    view = types.MappingProxyType(rates)
    assert _follows(lambda x: view["k"] * x, lambda: rates.update(k=5.0))


def test_a_name_bound_inside_a_print_is_followed():
    rates = {"k": 2.0}

    def f(x):
        print(end="" * int(k := rates["k"]))
        return k * x

    assert _follows(f, lambda: rates.update(k=5.0))


def test_catch_warnings_with_action_error_acts_when_compiled():
    def f(x):
        with warnings.catch_warnings(action="error"):
            try:
                return np.log(2.5 - x)
            except RuntimeWarning:
                return x

    fast = ag.compile(f)
    assert close([fast(x) for x in (1.0, 2.0, 3.0)], [f(x) for x in (1.0, 2.0, 3.0)])


def test_recorded_warnings_of_scalars_are_seen_when_compiled():
    def f(x):
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            y = np.log(2.5 - x)
        return x if seen else y

    fast = ag.compile(f)
    assert close([fast(x) for x in (1.0, 2.0, 3.0)], [f(x) for x in (1.0, 2.0, 3.0)])
