"""Seeded programs that capture state in many ways, under arbitrary names, and see it change.

    python -m tests.tracing.random_state 0 10000

compares each with itself uncompiled: its results, and the state that it leaves.
"""

import contextvars
import random
import re
import sys
import types
import warnings

import numpy as np

import autograd_lite as ag
from autograd_lite.tracing.trees import flatten
from tests.compiler.spying import runs_compiled

IMPORTS = """
import collections, contextvars, dataclasses, functools, operator, sys, threading, types, weakref
import numpy as np, pandas as pd
"""
# Names that code might take for logging, a clock, an array's attribute or a generator's.
NAMES = [
    *("error", "info", "debug", "warning", "log", "append", "next", "write", "send", "update"),
    *("get", "pop", "data", "shape", "size", "dtype", "values", "index", "state", "seed", "now"),
    *("item", "mean", "sum", "T", "real", "rate", "scale", "alpha", "w", "b", "weights", "cache"),
    *("calls", "x0", "_hidden", "model", "copy", "add", "out", "count", "format_", "time"),
    "random",
]

# A holder's definitions; how one is made around V; how H's V is read; and how it is replaced.
# A and B become names. Those at the end of a chain hold only numbers.
HOLDERS = [
    ("", "{'A': V}", "H['A']", "H['A'] = V"),
    ("", "{1: 0, (2, 3): V}", "H.get((2, 3))", "H.update({(2, 3): V})"),
    ("", "dict.fromkeys(range(20), 0.0) | {7: V}", "H[7]", "H[7] = V"),
    ("", "[0.0, V]", "H[-1]", "H.append(V)"),
    ("", "[0.0] * 5000 + [V]", "H[5000]", "H[5000] = V"),
    ("", "[[0.0, V] for _ in range(12)]", "H[11][1]", "H[11][1] = V"),
    ("", "(0.0, V)", "H[1]", None),
    ("", "collections.deque([V], 1)", "H[0]", "H.append(V)"),
    ("", "collections.OrderedDict(A=V)", "[*H.values()][-1]", "H['B'] = V"),
    ("", "collections.ChainMap({}, {'A': V})", "H['A']", "H['A'] = V"),
    ("", "collections.UserDict(A=V)", "H['A']", "H['A'] = V"),
    ("", "(lambda v: collections.defaultdict(lambda: v))(V)", "H['A']", "H['A'] = V"),
    ("", "(lambda d: (types.MappingProxyType(d), d))({'A': V})", "H[0]['A']", "H[1]['A'] = V"),
    ("", "types.SimpleNamespace(A=V)", "H.A", "H.A = V"),
    ("class C: pass", "(h := C(), setattr(h, 'A', V))[0]", "H.A", "H.A = V"),
    ("class C: pass", "(h := C(), setattr(h, 'A', V))[0]", "vars(H)['A']", "H.A = V"),
    (
        "class C: pass",
        "(h := C(), setattr(h, 'A_', V))[0]",
        "getattr(H, 'A' + chr(95))",
        "H.A_ = V",
    ),
    ("class C: pass", "(h := C(), setattr(h, 'A', V))[0]", "getattr(H, 'B', H.A)", "H.B = V"),
    ("class C: __slots__ = 'A'", "(h := C(), setattr(h, 'A', V))[0]", "H.A", "H.A = V"),
    ("", "type('C', (), {'A': staticmethod(lambda v=V: v)})()", "H.A()", "H.A = lambda v=V: v"),
    ("", "type('C', (), {'A': [V]})()", "H.A[0]", "type(H).A = [V]"),
    ("", "type('C', (), {'A': [V]})()", "H.A[0]", "H.A = [V]"),
    ("class C: A = property(lambda s: s.B)", "(h := C(), setattr(h, 'B', V))[0]", "H.A", "H.B = V"),
    ("class C:\n def A(s): return s.B", "(h := C(), setattr(h, 'B', V))[0]", "H.A()", "H.B = V"),
    (
        "class C:\n def __call__(s): return s.B",
        "(h := C(), setattr(h, 'B', V))[0]",
        "H()",
        "type(H).__call__ = lambda s, v=V: v",
    ),
    (
        "class C:\n def __init__(s, v): s.B = {'A': v}\n def __getattr__(s, n): return s.B[n]",
        "C(V)",
        "H.A",
        "H.B['A'] = V",
    ),
    ("C = dataclasses.make_dataclass('C', ['A'])", "C(V)", "H.A", "H.A = V"),
    ("C = collections.namedtuple('C', 'p q')", "C(0, V)", "H.q", None),
    ("", "(lambda v: lambda: v)(V)", "H()", "H.__closure__[0].cell_contents = V"),
    ("", "(lambda v=V: v)", "H()", "H.__defaults__ = (V,)"),
    ("", "(lambda *, A=V: A)", "H()", "H.__kwdefaults__['A'] = V"),
    ("", "(h := lambda: 0, setattr(h, 'A', V))[0]", "H.A", "H.A = V"),
    ("", "functools.partial(lambda A: A, A=V)", "H()", "H.keywords['A'] = V"),
    ("", "{'A': V}.get", "H('A')", "H.__self__['A'] = V"),
    ("", "(h := threading.local(), setattr(h, 'A', V))[0]", "H.A", "H.A = V"),
    ("", "contextvars.ContextVar('A', default=V)", "H.get()", "H.set(V)"),
    ("", "(h := types.ModuleType('m'), setattr(h, 'A', V))[0]", "H.A", "H.A = V"),
    (
        "def C(v):\n m = types.ModuleType('m')\n m.B = v\n"
        " exec('def A(): return B', vars(m))\n return m",
        "C(V)",
        "H.A()",
        "H.B = V",
    ),
    (
        "class C:\n def __init__(s, v): s.A = v",
        "(h := C(V), weakref.ref(h))",
        "H[1]().A",
        "H[0].A = V",
    ),
    (
        "def C(v):\n box = [v]\n return functools.cache(lambda: box[0]), box",
        "C(V)",
        "H[0]()",
        "(h := H)[1][0] = V; h[0].cache_clear()",
    ),
]
NUMBERS = [
    ("", "np.full(3, V)", "H[1]", "H[1] = V"),
    ("", "np.full((150, 150), V).T", "H[77, 3]", "H[77, 3] = V"),
    ("", "np.full(9, V)[::2]", "H.max()", "H.base[:] = V"),
    ("", "np.array(V)", "H[()]", "H[()] = V"),
    ("", "np.array([(V,)], [('A', float)])[0]", "H['A']", "H['A'] = V"),
    ("", "np.ma.array([V, 9.0], mask=[0, 1])", "H.sum()", "H[1] = V"),
    ("", "pd.Series([V, 9.0], ['A', 'B'])", "H['A']", "H['A'] = V"),
    ("", "pd.DataFrame({'A': [V]})", "H['A'].iloc[0]", "H['A'] = [V]"),
    ("", "{V}", "min(H)", "(h := H).clear(); h.add(V)"),
]
TERMS = [
    "np.sum(R * x**2)",
    "np.sum(np.sin(x + R))",
    "(np.sum(x) if R > 2 else x[0] * x[1])",
    "(x[0] * R if x[1] > R - 2 else x[1])",
    "sum(v * R for v in x)",
    "(lambda k=R: k * x[0])()",
]
TRANSFORMS = [lambda f: f, ag.grad, ag.value_and_grad, ag.hessian]


