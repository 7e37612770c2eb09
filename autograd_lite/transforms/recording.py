"""Running a function on fresh nodes, so that its derivatives can be taken."""

from __future__ import annotations

import contextlib
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays.foreign import dressed_as, numbers_in, template_of
from ..core.backward import Cotangents, gradients
from ..core.detours.nodes import alias, identity, new_node
from ..core.detours.replay import is_built_in
from ..core.graph import Graph
from ..core.nans.masked_backward import hidden_by
from ..core.node import Node, tick
from ..core.support.callers import set_class
from ..core.support.float_errors import quietly
from ..core.support.hints import Array
from ..core.support.modes import changed, current, excuse
from ..core.support.operands import IsComplex, as_floats, as_operand
from ..core.support.reading import REAL, Leaf, data_of, latest, shape_of
from ..core.support.saved_values import held
from ..core.tensor import Tensor
from ..core.value import Value
from ..ops.queries import plain
from ..ops.shapes import astype
from ..tracing.context import transforming
from ..tracing.proxies import class_like, scalar_class
from ..tracing.purity.observer import Stopped, observers, unobserved
from ..tracing.spent import Number, Spent, make_numbers
from ..tracing.trees import (
    as_parts,
    as_vector,
    flatten,
    flatten_parts,
    for_gradients,
    has_parts,
    tree_map,
    unflatten,
)
from .rerunning import Rerun, arbitrary_weights
from .retries import Attempt, best_attempt

Argnums = int | Sequence[int]
_FLOAT, _BARE = np.dtype(float), {float, np.ndarray}


def fresh_input(x: object) -> Any:
    """A new float node for an argument. It must differ from any node that `f` captures."""
    if type(x) is np.ndarray and x.dtype is _FLOAT:
        return new_node(x.copy("K"), None, Leaf.ARGUMENT)
    if type(x) is float:
        return new_node(x, None, Leaf.ARGUMENT)
    given, x = x, latest(as_operand(x))
    if not isinstance(x, Node):
        node = new_node(as_floats(x, "An argument to differentiate by"), None, Leaf.ARGUMENT)
        if not node.shape and current().transform is not None:
            set_class(node, class_like(given if np.result_type(x).kind == "f" else 0.0))
        return node
    if x.dtype.kind != "f":
        return astype(x, float)
    return alias(x, held(x))


def _shifted(inputs: list[Any], shift: float) -> list[Any]:
    """The inputs, each element moved by a different small fraction of itself."""
    x = as_vector(node._numbers for node in inputs)
    steps = shift * np.where(x == 0, 1.0, x) * abs(arbitrary_weights(x.size))
    moved = zip(inputs, as_parts(steps, [node.shape for node in inputs]), strict=True)
    return [node + (step.astype(node.dtype) if node.shape else float(step)) for node, step in moved]


def positions_of(argnums: Argnums, count: int) -> list[int]:
    """The positions that `argnums` names, among `count` arguments."""
    if type(argnums) is int and 0 <= argnums < count:
        return [argnums]
    chosen = argnums if isinstance(argnums, Sequence) else [argnums]
    positions = [operator.index(i) % max(count, 1) for i in chosen if -count <= i < count]
    if not chosen or len(set(positions)) != len(chosen):
        raise ValueError(
            f"argnums must name different positional arguments, but it is {argnums} and the call "
            f"has {count}. Pass by position whatever you differentiate by."
        )
    return positions


