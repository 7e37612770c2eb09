"""`adopt`, on small packages that each test writes, and on real ones."""

import importlib
import itertools
import subprocess
import sys
import textwrap
import traceback
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.testing import finite_difference

NUMBERS = itertools.count()


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Write a package from its modules' sources, and give its name."""
    monkeypatch.syspath_prepend(tmp_path / "site-packages")

    def write(source, **submodules):
        folder = tmp_path / "site-packages" / f"made{next(NUMBERS)}"
        folder.mkdir(parents=True)
        for name, text in {"__init__": source, **submodules}.items():
            (folder / f"{name}.py").write_text(textwrap.dedent(text), encoding="utf-8")
        importlib.invalidate_caches()
        return folder.name

    return write


def adopted(name):
    ag.adopt(name)
    return importlib.import_module(name)


HEADER = """
import cmath, functools, math
import numpy as np
from math import exp
from numpy import float64, ndarray, zeros
from scipy import stats
from scipy.integrate import quad
from scipy.interpolate import interp1d
TABLE = np.array([1.0, 2.0])
erfs, power_of_two = np.vectorize(math.erf), functools.partial(math.pow, 2.0)

class Pair(ndarray):
    def __new__(cls, numbers):
        return super().__new__(cls, (2,), float, numbers)

def size(x):
    try:
        return float(x)
    except TypeError:
        return np.linalg.norm(x)

def vectorize(f):
    return lambda xs: np.array([f(x) for x in xs])

@vectorize
def sines(x):
    return math.sin(x)
"""


@pytest.mark.parametrize(
    "body",
    [
        "return exp(float(p[0])) * math.log(p[1], 2)",
        "y = zeros(2); y[0] = p[0]; y[1] = float64(p[1]); return y.dot(y)",
        "return TABLE.dot(p) ** 2 + np.r_[p[0], 1.0].prod()",
        "return abs(cmath.exp(complex(p[0], p[1]))) + cmath.phase(cmath.sqrt(-p[1] + 1j))",
        "return max(p[0], 0.1, p[1] / 9) * min(p[1], 5)",
        "return p[0] ** 2 if type(p) is ndarray and isinstance(p[1], float) else 0 * p[0]",
        "return stats.norm.logpdf(p[0], scale=p[1]) + quad(lambda t: exp(-p[0] * t), 0, 1)[0]",
        "return interp1d([0, 1, 2], [0, p[1], 1])(p[0]) + p.item(1)",
        "return np.sum((np.ma.asarray(TABLE) - p) ** 2)",
        "return sum(map(exp, map(float, p))) + erfs(p).prod()",
        "return np.vectorize(math.sin)(p).prod()",
        "return power_of_two(size(p)) * Pair(TABLE)[1] + sines(p).prod()",
        "h = np.asarray(-p[0]); h[np.asarray(h < 0)] += p[1] ** 2; return float(h)",
        "return sum(math.sin(x) for x in (lambda: [math.sqrt(v) for v in p])())",
    ],
)
def test_code_for_plain_numbers_is_differentiated(written, body):
    source, x = f"{HEADER}\ndef f(p):\n    {body}", np.array([0.7, 1.3])
    plain, f = importlib.import_module(written(source)).f, adopted(written(source)).f
    assert f(x) == plain(x) and type(f(x)) is type(plain(x))
    assert_allclose(ag.grad(f)(x), finite_difference(plain)(x), rtol=1e-6)


def test_classes_closures_generators_and_late_imports(written):
    package = adopted(
        written(
            '''
            import math
            calls = 0

            class Base:
                def area(self):
                    return math.pow(self.side, 2)

            class Square(Base):
                def __init__(self, side):
                    self.side = float(side)

                @property
                def doubled(self):
                    """Twice the area."""
                    return 2 * super().area()

            def scaled_by(factor):
                def scaled(x):
                    return factor * math.exp(x)
                return scaled

            triple = scaled_by(3)

            def terms(x):
                if x > 0:
                    global calls
                    calls += 1
                from .late import root
                yield from (Square(x).doubled, triple(x), root(x))
            ''',
            late="from math import sqrt\nroot = lambda x: sqrt(x)",
        )
    )
    assert ag.grad(lambda x: sum(package.terms(x)))(1.0) == pytest.approx(4 + 3 * np.e + 0.5)
    assert package.calls == 1 and package.Square.doubled.__doc__ == "Twice the area."


@pytest.mark.filterwarnings("error")
def test_a_threshold_in_a_loop_compiles(written):
    runoff = adopted(written("def f(p, rain): return sum(max(r - p, 0.0) for r in rain)")).f
    rain = np.linspace(0, 2, 60).tolist()
    slope = ag.compile(ag.grad(lambda p: runoff(p, rain)))
    for level in np.linspace(0.11, 1.91, 30):
        assert slope(level) == -sum(r > level for r in rain)