def _filled(template, **parts):
    """Each capital that stands alone, replaced by its part."""
    pattern = r"(?<![A-Za-z0-9_])[" + "".join(parts) + r"](?![A-Za-z0-9])"
    return re.sub(pattern, lambda found: parts[found[0]], template)


class Chain:
    """A global variable that leads through some holders to a number."""

    def __init__(self, rng, root):
        links = rng.choices(HOLDERS, k=rng.randrange(4)) + rng.sample(NUMBERS, rng.random() < 0.3)
        self.root, self.links = root, []
        for i, link in enumerate(links):
            names = dict(zip("AB", rng.sample(NAMES, 2), strict=True), C=f"{root}_{i}")
            self.links.append([text and _filled(text, **names) for text in link])

    def read(self, depth=None):
        text = self.root
        for _, _, read, _ in self.links[:depth]:
            text = _filled(read, H=text)
        return text

    def assign(self, rng, number):
        """Statements that give the number another value, by replacing one link or another."""
        depth = rng.choice([0, *(i + 1 for i, link in enumerate(self.links) if link[3])])
        return self.replace(depth, number)

    def replace(self, depth, number):
        lines = [f"made = {number}"]
        lines += [f"made = {_filled(link[1], V='made')}" for link in self.links[depth:][::-1]]
        write = self.links[depth - 1][3] if depth else f"{self.root} = V"
        return [*lines, _filled(write, V="made", H=self.read(max(depth - 1, 0)))]


def story(seed):
    """The source of a module with a function `f`, and the steps of a session with it."""
    rng = random.Random(seed)
    roots = rng.sample([name for name in NAMES if name != "sum"], rng.randint(1, 3))
    chains = [Chain(rng, root) for root in roots]
    lines = [IMPORTS]
    for chain in chains:
        lines += [link[0] for link in chain.links] + chain.replace(0, rng.uniform(1, 3))
    terms = " + ".join(_filled(rng.choice(TERMS), R=chain.read()) for chain in chains)
    body = [f"global {', '.join(roots)}", f"total = {terms}"]
    if rng.random() < 0.3:  # an effect: a count or a flag, at every call or at some
        chain = rng.choice(chains)
        effect = chain.assign(rng, rng.choice([f"float({chain.read()}) + 0.125", "2.5"]))
        body += [f"if {rng.choice(['True', 'x[0] > 0'])}:", *(f"    {line}" for line in effect)]
    lines += ["def f(x):", *(f"    {line}" for line in [*body, "return total"])]
    steps = []
    for _ in range(9):
        if rng.random() < 0.4:
            steps.append("\n".join(rng.choice(chains).assign(rng, rng.uniform(1, 3))))
        steps.append(np.array([rng.uniform(-1, 1), rng.uniform(-1, 1)]))
    return "\n".join(lines), steps, rng.choice(TRANSFORMS), [chain.read() for chain in chains]


def tell(seed, wrap):
    """Each result and the state after it; and the function."""
    source, steps, transform, reads = story(seed)
    exec(source, space := vars(types.ModuleType("users")))
    f, found = wrap(transform(space["f"])), []
    for step in steps:
        if isinstance(step, str):
            exec(step, space)
        else:
            found += [*flatten(f(step))[0], *(eval(read, space) for read in reads)]
    return found, f, step


def compare(seed):
    """Raises unless compiled and plain agree. Gives whether the function ended up compiled."""
    with warnings.catch_warnings(action="ignore"):
        expected = contextvars.copy_context().run(tell, seed, lambda f: f)[0]
        context = contextvars.copy_context()
        found, fast, x = context.run(tell, seed, ag.compile)
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b, 1e-9, 1e-12, err_msg=story(seed)[0])
        context.run(fast, x)
        return context.run(runs_compiled, fast, x)


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    print(f"{sum(map(compare, seeds))} of {len(seeds)} stayed compiled, and all agree.")