class Recording:
    """One run of `f`: its `inputs`, its `outputs`, and the graph between them."""

    def __init__(
        self,
        f: Callable[..., object],
        args: Sequence[object],
        options: Mapping[str, object],
        argnums: Argnums,
        has_aux: bool = False,
    ) -> None:
        positions = positions_of(argnums, len(args))
        several = type(argnums) is not int and isinstance(argnums, Sequence)
        leaves, structure = flatten(
            tuple(args[i] for i in positions) if several else args[positions[0]]
        )
        self.input_structure = for_gradients(structure)
        if has_parts(self.input_structure):
            raise IsComplex("An argument to differentiate by")
        replaced = list(args)
        is_bare = _BARE.issuperset(map(type, leaves))  # so none has labels or a mask

        def run(transform: transforming, as_proxies: bool = True, shift: float = 0) -> Attempt:
            with transform:
                inputs = list(map(fresh_input, leaves if is_bare else map(numbers_in, leaves)))
                for x in () if as_proxies else inputs:
                    set_class(x, Tensor if x.shape else Value)
                transform.start = tick()
                given = _shifted(inputs, shift) if shift else inputs
                given = given if is_bare else list(map(dressed_as, given, leaves))
                rebuilt = unflatten(structure, given)
                for i, tree in zip(positions, rebuilt if several else [rebuilt], strict=True):
                    replaced[i] = tree
                result = f(*replaced, **options)
                result, aux = _split_aux(result) if has_aux else (result, None)
                outputs, layout = flatten_parts(result, drop_labels=True)
                outputs = list(map(_as_output, outputs))
            return Attempt(transform, inputs, outputs, layout, aux, template_of(result) is not None)

        attempt = best_attempt(run, (f, args, options))
        transform, self.inputs, self.outputs, self.output_structure, self.aux, self.gave_foreign = (
            attempt
        )
        self._transform = transform
        has_others = len(args) + len(options) > len(positions)
        for leaf, node in zip(leaves, self.inputs, strict=True):
            written = node._link is not None and latest(node) is not node
            if written or (has_others and _has_changed(leaf, node._numbers)):
                _require_own_memory(leaf, flatten((*args, options))[0])
        roots = self.outputs
        if has_aux:
            roots = roots + [x for x in flatten(self.aux)[0] if isinstance(x, Node)]
        self.graph = unobserved(Graph, roots, transform.start)
        self.sources = [x._operands[0] for x in self.inputs if x._call is not None]
        if not (only_inputs := set(self.inputs).issuperset(self.graph.boundary)):
            older = (x for x in self.graph.boundary if x._serial < transform.began)
            self.sources += [  # one that an earlier transform left is a number now
                x for x in older if not (x._serial < transform.since and isinstance(x, Spent))
            ]
        self.sources += [arg for arg in args if isinstance(arg, Node) and type(arg) is not Number]
        self.node_went_in = bool(self.sources)
        if transform.caught and not current().differentiating:
            self._require_agreement(Rerun(f, args, options, positions, has_aux))
        if self.node_went_in or not only_inputs:
            unobserved(self.graph.restrict, self.inputs)
        if not self.node_went_in and current().transform is None:
            for release in transform.releases:
                release()
            if transform.items:  # a history of losses must not keep their graphs
                weakref.finalize(self, make_numbers, transform.items)

    def _require_agreement(self, rerun: Rerun) -> None:
        """`f` caught a refusal. Raise unless its fallback computes what plain numbers would.

        Equal values at one point say nothing of derivatives, so a point nearby is compared too.
        """

        def on_nodes(point: np.ndarray) -> np.ndarray:
            leaves = rerun.leaves_at(point)
            with changed(transform=None, differentiating=True):  # so that it is not checked too
                run = rerun.observer.run(lambda: Recording(rerun.f, leaves, {}, range(len(leaves))))
            return as_vector(run.outputs)

        # Captured nodes cannot be moved, and `.data` gives the right value with no derivative.
        if not (self.node_went_in or self.is_excused):
            x = as_vector(node._numbers for node in self.inputs)
            step = 1e-3 * np.copysign(np.maximum(abs(x), 1.0) * arbitrary_weights(x.size), x)
            for points in ((x, x + step), (x, x - step)):  # one side may be outside the domain
                with np.errstate(all="ignore"), contextlib.suppress(Stopped, Exception, SystemExit):
                    theirs = np.array([rerun.plain(rerun.leaves_at(point)) for point in points])
                    ours = np.array(list(map(on_nodes, points)))
                    allowed = 1e-8 * abs(theirs[1] - theirs[0]) + 1e-14 * abs(theirs)
                    if np.all(abs(ours - theirs) <= allowed) and not rerun.observer.impurity():
                        return
                    if np.isfinite(theirs).all():
                        break
        raise TypeError(
            f"{self._transform.caught} A run on plain numbers did not confirm the result, so the "
            "derivative could be wrong. Avoid that error, instead of catching it."
        )

    @property
    def is_excused(self) -> bool:
        """Whether `f` dropped a gradient on purpose, or called a solver or a user's primitive."""
        return excuse in self._transform.notes

    def gives_nodes(self, *others: object) -> bool:
        """Whether results are returned as nodes. `others` are further values that go into them."""
        if not (self.node_went_in or (others and any(isinstance(x, Node) for x in others))):
            return False
        return current().recording or current().trace is not None

    def pull(self, seeds: dict[Node, Any], **options: Any) -> list[Any]:
        """The gradient of each input for these cotangents of the outputs; None for zero."""
        return pull(self.graph, seeds, self.inputs, self.gives_nodes(), **options)

    def pull_back(self, vectors: list[Array]) -> list[Any]:
        """The same, for a cotangent of each output."""
        return self.pull(seeds_of(self.outputs, vectors))

    def deliver(self, x: Any, *others: object) -> Any:
        """A result for the user: a node if one went in, or else a copy of the plain numbers."""
        if not self.gives_nodes(*others):
            x = data_of(x)
            return np.array(x) if shape_of(x) else float(x)
        if not isinstance(x, Node):
            x = new_node(np.array(x) if shape_of(x) else float(x))
        elif x.shape or type(x) is not Value or current().transform is not None:
            x = identity(x)  # two gradients may be one node, and the user may write into either
        if (transform := current().transform) is not None or isinstance(x, Spent):
            real = any(getattr(y, "_role", 0) & REAL for y in (*self.sources, *others))
            if real and x.dtype.kind == "f":
                set_class(x, Tensor if x.shape else Value)
            elif transform is not None:  # the caller would have got plain numbers
                set_class(x, transform.array_class if x.shape else scalar_class(type(x._numbers)))
                transform.scalars += [x] * (not x.shape)
        return x if current().recording else plain(x)

    def deliver_gradients(self, found: Sequence[Array | None], *others: object) -> Any:
        """Gradients for the user, in the structure of the arguments."""
        leaves = [self.deliver(g, *others) for g in map(zeros_if_none, found, self.inputs)]
        return unflatten(self.input_structure, leaves)

    def deliver_outputs(self, *others: object) -> Any:
        """What `f` returned, for the user."""
        return unflatten(self.output_structure, [self.deliver(x, *others) for x in self.outputs])


