"""Running a function on fresh nodes, so that its derivatives can be taken."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays.foreign import dressed_as, numbers_in, template_of
from ..core.aliases import alias, identity
from ..core.gradients import gradients
from ..core.graph import Graph
from ..core.modes import changed, current
from ..core.node import Array, Leaf, Node, data_of, latest, shape_of, tick
from ..core.operands import IsComplex, as_floats, as_operand, held
from ..core.primitive import new_node
from ..core.selection import hidden_by
from ..ops.queries import plain
from ..ops.shapes import astype
from .running import transforming
from .trees import flatten, flatten_parts, for_gradients, has_parts, tree_map, unflatten

Argnums = int | Sequence[int]
_FLOAT = np.dtype(float)


def fresh_input(x: object) -> Any:
    """A new float node for an argument. Being new, it is confused with no node that f captures."""
    if type(x) is np.ndarray and x.dtype is _FLOAT:
        return new_node(x.copy("K"), None, Leaf.ARGUMENT)
    x = latest(as_operand(x))
    if not isinstance(x, Node):
        return new_node(as_floats(x, "An argument to differentiate by"), None, Leaf.ARGUMENT)
    if x.dtype.kind != "f":
        return astype(x, float)
    return alias(x, held(x))


def _positions(argnums: Argnums, count: int) -> list[int]:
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
        positions = _positions(argnums, len(args))
        several = type(argnums) is not int and isinstance(argnums, Sequence)
        chosen = tuple(args[i] for i in positions)
        leaves, structure = flatten(chosen if several else chosen[0])
        self.input_structure = for_gradients(structure)
        if has_parts(self.input_structure):
            raise IsComplex("An argument to differentiate by")
        self.aux: Any
        with transforming(differentiating=True) as transform:
            self.inputs = [fresh_input(numbers_in(leaf)) for leaf in leaves]
            start = tick()
            rebuilt = unflatten(structure, map(dressed_as, self.inputs, leaves))
            replaced = dict(zip(positions, rebuilt if several else [rebuilt], strict=True))
            result = f(*[replaced.get(i, arg) for i, arg in enumerate(args)], **options)
            result, self.aux = _split_aux(result) if has_aux else (result, None)
            self.gave_foreign = template_of(result) is not None
            outputs, self.output_structure = flatten_parts(result)
            self.outputs = [_as_output(output) for output in outputs]
            if has_aux:
                self.aux = tree_map(latest, self.aux)

        roots = [*self.outputs, *flatten(self.aux)[0]] if has_aux else self.outputs
        self.graph = Graph([x for x in roots if isinstance(x, Node)], start)
        self.sources = [x._operands[0] for x in self.inputs if x._call is not None]
        self.sources += [x for x in self.graph.boundary if x._serial < transform.began]
        self.sources += [arg for arg in args if isinstance(arg, Node)]
        self.node_went_in = bool(self.sources)
        if self.node_went_in or not set(self.inputs).issuperset(self.graph.boundary):
            self.graph.restrict(self.inputs)
        if not self.node_went_in and current().transform is None:
            for release in transform.releases:
                release()

    def gives_nodes(self, *others: object) -> bool:
        """Whether results stay on the graph, given that `others` go into them too."""
        mode = current()
        went_in = self.node_went_in or any(isinstance(x, Node) for x in others)
        return went_in and (mode.recording or mode.trace is not None)

    def pull(self, seeds: dict[Node, Any], **options: Any) -> list[Any]:
        """The gradient of each input for these cotangents of the outputs; None for zero."""
        return pull(self.graph, seeds, self.inputs, self.gives_nodes(), **options)

    def deliver(self, x: Any, *others: object) -> Any:
        """A result for the user: a node if one went in, or else plain numbers of their own."""
        if not self.gives_nodes(*others):
            return np.array(data_of(x)) if shape_of(x) else float(data_of(x))
        if not isinstance(x, Node):
            x = new_node(np.array(x) if shape_of(x) else float(x))
        elif x.shape:  # two gradients may be one node, and the user may write into either
            x = identity(x)
        if (trace := current().trace) is not None:
            x = trace.hand_back(x, [*self.sources, *(y for y in others if isinstance(y, Node))])
        return x if current().recording else plain(x)

    def deliver_gradients(self, found: Sequence[Array | None], *others: object) -> Any:
        """Gradients for the user, in the structure of the arguments."""
        pairs = zip(found, self.inputs, strict=True)
        leaves = [self.deliver(zeros_if_none(g, x), *others) for g, x in pairs]
        return unflatten(self.input_structure, leaves)

    def deliver_outputs(self, *others: object) -> Any:
        """What `f` returned, for the user."""
        return unflatten(self.output_structure, [self.deliver(x, *others) for x in self.outputs])


def pull(
    graph: Graph, seeds: dict[Node, Any], inputs: Sequence[Node], record: bool, **options: Any
) -> list[Any]:
    """`gradients`, told whether its results will be differentiated again."""
    mode = current()
    again = record or any(isinstance(g, Node) for g in seeds.values())
    if again and mode.trace and not (mode.differentiating or mode.trace.will_be_differentiated):
        # In a trace everything is a node, and that alone is no reason to pay for masks.
        mode.trace.skipped_masks |= "by index" in hidden_by(graph)
        again = False
    if mode.recording:
        return gradients(graph, seeds, inputs, record=record, again=again, **options)
    with changed(recording=True):
        return gradients(graph, seeds, inputs, record=record, again=again, **options)


def zeros_if_none(g: Array | None, x: Node | Array, batch: tuple[int, ...] = ()) -> Array:
    """`g`, or zeros for the gradient of an `x` that nothing reached."""
    return np.zeros(batch + x.shape, x.dtype) if g is None else g


def _split_aux(result: object) -> tuple[object, object]:
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        raise TypeError(
            f"With has_aux=True the function must return a pair (value, aux), but it returned "
            f"{type(result).__name__}. Return a pair, or leave has_aux out."
        )
    return result[0], result[1]


def _as_output(output: object) -> Any:
    if output is None or isinstance(output, str):
        raise TypeError(
            f"The function must return real numbers, but it returned {output!r}. "
            "Check its return statement; has_aux=True passes other things through."
        )
    output = latest(as_operand(output))
    if not isinstance(output, Node):
        return new_node(as_floats(output, "The function's result"))
    return output if output.dtype.kind == "f" else astype(output, float)
