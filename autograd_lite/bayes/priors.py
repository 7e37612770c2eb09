"""Priors as groups of weights that share one alpha."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..nn.data import require_choice
from ..nn.fitting.objective import Objective
from ..nn.layers.dense import Dense
from ..nn.models import Model
from ..nn.networks import Network
from ..stored import stored
from ..transforms.derivatives import jvp

SHARED = "all weights"


@stored
class Groups(NamedTuple):
    """Each group's name and each weight's group. The first `inputs` groups are one per input."""

    names: list[str]
    of_weight: np.ndarray
    inputs: int = 0

    def total(self, per_weight: np.ndarray) -> np.ndarray:
        """The sum over each group's weights."""
        return np.bincount(self.of_weight, per_weight, len(self.names))


def weight_groups(model: Model, prior: str) -> Groups:
    """The groups that `prior` names. Under "ard", a parametric model's weights each get one."""
    require_choice("prior", prior, ("layer", "single", "ard"))
    index = np.zeros(model.size, int)
    if not isinstance(model, Network) and prior == "ard":
        return Groups(model._labels, np.arange(model.size), model.size)
    if not isinstance(model, Network) or prior == "single":
        return Groups([SHARED], index)
    members = _links_by_input(model) if prior == "ard" else []
    inputs = len(members)
    taken = [i for _, links in members for i in links]
    for layer in model._weighted:
        members.append((layer.W.label, np.setdiff1d(layer.W_index, [-1, *taken])))
        if layer.b is not None:
            members.append((layer.b.label, layer.b_index))
    members[inputs:] = [(name, weights) for name, weights in members[inputs:] if len(weights)]
    for group, (_, weights) in enumerate(members):
        index[weights] = group
    return Groups([name for name, _ in members], index, inputs)


def first_alpha(base: Objective, w: np.ndarray, groups: Groups) -> np.ndarray:
    """The starting alpha. A parametric model's lets each weight alone explain the targets."""
    if not base.is_parametric:
        return np.ones(w.size)
    effects = np.sqrt(np.mean(base.jacobian(w) ** 2, axis=0)) / (base.data.t.std() or 1.0)
    squares = groups.total(np.maximum(abs(w), 1 / np.where(effects > 0, effects, np.inf)) ** 2)
    return 1 / np.where(squares > 0, squares, 1.0)[groups.of_weight]


def strongest_alpha(base: Objective, groups: Groups) -> np.ndarray:
    """The upper limit on each weight's alpha.

    An output's bias is near 0 on centred data. The evidence would fix it there, and so remove its
    contribution to the error bars. A linear network's coefficients are read one by one, so if there
    are enough data, irrelevant inputs must not shrink the others.
    """
    model, limits = base.model, np.full(base.model.size, np.inf)
    if isinstance(model, Network) and groups.names != [SHARED]:
        if base.is_linear and base.data.t.size > 1.5 * model.size:
            limits[:] = 1.0 if model.loss == "cross_entropy" else 0.03
        for layer in model._weighted:
            limits[layer.b_index] = limits[layer.b_index].clip(max=1.0)
        limits[groups.of_weight < groups.inputs] = np.inf
    return limits


def relevance(model: Model, X: np.ndarray, w: np.ndarray, groups: Groups) -> dict[str, float]:
    """How fast the outputs change as each input's weights shrink, sorted and scaled to at most 1.

    The alphas alone would mislead. A strong linear effect needs only small weights, and large
    weights may feed a unit that has no effect on the outputs.
    """
    shrinkings = (w * (groups.of_weight == group) for group in range(groups.inputs))
    moves = np.array([np.linalg.norm(jvp(partial(model, X), (w,), (v,))[1]) for v in shrinkings])
    moves /= moves.max() or 1.0
    return {groups.names[i]: float(moves[i]) for i in np.argsort(-moves, kind="stable")}


def _links_by_input(net: Network) -> list[tuple[str, np.ndarray]]:
    """Each input's name, and the positions of the links that leave it."""
    readers = [layer for layer in net.layers if 0 in layer.sources]
    if not all(isinstance(layer, Dense) for layer in readers):
        raise ValueError(
            "prior='ard' needs each input to have links of its own, but this network begins with "
            f"{type(readers[0]).__name__}. Use prior='layer'."
        )
    links = np.vstack([layer.W_index[:, : net.sizes[0]] for layer in readers]).T
    return [(name, own[own >= 0]) for name, own in zip(input_names(net), links, strict=True)]


def input_names(net: Network) -> list[str]:
    """The names of a network's columns, if those are distinct, or else x[0], x[1] and so on."""
    if net.columns is not None and len(set(net.columns)) == net.sizes[0]:
        return list(net.columns)
    return [f"x[{i}]" for i in range(net.sizes[0])]