def pull(
    graph: Graph, seeds: dict[Node, Any], inputs: Sequence[Node], record: bool, **options: Any
) -> list[Any]:
    """The gradient of each input, or None for zero. With `record` the gradients are nodes."""
    mode = current()
    again = record or any(isinstance(g, Node) for g in seeds.values())
    if again and mode.trace and not (mode.differentiating or mode.trace.will_be_differentiated):
        # In a trace everything is a node, and that alone is no reason to pay for masks.
        mode.trace.skipped_masks |= "by index" in hidden_by(graph)
        again = False
    if not mode.recording:
        with changed(recording=True):
            return pull(graph, seeds, inputs, record, **options)
    if again and "live" not in options and "by index" in hidden_by(graph):
        options["live"] = {}  # masks from the start, so that the next derivative has them too
    if observers() and all_built_in(graph):
        found = unobserved(quietly, gradients, seeds, graph, inputs, record=record, **options)
    else:
        found = quietly(gradients, seeds, graph, inputs, record=record, **options)
    return [found[x] for x in inputs]


def all_built_in(graph: Graph) -> bool:
    """Whether every rule is ours, and so runs none of the user's code, and takes nodes."""
    calls = [node._call for node in graph.order if node._call is not None]
    return all(map(is_built_in, {call.primitive for call in calls}))


def seeds_of(nodes: Sequence[object], vectors: Sequence[Array]) -> dict[Node, Array]:
    """The cotangent of each node, from a vector for each."""
    seeds = Cotangents({})
    for node, vector in zip(nodes, vectors, strict=True):
        if isinstance(node, Node):
            seeds.add(node, vector)  # a node that is returned twice gets both
    return seeds.sums


def zeros_if_none(g: Array | None, x: Node | Array, batch: tuple[int, ...] = ()) -> Array:
    """`g`, or zeros for the gradient of an `x` that nothing reached."""
    return np.zeros(batch + x.shape, x.dtype) if g is None else g


def _has_changed(leaf: object, copy: Array) -> bool:
    """Whether an array differs from the copy that was made of it. The first test is the quicker."""
    if type(leaf) is not np.ndarray or leaf.dtype.hasobject or not np.count_nonzero(leaf != copy):
        return False
    return not np.array_equal(leaf, copy, equal_nan=True)


def _require_own_memory(written: Any, leaves: list[object]) -> None:
    """Refuse a write into an argument that overlaps another, since the function got a copy."""
    arrays = [x for x in map(data_of, leaves) if isinstance(x, np.ndarray)]
    if sum(np.shares_memory(data_of(written), x) for x in arrays) > 1:
        raise ValueError(
            "The function writes into an argument that shares its memory with another, so its "
            "derivative by each has no meaning. Pass a copy for one of them."
        )


def _split_aux(result: object) -> tuple[object, object]:
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        raise TypeError(
            f"With has_aux=True the function must return a pair (value, aux), but it returned "
            f"{type(result).__name__}. Return a pair, or leave has_aux out."
        )
    return result[0], tree_map(latest, result[1])


def _as_output(output: object) -> Any:
    if output is None or type(output) is str:
        raise TypeError(
            f"The function must return real numbers, but it returned {output!r}. "
            "Check its return statement; has_aux=True passes other things through."
        )
    output = latest(as_operand(output))
    if not isinstance(output, Node):
        return new_node(as_floats(output, "The function's result"))
    return output if output.dtype.kind == "f" else astype(output, float)
