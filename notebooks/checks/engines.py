"""Checks for lesson 9: the parts of a small engine."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from .marking import Wrong, ask, compare, exercise, expect


@dataclass(eq=False)
class Number:
    """The fields of the lesson's class, without its arithmetic."""

    value: float
    operands: list = field(default_factory=list)
    serial: int = field(default_factory=itertools.count().__next__)


@exercise
def divide(answer):
    for x, y in ((3.0, 2.0), (-1.0, 5.0), (0.0, -3.0)):
        a, b = Number(x), Number(y)
        out = ask(answer, a, b)
        try:
            value, slopes = out.value, dict(out.operands)
            by_a, by_b = slopes[a], slopes[b]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Wrong("Return Number(value, [(a, slope by a), (b, slope by b)]).") from None
        what = f"of {x:g} / {y:g}"
        compare(f"The value {what}", value, x / y, "Divide a.value by b.value.")
        compare(f"The slope {what} by a", by_a, 1 / y, "a / b is a times the constant 1 / b.")
        slips = {"A larger divisor makes a smaller quotient: check the sign.": x / y**2}
        compare(f"The slope {what} by b", by_b, -x / y**2, "The slope of 1 / b is -1 / b².", slips)


@exercise
def forward_slope(answer):
    x, c = Number(3.0), Number(5.0)
    scaled = Number(15.0, [(c, 3.0), (x, 5.0)])
    square = Number(9.0, [(x, 3.0), (x, 3.0)])
    both = Number(135.0, [(square, 15.0), (scaled, 9.0)])
    other = Number(25.0, [(c, 5.0), (c, 5.0)])
    questions = (
        ("x", x, 1, "The slope of x by itself is 1.", {}),
        ("c", c, 0, "A leaf other than x does not change with x.", {}),
        ("c * x", scaled, 5, "Weigh each operand's own slope by x with the stored slope.", {}),
        ("x * x", square, 6, "Each operand counts.", {"x is used twice. Add both paths.": 3}),
        ("c * c", other, 0, "A result that x never reaches does not change with it.", {}),
        ("another leaf of 3", Number(3.0), 0, "Tell x by identity, and not by its value.", {}),
        ("-x", Number(-3.0, [(x, -1.0)]), -1, "An operation may have only one operand.", {}),
        ("(x * x) * (c * x)", both, 135, "Operands have operands too: go all the way down.", {}),
    )
    for name, root, expected, hint, slips in questions:
        what = f"At x = 3 and c = 5, the slope of {name} by x"
        compare(what, ask(answer, root, x), expected, hint, slips)


@exercise
def unbroadcast(answer):
    share = np.array([[1.0, 2.0, 3.0], [10.0, 20.0, 30.0]])
    for shape, expected, hint in (
        ((3,), [11, 22, 33], "Sum over the leading axes that broadcasting added."),
        ((2, 1), [[6], [60]], "An axis of length 1 was stretched. Sum over it, and keep it."),
        ((2, 3), share, "Nothing was broadcast here, so the share stays as it is."),
        ((1,), [66], "An axis was added, and another stretched. Undo both."),
        ((), 66, "A single number was used by every element."),
    ):
        mean = np.multiply(expected, np.size(expected) / share.size)
        slips = {"Each copy is a path of its own, and paths add. You took a mean.": mean}
        expect(answer, [share, shape], expected, hint, slips)


@exercise
def matmul_shares(answer):
    rng = np.random.default_rng(0)
    for n, k, m in ((2, 2, 2), (2, 3, 4)):
        g, A, B = (rng.integers(-5, 6, shape) * 1.0 for shape in ((n, m), (n, k), (k, m)))
        shares = ask(answer, g, A, B)
        if not isinstance(shares, (tuple, list)) or len(shares) != 2:
            raise Wrong("Return a pair: the share of A, and the share of B.")
        hint = "Multiply g by the other operand, transposed, on the side where that operand stood."
        compare("The share of A", shares[0], np.einsum("nm,km->nk", g, B), hint)
        compare("The share of B", shares[1], np.einsum("nm,nk->km", g, A), hint)
