"""Jacobians and Hessians. A dense one pulls back the identity matrix, in blocks of rows."""

from __future__ import annotations

from importlib import import_module

import numpy as np

from ..core.graph import Graph
from ..core.node import Node
from ..core.support.hints import Array
from ..core.support.modes import current
from ..stored import stored
from ..tracing.purity.observer import unobserved
from ..tracing.trees import unflatten, unpack
from .blocks import packed_outputs, pushforward, rows_per_block, sweep_block
from .checking import begin_check
from .derivatives import grad
from .elementwise import by_elements
from .recording import Argnums, Recording, all_built_in
from .running import Checked, Function, Transformed, require_function

MAX_ELEMENTS = 100_000_000  # 800 MB of float64


def check_dense_size(
    what: str, rows: int, columns: int, max_elements: int, remedy: str = ""
) -> None:
    """Refuse a matrix that is too large to hold, before any of it is allocated."""
    if (transform := current().transform) is not None:  # `vmap` may stack many of them
        transform.size_limit = min(transform.size_limit, max_elements)
    if rows * columns > max_elements:
        raise ValueError(
            f"{what} would have {rows:,} x {columns:,} elements ({rows * columns * 8e-9:.3g} GB), "
            f"past the limit of {max_elements:,}. {remedy}Use ag.hvp, ag.vjp or ag.jvp, which "
            "form no matrix, or raise max_elements."
        )


def jacobian(
    f: Function,
    argnums: Argnums = 0,
    *,
    sparse: bool = False,
    max_elements: int = MAX_ELEMENTS,
    check: bool = True,
) -> Function:
    """Return a function that computes the Jacobian of `f`, of shape `output.shape + input.shape`.

    For nested outputs and arguments the result is indexed by output first. With `sparse` it is one
    `scipy.sparse.csr_array`, with a row for each element of the outputs and a column for each of
    the inputs. A result that would store more than `max_elements` numbers is refused. `check` is as
    for `grad`.

    >>> ag.jacobian(lambda x: x * x[0])(np.array([2.0, 3.0]))
    array([[4., 0.],
           [3., 2.]])
    >>> ag.jacobian(np.diff, sparse=True)(np.zeros(100_000)).nnz
    199998
    """
    require_function(f, "jacobian")
    return Transformed(
        _sparse if sparse else _matrix, Checked.wanted(f, check), argnums, max_elements
    )


@stored
def _sparse(
    f: Function, argnums: Argnums, max_elements: int, /, *args: object, **options: object
) -> object:
    entries = unobserved(import_module, ".sparse.entries", __package__)  # SciPy is slow to import
    f, check = begin_check(f, args, options, argnums)
    run = Recording(f, args, options, argnums)
    if check:
        check(run)
    return entries.sparse_matrix(run, max_elements)


@stored
def _matrix(
    f: Function, argnums: Argnums, max_elements: int, /, *args: object, **options: object
) -> object:
    f, check = begin_check(f, args, options, argnums)
    run = Recording(f, args, options, argnums)
    rows, columns = (sum(x.size for x in nodes) for nodes in (run.outputs, run.inputs))
    remedy = "If most are zero, pass sparse=True. "
    check_dense_size("This matrix of derivatives", rows, columns, max_elements, remedy)
    if check:
        check(run)
    tall = columns and rows > 2 * columns + 16 and all_built_in(run.graph)
    shapes = [out.shape for out in run.outputs]
    per_input = (by_elements(run) or _by_columns(run)) if tall else _by_rows(run)
    pairs = zip(per_input, run.inputs, strict=True)
    parts = [unpack(block, shapes, x.shape) for block, x in pairs]
    per_output = [
        unflatten(run.input_structure, [run.deliver(part[i]) for part in parts])
        for i in range(len(shapes))
    ]
    return unflatten(run.output_structure, per_output)


def hessian(
    f: Function,
    argnums: Argnums = 0,
    *,
    sparse: bool = False,
    max_elements: int = MAX_ELEMENTS,
    check: bool = True,
) -> Function:
    """Return a function that computes the Hessian of `f`, of shape `input.shape + input.shape`.

    `sparse`, `max_elements` and `check` are as for `jacobian`.

    >>> ag.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    require_function(f, "hessian")
    gradient = grad(f, argnums, check=check)
    return jacobian(gradient, argnums, sparse=sparse, max_elements=max_elements, check=check)


def _by_rows(run: Recording) -> list[Array]:
    """For each input, an array of shape `packed outputs + input`."""
    return _sweep_identity(run.graph, packed_outputs(run), run.inputs, run.gives_nodes())


def _by_columns(run: Recording) -> list[Array]:
    """The same, with a sweep per block of inputs: cheaper when outputs far outnumber them."""
    out, record = packed_outputs(run), run.gives_nodes()
    graph, gradient, cotangent = pushforward(run, out)
    (columns,) = _sweep_identity(graph, gradient, [cotangent], record)
    parts = unpack(columns, [x.shape for x in run.inputs], out.shape)
    return [
        part.transpose(*range(x.ndim, part.ndim), *range(x.ndim)).astype(x.dtype, copy=False)
        for part, x in zip(parts, run.inputs, strict=True)
    ]


def _sweep_identity(graph: Graph, out: Node, inputs: list[Node], record: bool) -> list[Array]:
    """Pull back each row of the identity, giving `out.shape + input.shape` for each input."""
    block_rows, size = rows_per_block(graph, out, inputs), out.size

    def block(first: int) -> list[Array]:
        identity = np.eye(min(block_rows, size - first), size, first, out.dtype)
        return sweep_block(graph, out, inputs, record, identity.reshape(-1, *out.shape))

    starts = range(0, size, block_rows)
    if len(starts) == 1:
        matrices = block(0)
    elif record and size:
        matrices = list(map(np.concatenate, zip(*map(block, starts), strict=True)))
    else:  # each block is freed before the next is made, so they reuse one piece of memory
        matrices = [np.empty((size, *x.shape), x.dtype) for x in inputs]
        for first in starts:
            for matrix, rows in zip(matrices, block(first), strict=True):
                matrix[first : first + block_rows] = rows
    return [m.reshape(out.shape + x.shape) for m, x in zip(matrices, inputs, strict=True)]
