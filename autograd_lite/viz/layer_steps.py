"""One example's way through a network's own diagram: forward, then backward, a layer at a time."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from . import style
from .cards import TIMES
from .diagram import Column, link_name, shown_units, unit_diagram, unit_name
from .networks import columns_of, target_of
from .slides import Slide, Steps, factor, few
from .style import number
from .weights import indexed

_MOST_TERMS = 4  # of a sum that is written out
_MINUS, _PRIME = "\N{MINUS SIGN}", "\N{PRIME}"


def layer_steps(net: object, example: object, max_units: int) -> Steps:
    """What `steps` does with a network."""
    if example is None:
        raise TypeError("For a network, steps needs one input and its target: example=(x, t).")
    columns = columns_of(net, example, max_units)
    if columns is None:
        raise ValueError(
            "A convolutional network has no single units to step through. nn.backprop(net, X, t) "
            "gives its errors, and viz.steps(loss) goes through its graph."
        )
    with np.errstate(all="ignore"):
        told = _Narrator(columns, target_of(example), max_units).steps()
    return Steps(unit_diagram(columns, None, max_units), told)


def _sum_of_products(pairs: list[tuple[float, float]]) -> str:
    terms = [f"{factor(a, 3)} {TIMES} {factor(b, 3)}" for a, b in pairs[:_MOST_TERMS]]
    return " + ".join(terms + ["…"] * (len(pairs) > _MOST_TERMS))


class _Narrator:
    def __init__(self, columns: list[Column], t: np.ndarray, max_units: int) -> None:
        self.columns, self.t, self.last = columns, t, len(columns) - 1
        self.shown = [shown_units(column, max_units) for column in columns]
        self.scale = style.largest(column.delta for column in columns)

    def steps(self) -> list[Slide]:
        lines = [f"x = {style.summary(self.columns[0].z)}", f"t = {style.summary(self.t)}"]
        layers = range(1, self.last + 1)
        return [
            Slide("Start with the input x and the target t", lines, self._cards(0)),
            *map(self._forward, layers),
            *map(self._backward, reversed(layers)),
            self._gradients(),
        ]

    def _cards(self, c: int) -> list[str]:
        return [unit_name((c, j)) for j in self.shown[c]]

    def _name(self, letter: str, c: int, j: int) -> str:
        """A unit's a, z or δ. The layer is named where there are several hidden ones."""
        letter = letter if letter != "z" else "x" if c == 0 else "y" if c == self.last else "z"
        layer = c if letter in "aδ" or (letter == "z" and self.last > 2) else None
        return indexed(letter, *[j + 1] * (self.columns[c].units > 1), layer=layer)

    def _feeding(self, c: int) -> list[tuple[int, int]]:
        """The unit behind each column of a layer's weights."""
        return [(s, i) for s in self.columns[c].sources for i in range(self.columns[s].units)]

    def _weights(self, c: int, j: int) -> Iterable[tuple[tuple[int, int], float]]:
        column = self.columns[c]
        present = np.ones(column.W.shape, bool) if column.mask is None else column.mask
        return [(x, column.W[j, k]) for k, x in enumerate(self._feeding(c)) if present[j, k]]

    def _terms(self, c: int, j: int) -> tuple[list[tuple[float, float]], float]:
        column = self.columns[c]
        pairs = [(w, self.columns[s].z[i]) for (s, i), w in self._weights(c, j)]
        return pairs, 0.0 if column.b is None else column.b[j]

    def _adds_up(self, c: int) -> bool:
        """Not so where the network first applies the scaling that it stored."""
        terms = (self._terms(c, j) for j in self.shown[c])
        sums = [sum(w * z for w, z in pairs) + bias for pairs, bias in terms]
        return np.allclose(sums, self.columns[c].a[self.shown[c]], equal_nan=True)

    def _links(self, c: int, sources: Iterable[int]) -> list[str]:
        units = [(s, i) for s in sources for i in self.shown[s]]
        return [link_name(source, (c, j)) for source in units for j in self.shown[c]]

    def _forward(self, c: int) -> Slide:
        column, written_out = self.columns[c], self._adds_up(c)
        result = "y" if c == self.last else "z"
        function = "a" if column.activation == "linear" else f"{column.activation}(a)"
        heading = f"Forward through layer {c}: a = Σ w z + b, and {result} = {function}"
        step = Slide(heading, [], self._cards(c), self._links(c, column.sources))
        step.arrows += [link_name((c - 1, -1), (c, j)) for j in self.shown[c]]
        for j in self.shown[c]:
            pairs, bias = self._terms(c, j)
            terms = [_sum_of_products(pairs) or "0", *[factor(bias, 3)] * (column.b is not None)]
            working = f"{' + '.join(terms)} = " if written_out else ""
            step.lines.append(
                f"{self._name('a', c, j)} = {working}{number(column.a[j], 3)}, so "
                f"{self._name('z', c, j)} = {number(column.z[j], 3)}"
            )
            step.gradients[f"{unit_name((c, j))}/2"] = number(column.z[j], 3), ""
        step.lines += ["The network first applies the scaling that it stored."] * (not written_out)
        return step

    def _backward(self, c: int) -> Slide:
        column = self.columns[c]
        users = [k for k in range(c + 1, self.last + 1) if c in self.columns[k].sources]
        heading = f"Back to layer {c}: δ = h{_PRIME}(a) Σ w δ, over the units that it feeds"
        step = Slide(
            "The output's error: δ = ∂E/∂a" if c == self.last else heading, [], self._cards(c)
        )
        step.arrows = [name for k in users for name in self._links(k, [c])]
        for j in self.shown[c]:
            delta = column.delta[j]
            working = self._output_error(j) if c == self.last else self._hidden_error(c, j, users)
            step.lines.append(f"{self._name('δ', c, j)} = {working}{number(delta, 3)}")
            fill = style.tint(delta, self.scale)
            step.gradients[unit_name((c, j))] = f"δ {number(delta, 2)}", fill
        return step

    def _output_error(self, j: int) -> str:
        """Where the loss matches the output's activation, δ is y - t."""
        y, delta, t = self.columns[-1].z, self.columns[-1].delta, self.t
        if t.shape != y.shape:  # a class's number
            t = 1.0 * (np.arange(len(y)) == t[0])
        if not np.allclose(y - t, delta):
            return ""
        return f"y {_MINUS} t = {number(y[j], 3)} {_MINUS} {factor(t[j], 3)} = "

    def _hidden_error(self, c: int, j: int, users: list[int]) -> str:
        pairs: list[tuple[float, float]] = []
        for k in users:
            column, position = self.columns[k], self._feeding(k).index((c, j))
            present = (
                np.ones(column.units, bool) if column.mask is None else column.mask[:, position]
            )
            pairs += zip(column.W[present, position], column.delta[present], strict=True)
        total = sum(w * delta for w, delta in pairs)
        slope = factor(self.columns[c].delta[j] / total, 3) if total else f"h{_PRIME}(a)"
        return f"{slope} {TIMES} ({_sum_of_products(pairs) or 0}) = "

    def _gradients(self) -> Slide:
        heading = "Done: each weight's gradient is the δ at its head times the z at its tail"
        step = Slide(heading, [], self._cards(self.last))
        for c in range(self.last, 0, -1):
            column = self.columns[c]
            step.arrows += self._links(c, column.sources)
            for j in self.shown[c] if self._adds_up(c) else ():
                places = {unit: k for k, unit in enumerate(self._feeding(c), 1)}
                for (s, i), _ in self._weights(c, j):
                    delta, z = column.delta[j], self.columns[s].z[i]
                    weight = indexed("w", j + 1, places[s, i], layer=c)
                    rule = f"{self._name('δ', c, j)} {self._name('z', s, i)}"
                    working = _sum_of_products([(delta, z)])
                    step.lines.append(f"∂E/∂{weight} = {rule} = {working} = {number(delta * z, 3)}")
        step.lines = few(["A bias's gradient is its unit's δ.", *step.lines])
        return step
