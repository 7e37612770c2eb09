"""Gradients, and products of derivatives with vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays.foreign import as_tensors
from ..core.detours.nodes import new_node
from ..core.graph import Graph
from ..core.node import Node, tick
from ..core.support.hints import Array
from ..core.support.modes import changed, isolated
from ..core.support.operands import as_floats, as_operand
from ..core.support.reading import latest, shape_of
from ..stored import stored
from ..tracing.trees import Structure, has_parts, leaves_like, tree_map, unflatten
from .checking import begin_check
from .recording import Argnums, Recording, pull, seeds_of, zeros_if_none
from .running import Checked, Function, Transformed, require_function


def value_and_grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, check: bool = True
) -> Function:
    """Return a function that computes both `f` and its gradient by the arguments `argnums`.

    `f` must return one number. With `has_aux` it returns `(value, aux)`, and the result is
    `((value, aux), gradient)`. `check` is as for `grad`.

    >>> ag.value_and_grad(lambda x: x**3)(2.0)
    (8.0, 12.0)
    """
    require_function(f, "value_and_grad")
    return Transformed(_value_and_gradient, Checked.wanted(f, check), argnums, has_aux)


@stored
def _value_and_gradient(
    f: Function, argnums: Argnums, has_aux: bool, /, *args: object, **options: object
) -> tuple[Any, object]:
    f, check = begin_check(f, args, options, argnums, has_aux)
    run = Recording(f, args, options, argnums, has_aux)
    if run.gave_foreign and run.outputs[0].size != 1:  # `(w - frame).sum()` may mean every element
        run = as_tensors(lambda: Recording(f, args, options, argnums, has_aux))
    if run.output_structure is not None or run.outputs[0].size != 1:
        structure = _real_structure(run, "A gradient")
        got = f"a {structure[0].__name__}" if structure else f"shape {run.outputs[0].shape}"
        raise ValueError(
            f"A gradient needs a function that returns one number, but it returned {got}. "
            "Sum the result, use ag.jacobian, or pass has_aux=True for (value, aux)."
        )
    (out,) = run.outputs
    seed = np.ones(out.shape, out.dtype) if out.shape else 1.0
    found = run.pull({out: seed})
    if check:
        check(run, found)
    gradient = run.deliver_gradients(found)
    if not has_aux:
        return run.deliver(out), gradient
    aux = tree_map(lambda x: _deliver_aux(run, x), run.aux)
    return (run.deliver(out), aux), gradient


def _real_structure(run: Recording, what: str) -> Structure:
    """The structure of the result. Raises if it is complex, since it then has no one gradient."""
    if has_parts(run.output_structure):
        raise TypeError(
            f"{what} needs a function that returns real numbers, but it returned complex ones. "
            "Return z.real, z.imag or abs(z) ** 2, or use ag.jacobian or ag.jvp."
        )
    return run.output_structure


def _deliver_aux(run: Recording, x: object) -> object:
    if isinstance(x, np.ndarray) and x.dtype == object:
        x = as_operand(x)
    if isinstance(x, Node) and x.dtype.kind != "f" and not run.gives_nodes():
        return x._numbers
    return run.deliver(x) if isinstance(x, Node) else x


def grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, check: bool = True
) -> Function:
    """Return a function that computes the gradient of `f` by the arguments `argnums`.

    The gradient is nested as those arguments are. It holds plain numbers unless a node went into
    it. With `has_aux`, `f` returns `(value, aux)` and the result is `(gradient, aux)`.

    Unless `check` is False, the first call also runs `f` on plain numbers, if it has no side
    effects, and raises GradientError if finite differences clearly contradict the gradient.

    >>> ag.grad(lambda p: p["a"] * p["b"])({"a": 2.0, "b": 5.0})
    {'a': 5.0, 'b': 2.0}
    >>> ag.grad(ag.grad(lambda x: x**3))(2.0)
    12.0
    """
    require_function(f, "grad")
    return Transformed(_gradient, Checked.wanted(f, check), argnums, has_aux)


@stored
def _gradient(
    f: Function, argnums: Argnums, has_aux: bool, /, *args: object, **options: object
) -> object:
    value, found = _value_and_gradient(f, argnums, has_aux, *args, **options)
    return (found, value[1]) if has_aux else found


def _vectors(tree: object, structure: Structure, partners: list[Node], what: str) -> list[Array]:
    """The leaves of a cotangent or tangent, checked against the nodes that they belong to."""
    vectors = []
    for leaf, partner in zip(leaves_like(structure, tree, what), partners, strict=True):
        vector = latest(as_operand(leaf))
        if shape_of(vector) != partner.shape:
            raise ValueError(
                f"{what} must have the shape {partner.shape}, but got {shape_of(vector)}. "
                "Reshape it."
            )
        if not isinstance(vector, Node):
            vector = as_floats(vector, what)[()]
        vectors.append(vector if vector.dtype.kind == "f" else vector.astype(float))
    return vectors


def _pull_back(run: Recording, cotangent: object, what: str) -> object:
    vectors = _vectors(cotangent, run.output_structure, run.outputs, what)
    return run.deliver_gradients(run.pull_back(vectors), *vectors)


def vjp(f: Function, *args: object) -> tuple[Any, Function]:
    """Return `f(*args)` and its pullback, the function for vector-Jacobian products.

    The pullback takes a cotangent with the shape of the result, and returns a tuple with one
    gradient per argument.

    >>> out, pullback = ag.vjp(lambda x, y: x * y, np.array([1.0, 2.0]), 3.0)
    >>> pullback(np.array([1.0, 1.0]))
    (array([3., 3.]), 3.0)
    """
    require_function(f, "vjp")
    run = isolated(Recording, f, args, {}, range(len(args)))
    _real_structure(run, "ag.vjp")
    return run.deliver_outputs(), lambda g: isolated(_pull_back, run, g, "The cotangent")


def hvp(f: Function) -> Function:
    """Return a function of `(x, v, *args)` that multiplies the Hessian of `f` at `x` by `v`.

    It costs a few gradients and forms no matrix. The signature is that of SciPy's `hessp`.

    >>> ag.hvp(lambda x: np.sum(x**3))(np.array([1.0, 2.0]), np.array([1.0, 0.0]))
    array([6., 0.])
    """
    require_function(f, "hvp")
    return Transformed(_product, grad(f, check=False))


@stored
def _product(
    gradient: Function, /, x: object, v: object, *args: object, **options: object
) -> object:
    return _pull_back(Recording(gradient, (x, *args), options, 0), v, "The vector v")


def transposed(run: Recording, outputs: list[Node]) -> tuple[list[Node], list[Array | None], int]:
    """Record the pullback itself: its cotangents as nodes, its gradients, and its first tick.

    The pullback is linear, so differentiating it by its cotangents runs the derivative forward.
    """
    start = tick()
    with changed(recording=True, differentiating=True):
        cotangents = [new_node(np.ones(out.shape, out.dtype)) for out in outputs]
        found = pull(run.graph, seeds_of(outputs, cotangents), run.inputs, run.gives_nodes())
    return cotangents, found, start


def jvp(f: Function, args: Sequence[object], tangents: Sequence[object]) -> tuple[Any, Any]:
    """Return `f(*args)` and its derivative in the direction `tangents`.

    This is the Jacobian-vector product. `tangents` has one entry per argument.

    >>> ag.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (6.0, 3.0)
    """
    require_function(f, "jvp")
    if not isinstance(args, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise TypeError(
            f"args and tangents must be tuples with one entry per argument, but got "
            f"{type(args).__name__} and {type(tangents).__name__}. Write ag.jvp(f, (x,), (v,))."
        )
    return isolated(_push_forward, f, args, tangents)


def _push_forward(f: Function, args: Sequence[object], tangents: object) -> tuple[Any, Any]:
    run = Recording(f, args, {}, range(len(args)))
    vectors = _vectors(tangents, run.input_structure, run.inputs, "The tangent")
    record = run.gives_nodes()
    cotangents, found, start = transposed(run, run.outputs)
    seeds = seeds_of(found, vectors)
    changes = pull(Graph(seeds, start).restrict(cotangents), seeds, cotangents, record)
    leaves = [run.deliver(x, *vectors) for x in map(zeros_if_none, changes, run.outputs)]
    return run.deliver_outputs(*vectors), unflatten(run.output_structure, leaves)
