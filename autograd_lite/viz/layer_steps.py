"""The steps of one example through a network's diagram: forward, then backward, layer by layer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import nn
from . import style
from .diagram import BIAS, Column, Unit, link_name, shown_units, unit_diagram, unit_name
from .networks import columns_of
from .slides import Slide, Steps
from .weights import indexed
from .working import DERIVATIVES, MINUS, PRIME, TIMES, derivative, factor, listed, products, short

_SQUARES = f"½ Σ (y {MINUS} t)²"
# The formula of E for the other losses, each with the output activation that makes δ = y - t.
_ERRORS = {
    ("cross_entropy", "softmax"): f"{MINUS}Σ t ln y",
    ("cross_entropy", "sigmoid"): f"{MINUS}Σ (t ln y + (1 {MINUS} t) ln(1 {MINUS} y))",
    ("poisson", "exp"): f"Σ (y {MINUS} t ln y + ln t!)",
}


def layer_steps(net: object, example: Any, max_units: int) -> Steps:
    """What `steps` returns for a network."""
    if example is None:
        raise TypeError("For a network, steps needs one input and its target: example=(x, t).")
    columns = columns_of(net, example, max_units)
    if columns is None:
        raise ValueError(
            "A convolutional network has no single units to step through. nn.backprop(net, X, t) "
            "gives its errors, and viz.steps(loss) goes through its graph."
        )
    with np.errstate(all="ignore"):
        slides = _Narrator(net, columns, max_units).steps()
    return Steps(unit_diagram(columns, None, max_units), slides)


class _Narrator:
    """Writes out the arithmetic of each layer. `c` is a column, and `j` is a unit in it."""

    def __init__(self, net: Any, columns: list[Column], max_units: int) -> None:
        self.net, self.columns, self.last = net, columns, len(columns) - 1
        self.shown = [shown_units(column, max_units) for column in columns]
        self.scale = style.largest(column.delta for column in columns)
        self.z = [column.z for column in columns]  # what the weights multiply

    def steps(self) -> list[Slide]:
        layers = range(1, self.last + 1)
        return [
            self._start(),
            *map(self._forward, layers),
            self._output_error(),
            *map(self._backward, reversed(layers[:-1])),
            *map(self._gradients, reversed(layers)),
        ]

    def _slide(self, heading: str, c: int, arrows: Iterable[str] = ()) -> Slide:
        hidden = self.columns[c].units - len(self.shown[c])
        lines = [f"Units that are not drawn ({hidden:,}) are not listed. Raise max_units for more."]
        cards = [unit_name((c, j)) for j in self.shown[c]]
        return Slide(heading, lines if hidden else [], cards, list(arrows))

    def _name(self, letter: str, c: int, j: int) -> str:
        """The name of a unit's a, z or δ. A z has its layer only if several layers are hidden."""
        letter = letter if letter != "z" else "x" if c == 0 else "y" if c == self.last else "z"
        layer = c if letter in "aδ" or (letter == "z" and self.last > 2) else None
        return indexed(letter, *[j + 1] * (self.columns[c].units > 1), layer=layer)

    def _links(self, c: int, sources: Iterable[int]) -> list[str]:
        units = [(s, i) for s in sources for i in self.shown[s]]
        return [link_name(source, (c, j)) for source in units for j in self.shown[c]]

    def _links_into(self, c: int) -> list[str]:
        biases = [link_name((c - 1, BIAS), (c, j)) for j in self.shown[c]]
        return self._links(c, self.columns[c].sources) + biases

    def _inputs(self, c: int, j: int) -> dict[Unit, int]:
        """The units that feed a unit, each with its column in the layer's W."""
        column = self.columns[c]
        units = [(s, i) for s in column.sources for i in range(self.columns[s].units)]
        return {x: k for k, x in enumerate(units) if column.mask is None or column.mask[j, k]}

    def _start(self) -> Slide:
        step = self._slide("Start with the input x and the target t", 0)
        step.lines = [f"x = {listed(self.z[0])}", f"t = {listed(self.columns[-1].t)}"]
        if getattr(self.net, "input_scaling", None) is not None:
            self.z[0] = self.net._standardised(self.z[0])
            step.lines.append(
                f"The network first applies the scaling that it stored, so x = {listed(self.z[0])}"
            )
        return step

    def _forward(self, c: int) -> Slide:
        column = self.columns[c]
        function = " or ".join(
            "a" if h == "linear" else f"{h}(a)" for h in dict.fromkeys(column.activations)
        )
        if c == self.last and getattr(self.net, "output_scaling", None) is not None:
            function += ", scaled to the units of t"
        inputs, result = "x" if c == 1 else "z", "y" if c == self.last else "z"
        heading = f"Forward through layer {c}: a = Σ w {inputs} + b, and {result} = {function}"
        step = self._slide(heading, c, self._links_into(c))
        for j in self.shown[c]:
            pairs = [(column.W[j, k], self.z[s][i]) for (s, i), k in self._inputs(c, j).items()]
            bias = "" if column.b is None else f" + {factor(column.b[j], 3)}"
            step.lines.append(
                f"{self._name('a', c, j)} = {products(pairs)}{bias} = {short(column.a[j])}, so "
                f"{self._name('z', c, j)} = {short(column.z[j])}"
            )
            step.gradients[f"{unit_name((c, j))}/2"] = short(column.z[j]), ""
        return step

    def _output_error(self) -> Slide:
        c, column = self.last, self.columns[-1]
        loss, y, t = getattr(self.net, "loss", "sum_of_squares"), column.z, column.t
        is_squares = loss == "sum_of_squares"
        formula = _SQUARES if is_squares else _ERRORS.get((str(loss), column.activation))
        step = self._slide("The error E, and its derivative δ = ∂E/∂a at each output", c)
        working = formula or f"the network's loss, {style.visible(getattr(loss, '__name__', loss))}"
        if is_squares:
            working += f" = ½ {TIMES} ({products(list(zip(y - t, y - t, strict=True)))})"
        if isinstance(self.net, nn.Network):
            error = nn.error(self.net, [self.columns[0].z], [t])(self.net.weights)
        else:
            error = nn.sum_of_squares(y, t)
        step.lines.append(f"E = {working} = {short(error)}")
        for j in self.shown[c]:
            working = ""
            if formula:
                difference = f"{short(y[j])} {MINUS} {factor(t[j], 3)}"
                if np.allclose(y - t, column.delta, atol=0):
                    working = f"y {MINUS} t = {difference} = "
                elif is_squares and column.activation != "softmax":
                    h = self._derivative(step, c, j, y[j] - t[j])
                    working = f"h{PRIME}(a) (y {MINUS} t) = {h} {TIMES} ({difference}) = "
            self._reveal(step, c, j, working)
        return step

    def _backward(self, c: int) -> Slide:
        users = [k for k in range(c + 1, self.last + 1) if c in self.columns[k].sources]
        heading = f"Back to layer {c}: δ = h{PRIME}(a) Σ w δ, summed over the units that it feeds"
        step = self._slide(heading, c, (name for k in users for name in self._links(k, [c])))
        for j in self.shown[c]:
            pairs: list[tuple[float, float]] = []
            for user in (self.columns[k] for k in users):
                k = j + sum(self.columns[s].units for s in user.sources if s < c)
                linked = slice(None) if user.mask is None else user.mask[:, k]
                pairs += zip(user.W[linked, k], user.delta[linked], strict=True)
            h = self._derivative(step, c, j, sum(w * delta for w, delta in pairs))
            self._reveal(step, c, j, f"{h} {TIMES} ({products(pairs)}) = ")
        return step

    def _derivative(self, step: Slide, c: int, j: int, by_z: float) -> str:
        """Add the line for a unit's h'(a), and return that as a factor. `by_z` is ∂E/∂z."""
        column, name = self.columns[c], f"h{PRIME}({self._name('a', c, j)})"
        h, z, delta = column.activations[j], column.z[j], column.delta[j]
        # A user's function may have a familiar name, so the formula is checked against δ.
        if h in DERIVATIVES and np.isclose((value := DERIVATIVES[h][1](z)) * by_z, delta, atol=0):
            step.lines.append(f"{name} = {derivative(h, self._name('z', c, j), z)}")
        elif by_z:
            value = delta / by_z
            step.lines.append(f"{name} = {short(value)}, by automatic differentiation")
        else:
            return name
        return factor(value, 3)

    def _reveal(self, step: Slide, c: int, j: int, working: str) -> None:
        """Add the line for a unit's δ, and show the δ in the picture."""
        delta = self.columns[c].delta[j]
        step.lines.append(f"{self._name('δ', c, j)} = {working}{short(delta)}")
        fill = style.tint(delta, self.scale)
        step.gradients[unit_name((c, j))] = f"δ {style.number(delta, 2)}", fill

    def _gradients(self, c: int) -> Slide:
        heading = f"Gradients of layer {c}: ∂E/∂w = δ {TIMES} the weight's input, and ∂E/∂b = δ"
        step = self._slide(heading, c, self._links_into(c))
        for j in self.shown[c]:
            delta, name = self.columns[c].delta[j], self._name("δ", c, j)
            for (s, i), k in self._inputs(c, j).items():
                if i in self.shown[s]:
                    z = self.z[s][i]
                    step.lines.append(
                        f"∂E/∂{indexed('w', j + 1, k + 1, layer=c)} = {name} "
                        f"{self._name('z', s, i)} = {products([(delta, z)])} = {short(delta * z)}"
                    )
            if self.columns[c].b is not None:
                step.lines.append(f"∂E/∂{indexed('b', j + 1, layer=c)} = {name} = {short(delta)}")
        if any(len(self.shown[s]) < self.columns[s].units for s in self.columns[c].sources):
            step.lines.append("The weights from units that are not drawn are not listed.")
        return step