def test_errors_show_the_real_line_and_nothing_is_written(written, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    pytest.importorskip("numba")
    source = "import numba\nfast = numba.njit(lambda x: x)\ndef f(x):\n    return fast(x)"
    package = adopted(written(source))
    with pytest.raises(TypeError, match=r"adopted package.*__init__.py:4.*ag.primitive") as caught:
        ag.grad(package.f)(1.0)
    assert "return fast(x)" in "".join(traceback.format_exception(caught.value))
    assert [path.name for path in Path(package.__file__).parent.iterdir()] == ["__init__.py"]


def test_a_refusal_inside_a_package_names_adopt(written):
    name = written("import math\ndef f(x): return math.exp(x)")
    with pytest.raises(TypeError, match=rf"ag.adopt\('{name}'\)"):
        ag.grad(importlib.import_module(name).f)(1.0)


def test_numbas_functions_are_left_alone_unless_it_is_switched_off(written):
    pytest.importorskip("numba")
    package = adopted(
        written("""
            import math, numba

            def maybe_jit(f):
                return f

            @numba.njit
            def fast(x):
                return math.exp(x)

            same = numba.njit(lambda x: abs(x))

            def later(x):
                return math.sqrt(x)

            for name in ["later"]:
                globals()[name] = numba.njit(cache=False)(globals()[name])

            def compiled(f):
                decorator = numba.njit(fastmath=False)
                return decorator(f)

            @compiled
            def double(x):
                return 2 * abs(x)

            @maybe_jit
            def slow(x):
                return math.exp(x) * fast(0.0)
        """)
    )
    assert package.later(4.0) == package.double(1.0) == 2
    assert package.fast(1.0) == package.same(np.e) and ag.grad(package.slow)(0.0) == 1


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("pytest", ImportError, "already imported"),
        ("no_such_package", ModuleNotFoundError, "Install it"),
        ("scipy", ValueError, "needs no adopting"),
        ("filterpy.kalman", TypeError, "whole packages"),
        (np, TypeError, "names by which"),
    ],
)
def test_what_cannot_be_adopted_is_refused(name, error, message):
    with pytest.raises(error, match=message):
        ag.adopt(name)


@pytest.mark.parametrize(
    ("package", "expression"),
    [
        ("fluids", "fluids.friction_factor(1e5 * p[0], eD=1e-3 * p[1])"),
        ("numpy_financial", "numpy_financial.irr([-2.0, p[0], p[1], 1.0])"),
    ],
)
def test_a_real_package(package, expression):
    code = f"""
        import autograd_lite as ag, numpy as np
        ag.adopt({package!r})
        import {package}
        f, x = lambda p: {expression}, np.array([0.7, 1.3])
        np.testing.assert_allclose(ag.grad(f)(x), ag.testing.finite_difference(f)(x), rtol=1e-6)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True)


def test_detect_nan_shows_the_real_line(written):
    package = adopted(written("import numpy as np\n\ndef f(x):\n    return np.log(x - 2)"))
    with pytest.raises(FloatingPointError, match=r"__init__.py:4"), ag.detect_nan():
        ag.grad(package.f)(1.0)


@pytest.mark.filterwarnings("error")
def test_reading_a_signature_compiles(written):
    source = "import inspect\ndef f(x, power=3): return x ** len(inspect.signature(f).parameters)"
    slope = ag.compile(ag.grad(adopted(written(source)).f))
    assert [slope(x) for x in (1.0, 2.0, 3.0)] == [2, 4, 6]


@pytest.mark.parametrize(
    ("method", "place"), [("fork", "main"), ("spawn", "top"), ("spawn", "main")]
)
def test_a_worker_process_holds_or_says_what_to_do(written, tmp_path, method, place):
    name = written("import math\ndef f(x): return math.exp(x)")
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent(f"""
            import multiprocessing, sys
            sys.path[:0] = {[str(tmp_path / "site-packages"), str(Path(ag.__file__).parents[1])]}
            import autograd_lite as ag
            if __name__ == "__main__" or {place == "top"}:
                ag.adopt({name!r})
            import {name}
            if __name__ == "__main__":
                with multiprocessing.get_context({method!r}).Pool(1) as pool:
                    print(pool.map(ag.grad({name}.f), [0.0]))
        """)
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    if (method, place) == ("spawn", "main"):
        assert f"ag.adopt({name!r}) before it is imported, in every process" in done.stderr
    else:
        assert done.stdout == "[1.0]\n"


def test_a_refusal_is_not_hidden_by_the_packages_own_type_test(written):
    source = """
        from scipy.signal import tf2ss
        def f(x):
            assert isinstance(x, float)
            return tf2ss([x], [1, 1])[2].sum()
    """
    with pytest.raises(TypeError, match=r"scipy.signal.tf2ss is not supported"):
        ag.grad(adopted(written(source)).f)(1.0)


def test_a_name_like_numbas_gets_the_function_itself(written):
    source = """
        def jitter(f):
            f.tag = f.__annotations__
            return f

        @jitter
        def f(x: float): pass
    """
    assert adopted(written(source)).f.tag == {"x": float}


def test_a_number_that_goes_through_text_into_eval_is_refused(written):
    package = adopted(written("def f(x, text): return eval(text.format(x)) + x"))
    assert ag.grad(package.f)(1.0, "2 * x") == 3
    with pytest.raises(TypeError, match="eval after a node was written"):
        ag.grad(package.f)(1.0, "2 * {}")
