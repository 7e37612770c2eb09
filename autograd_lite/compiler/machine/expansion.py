"""Expanding the template of every step of every stage into one list of instructions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ..phases import Phase
from .instructions import WIDE, Code, Op
from .lowering import Lowering
from .native import Word, helper, native
from .templates import (
    FIRST_OPERAND,
    LITERALS,
    OWN,
    POSITION_BITS,
    Template,
    TemplateBuilder,
    symbols_of,
)


def expand(lowering: Lowering, phases: Sequence[Phase]) -> Code:
    """Return the instructions of all stages, each between an ENTER and a LEAVE or RETURN."""
    tape, library = lowering.tape, lowering.library
    steps, place = tape.steps, np.zeros(len(tape.steps), np.int64)
    kinds: list[int] = []  # the template of each piece: a step, the constants, an entry or an exit
    reads: list[Sequence[int]] = []  # its operands, as slots
    # (piece, slots) where a piece's result is the tables of these slots, one after another.
    shared: list[tuple[int, Sequence[int]]] = []

    def add(template: Template, operands: Sequence[int], slots: Sequence[int]) -> None:
        shared.append((len(kinds), slots))
        kinds.append(lowering.add(template))
        reads.append(operands)

    stages = [phase for phase in phases if phase.templates is not None]
    read = set(chain.from_iterable(steps[i].operands for stage in stages for i in stage.slots))
    slots = sorted(read.intersection(tape.constants))
    literals = [float.fromhex(text) for text in library.literals]
    constants = np.concatenate(
        [literals, *(tape.constants[i] for i in slots)], axis=None, dtype=float, casting="unsafe"
    )
    table = symbols_of(OWN, (len(constants) - len(literals),), len(literals))
    add(Template([(Op.CONSTANT, len(constants), 0)], [], table), (), slots)

    signs_matter = max(
        (n for n, phase in enumerate(phases) if _sees_signs(lowering, phase)), default=0
    )
    pieces: list[range] = []
    for n, (slots, templates, imports, exports, _) in enumerate(phases):
        if templates is None:
            continue
        builder, size = TemplateBuilder(library), sum(math.prod(steps[i].shape) for i in imports)
        add(builder.finish(builder.whole(Op.ENTER, [], size)), (), imports)
        pieces.append(range(len(kinds), len(kinds) + len(slots)))
        kinds += templates
        reads += [steps[i].operands for i in slots]
        builder = TemplateBuilder(library)
        tables = [symbols_of(FIRST_OPERAND + k, steps[i].shape) for k, i in enumerate(exports)]
        op = Op.LEAVE if n < signs_matter else Op.RETURN
        add(builder.finish(builder.whole(op, tables, 0)), exports, ())

    flat = _Flat(lowering.templates)
    kind = np.array(kinds)
    ends = np.cumsum(flat.sizes[kind], axis=0)  # of instructions, operands and tables
    table_starts = ends[:, 2] - flat.sizes[kind, 2]
    for stage, span in zip(stages, pieces, strict=True):
        place[stage.slots] = table_starts[span.start : span.stop]
    for piece, owners in shared:
        sizes = [math.prod(steps[i].shape) for i in owners]
        place[list(owners)] = table_starts[piece] + np.cumsum([0, *sizes])[:-1]

    count, operands, elements = ends[-1].tolist()
    op, first, width, leader = np.empty((4, count), np.int32)
    # Fusing appends operands: at most five for each instruction.
    code = Code(op, first, width, leader, np.empty(operands + 5 * count, np.int32), constants)
    places = place[np.fromiter(chain.from_iterable(reads), np.int64)]
    arities = np.fromiter(map(len, reads), np.int64)
    room = np.empty(elements, np.int32)
    _write(code, kind, arities, places, room, flat.groups, flat.symbols, flat.starts)
    return code


def _sees_signs(lowering: Lowering, phase: Phase) -> bool:
    """Whether a NumPy phase could depend on the sign of a zero, as 1 / x does."""
    primitives = (lowering.tape.steps[i].primitive for i in phase.slots)
    return phase.templates is None and not all(p and (p.query or p.algebra) for p in primitives)


class _Flat:
    """All templates packed into arrays for Numba: each one's operands, followed by its result."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self.groups = np.array([group for t in templates for group in t.groups], np.int64)
        self.symbols = np.concatenate([x for t in templates for x in (*t.operands, t.result)])
        self.sizes = np.array(
            [
                (sum(n for _, n, _ in t.groups), t.size - len(t.result), len(t.result))
                for t in templates
            ]
        )
        lengths = np.column_stack([[len(t.groups) for t in templates], self.sizes[:, 1:].sum(1)])
        self.starts = np.vstack([[0, 0], np.cumsum(lengths, axis=0)])


@helper
def _resolve(symbol: int, own: Word, read: Word, places: np.ndarray, tables: np.ndarray) -> Word:
    source, position = symbol >> POSITION_BITS, symbol & ((1 << POSITION_BITS) - 1)
    if source == LITERALS:
        return position
    if source == OWN:
        return own + position
    return tables[places[read + source - FIRST_OPERAND] + position]


@native
def _write(
    code: Code,
    kinds: np.ndarray,
    arities: np.ndarray,
    places: np.ndarray,
    tables: np.ndarray,
    groups: np.ndarray,
    symbols: np.ndarray,
    starts: np.ndarray,
) -> None:
    made = pooled = filled = read = np.int64(0)
    for piece in range(len(kinds)):
        kind, own = kinds[piece], made
        at = starts[kind, 1]
        for group in range(starts[kind, 0], starts[kind + 1, 0]):
            op, count, width = groups[group, 0], groups[group, 1], groups[group, 2]
            leader = made if count >= WIDE else -1
            for _ in range(count):
                code.op[made], code.first[made] = op, pooled
                code.width[made], code.leader[made] = width, leader
                for _ in range(width):
                    code.pool[pooled] = _resolve(symbols[at], own, read, places, tables)
                    at, pooled = at + 1, pooled + 1
                made += 1
        for k in range(at, starts[kind + 1, 1]):
            tables[filled] = _resolve(symbols[k], own, read, places, tables)
            filled += 1
        read += arities[piece]
