"""One test record per operation. test_records.py runs every check on every record.

Each file in records/ holds one family, as a list named RECORDS. A record is usually one line:

    Record(np.exp)                                    # elementwise: the shapes are supplied
    Record(np.log, domain=POSITIVE)
    Record(np.power, domain=[POSITIVE, (-2, 2)])      # one domain per argument
    Record(np.absolute, kinks={0: 0})                 # {point: the slope that we promise there}
    Record(np.maximum, kinks={(1, 1): (0.5, 0.5)})
    Record("scipy.special.erf")                       # a dotted name is imported
    Record(Methods.relu, call=ag.relu, reference=lambda x: np.maximum(x, 0))
    Record(np.sum, (2, 3, 4), variants=[{}, {"axis": -1}, {"axis": (0, 2), "keepdims": True}])
    Record([np.max, np.amax], (2, 3))                 # several keys: each is called in turn
    Record(np.matmul, shapes=[[(3,), (3,)], [(2, 1, 3, 4), (5, 4, 2)]])     # several sets of shapes
    Record(np.stack, (2,), (2,), call=lambda a, b, **k: np.stack([a, b], **k))
    Record(np.linalg.inv, np.array([[2.0, 1.0], [0.5, 3.0]]))               # an array, as it is
    Record(np.linalg.det, (3, 3), prepare=lambda a: a + 5 * np.eye(3))
    Record(np.argmax, (2, 3), query=True)             # no derivative: the result must be plain

The first argument names the keys of `registry.FUNCTIONS` that the record covers; `[]` covers none.
Then come the arguments to differentiate by, each a shape or an array. Constants, such as an axis
or an index, go in `variants` (keyword arguments) or in `call`. A key may have many records.

`call` gets nodes, and also plain arrays to give the expected result, unless there is a `reference`.
It may return a tuple or a list. Where a result is not unique (the signs of eigenvectors) or only
some inputs are valid (symmetric matrices), let `call` square the result or symmetrise the input.
"""

import inspect
import itertools
import pkgutil
import runpy
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from autograd_lite.core.support.registry import display_name, load_all

POSITIVE = (0.2, 3.0)
UNIT = (-0.9, 0.9)

_ELEMENTWISE_SHAPES = {1: [[(2, 3)]], 2: [[(2, 1), (3,)], [(), (2,)]], 3: [[(2, 1), (3,), ()]]}


class Case(NamedTuple):
    """One call: functions of the arguments alone, and the arguments."""

    call: object
    reference: object
    args: list
    title: str


class Record:
    """How to call an operation, and where. The module's docstring has the format."""

    def __init__(
        self,
        covers,
        *arguments,
        call=None,
        reference=None,
        shapes=None,
        domain=(-2.0, 2.0),
        prepare=None,  # drawn arguments -> valid ones (a tuple, if there are several)
        variants=({},),
        kinks=None,
        query=False,
        float32=True,  # False where NumPy itself computes in float64, or float32 is too coarse
    ):
        self.covers = covers if isinstance(covers, list) else [covers]
        self.calls = [call] if call else [_function(key) for key in self.covers]
        self.name = display_name(self.covers[0]) if self.covers else self.calls[0].__name__
        self.elementwise = not (arguments or shapes)
        if self.elementwise:
            shapes = _ELEMENTWISE_SHAPES[_arity(self.calls[0])]
        self.shapes = shapes or [arguments]
        self.reference, self.domain, self.prepare = reference, domain, prepare
        self.variants, self.kinks, self.query, self.float32 = variants, kinks or {}, query, float32

    def cases(self, seed=0):
        """Every combination of function, shapes and variant, on the same numbers at each run."""
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        for call, shapes, options in itertools.product(self.calls, self.shapes, self.variants):
            args = self._draw(shapes, rng)
            title = f"{self.name} on shapes {[np.shape(x) for x in args]} with {options}"
            yield Case(_bound(call, options), _bound(self.reference or call, options), args, title)

    def _draw(self, shapes, rng):
        domains = self.domain if isinstance(self.domain, list) else [self.domain] * len(shapes)
        args = [
            rng.uniform(*domain, shape) if isinstance(shape, tuple) else shape
            for shape, domain in zip(shapes, domains, strict=True)
        ]
        if self.prepare:
            args = self.prepare(*args) if len(args) > 1 else [self.prepare(*args)]
        return [np.array(x, float) if np.ndim(x) else float(x) for x in args]


def _function(key):
    return pkgutil.resolve_name(key) if isinstance(key, str) else key


def _arity(function):
    if isinstance(function, np.ufunc):
        return function.nin
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _bound(function, options):
    return lambda *args: function(*args, **options)


def all_records():
    """Every record, by a name such as 'arithmetic/np.add'. Repeated names are numbered."""
    load_all()
    found = {}
    for path in sorted(Path(__file__).with_name("records").glob("*.py")):
        for record in runpy.run_path(str(path))["RECORDS"]:
            name = f"{path.stem}/{record.name}"
            names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
            found[next(x for x in names if x not in found)] = record
    return found
