"""How the arithmetic of a step is written out."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .style import number, summary

MINUS, TIMES, PRIME = "\N{MINUS SIGN}", "\N{MULTIPLICATION SIGN}", "\N{PRIME}"
_MOST_TERMS = 8  # of a sum that is written out
_MOST_NUMBERS = 16  # of an array that is written out

# Each activation's derivative in terms of its output z: as text, and as a function.
DERIVATIVES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "tanh": (f"1 {MINUS} z²", lambda z: 1 - z * z),
    "sigmoid": (f"z {TIMES} (1 {MINUS} z)", lambda z: z * (1 - z)),
    "relu": ("(1 if z > 0, else 0)", lambda z: 1.0 * (z > 0)),
    "softplus": (f"1 {MINUS} exp({MINUS}z)", lambda z: -np.expm1(-z)),
    "exp": ("z", lambda z: z),
    "linear": ("1", np.ones_like),
}

_SPELLINGS = str.maketrans(
    {MINUS: "-", TIMES: "*", PRIME: "'", "·": "*", "÷": "/", "∂": "d", "Σ": "sum", "½": "1/2"}
    | {"δ": "delta", "²": "^2", "ᵀ": "^T"}
)


def short(x: Any) -> str:
    """A number to three digits."""
    return number(x, 3)


def listed(numbers: Any) -> str:
    """A number, a small array in full, or the range of a large one."""
    return summary(numbers, _MOST_NUMBERS)


def factor(numbers: Any, digits: int = 4) -> str:
    """A number or an array, in brackets if it needs them in a product."""
    text = listed(numbers) if np.ndim(numbers) else number(numbers, digits)
    return f"({text})" if text[0] == "-" or (" " in text and text[0] != "[") else text


def products(pairs: Sequence[tuple[float, float]]) -> str:
    """The sum of each pair's product, with its first terms written out."""
    terms = [f"{factor(a, 3)} {TIMES} {factor(b, 3)}" for a, b in pairs[:_MOST_TERMS]]
    return " + ".join(terms + ["…"] * (len(pairs) > _MOST_TERMS)) or "0"


def derivative(activation: str, name: str, z: Any, digits: int = 3) -> str:
    """An activation's derivative in terms of its output's name, then with `z` put in."""
    formula, function = DERIVATIVES[activation]
    if name.endswith("⁾") and "²" in formula:  # keeps the power apart from the layer's number
        name = f"({name})"
    stages = formula.replace("z", name), formula.replace("z", factor(z, digits))
    return " = ".join(dict.fromkeys([*stages, factor(function(z), digits).strip("()")]))


def for_console(text: str) -> str:
    """The text itself if `sys.stdout` can encode it, and otherwise with its symbols spelt out."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if text.encode(encoding, "replace").decode(encoding) == text:
        return text
    text = re.sub("⁽.*?⁾", lambda layer: "^" + unicodedata.normalize("NFKC", layer[0]), text)
    text = re.sub("(?<![₀-₉,])(?=[₀-₉])", "_", text).translate(_SPELLINGS)
    # NFKC makes subscripts plain digits. Greek letters go by their names.
    text = unicodedata.normalize("NFKC", text).encode(encoding, "namereplace").decode(encoding)
    return re.sub(r"\\N\{GREEK \w+ LETTER (\w+)\}", lambda letter: letter[1].lower(), text)
