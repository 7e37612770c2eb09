"""Reading a function's bytecode: which variables, attributes and items it names, and what for."""

from __future__ import annotations

import dis
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Literal

Step = str | tuple[Hashable]  # a variable's or an attribute's name, or a constant key in a tuple
Scope = Literal["global", "cell", "local", "module"]
Span = tuple[tuple[int, int], tuple[int, int]]  # of source text: (line, column) at both ends

_VARIABLES: dict[str, Scope] = {
    **dict.fromkeys(("GLOBAL", "NAME", "FROM_DICT_OR_GLOBALS"), "global"),
    **dict.fromkeys(("DEREF", "CLASSDEREF", "FROM_DICT_OR_DEREF"), "cell"),
}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM", "STORE_ATTR"}
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_STATEMENT_ENDS = ("STORE_", "DELETE_", "POP_", "JUMP", "RETURN", "FOR_", "RESUME", "YIELD", "END_")
APPENDS = {"append", "appendleft", "extend", "__setitem__"}
_REPORTS = {"debug", "info", "warning", "warn", "error", "set_description", "next"}
_WRITERS = {(stream, "write") for stream in ("stdout", "stderr", "tqdm")}


@dataclass
class Path:
    """An expression such as `settings.rates["k"]`, as far as its steps are constant.

    What it reads matters only if something consults its `purpose`, when it has one: `calls += 1`
    reads `calls` only for the sake of `calls`. The purpose of a printed expression is empty.
    """

    scope: Scope
    steps: tuple[Step, ...]  # the first is a variable, or "" for the result of an expression
    span: Span | None
    purpose: tuple[Step, ...] | None = None
    optional: bool = False  # its last attribute need not exist yet

    def groups(self) -> list[tuple[Step, ...]]:
        """Its steps, cut before each name. A local's own name says nothing about other code."""
        groups: list[tuple[Step, ...]] = []
        for step in self.steps:
            groups.append((step,) if isinstance(step, str) else (*groups.pop(), step))
        return groups[self.scope == "local" :]


@dataclass
class Reads:
    """What one piece of code names, with the functions and classes defined inside it."""

    paths: list[Path] = field(default_factory=list)
    reports: list[Span] = field(default_factory=list)  # the calls that only print or log
    type_tests: list[Span] = field(default_factory=list)  # the calls of `isinstance`
    words: set[str] = field(default_factory=set)  # for "except", "raise" and such


@lru_cache(maxsize=4096)
def reads_of(code: CodeType, outer: frozenset[str] | None = None) -> Reads:
    """`outer` has the cells that belong to the function object. Any other is like a local."""
    outer = frozenset(code.co_freevars) if outer is None else outer & set(code.co_freevars)
    instructions = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
    reads = Reads(words={word for pair in pairwise(instructions) for word in _words(*pair)})
    starts = dict(_paths(instructions, outer))
    reads.paths = list(starts.values())
    stores = list(_stores(instructions))
    for first, last in stores:
        if "FAST" not in instructions[last].opname:
            paths = [starts[i] for i in range(first, last + 1) if i in starts]
            _note_store(instructions[last], paths)
    for call, following in pairwise(instructions):
        if call.opname in ("CALL", "CALL_KW") and (span := _span(call)):
            _note_call(span, following.opname == "POP_TOP", reads)
    for first, last in stores:  # `text = f"{x}"` only reports too, if `text` is only printed
        uses = [x for x in reads.paths if x.steps[0] == instructions[last].argval]
        spans = [span for x in instructions[first:last] if (span := _span(x))]
        printed = all(any(_within(x.span, call) for call in reads.reports) for x in uses)
        if instructions[last].opname == "STORE_FAST" and uses and spans and printed:
            reads.reports += spans
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = reads_of(constant, outer)
            reads.paths += inner.paths
            reads.reports += inner.reports
            reads.words |= inner.words
    return reads


@lru_cache(maxsize=4096)
def only_reports(code: CodeType, offset: int) -> bool:
    """Whether the instruction at `offset` is part of a call that prints or logs."""
    span = _span(_instruction_at(code, offset))
    return any(_within(span, report) for report in reads_of(code).reports)


@lru_cache(maxsize=4096)
def tests_type(code: CodeType, offset: int) -> bool:
    """Whether the instruction at `offset` is a call of `isinstance`, or a class pattern."""
    instruction = _instruction_at(code, offset)
    return instruction.opname == "MATCH_CLASS" or _span(instruction) in reads_of(code).type_tests


def _instruction_at(code: CodeType, offset: int) -> dis.Instruction:
    return [x for x in dis.get_instructions(code) if x.offset <= offset][-1]


def _words(instruction: dis.Instruction, following: dis.Instruction) -> tuple[str, ...]:
    if instruction.opname in ("CHECK_EXC_MATCH", "CHECK_EG_MATCH"):
        return ("except",)
    if (instruction.opname, following.opname) == ("PUSH_EXC_INFO", "POP_TOP"):
        return "except", "BaseException"
    text = instruction.argval if instruction.opname == "LOAD_CONST" else None
    if type(text) is bool and following.opname == "IS_OP":
        return ("is True",)
    return (text,) if isinstance(text, str) and text in ("raise", "error") else ()


def _span(instruction: dis.Instruction) -> Span | None:
    line, end_line, column, end_column = instruction.positions or (None,) * 4
    if line is None or end_line is None or column is None or end_column is None:
        return None
    return (line, column), (end_line, end_column)


def _within(inner: Span | None, outer: Span) -> bool:
    return inner is not None and outer[0] <= inner[0] and inner[1] <= outer[1]


def _paths(code: list[dis.Instruction], outer: frozenset[str]) -> Iterator[tuple[int, Path]]:
    """Each path, with the position of its first instruction. It grows after it is yielded."""
    path = before = None
    skip = -1
    for i, instruction in enumerate(code):
        name, argument = instruction.opname, instruction.argval
        if instruction.is_jump_target:
            path = None
        if i <= skip or name == "COPY":
            continue
        if name in _ATTRIBUTES:
            if path is None:
                yield i, (path := Path("local", ("",), _span(instruction)))
            path.steps += (argument,)
            if name == "STORE_ATTR":
                path.optional, path = True, None
        elif path and name in _CONSTANTS and (end := _subscript_after(code, i)):
            path.steps += ((argument,),)
            path, skip = (None if code[end].opname == "STORE_SUBSCR" else path), end
        elif path and before and name in _CONSTANTS and _names_attribute(before, code, i):
            path.steps += (argument,)
            before.purpose = () if before.steps == ("getattr",) else None
            path.optional, path = True, None
        elif scope := _scope(name):
            variable = argument[-1] if isinstance(argument, tuple) else argument
            scope = "local" if scope == "cell" and variable not in outer else scope
            before, path = path, Path(scope, (variable,), _span(instruction))
            yield i, path
            if not name.startswith(("LOAD", "IMPORT")) and "_LOAD_" not in name:
                path = None
        else:
            path = None


def _scope(name: str) -> Scope | None:
    action, _, place = name.partition("_")
    if "LOAD_FAST" in name:
        return "local"
    if name == "IMPORT_NAME":
        return "module"
    return _VARIABLES.get(place) if action in ("LOAD", "STORE") else None


def _subscript_after(code: list[dis.Instruction], i: int) -> int:
    """Where the constant at `i` is used as a key, or 0. An augmented assignment copies it first."""
    end = i + 3 if code[i + 1].opname == "COPY" and i + 3 < len(code) else i + 1
    subscript = code[end].opname in ("BINARY_SUBSCR", "STORE_SUBSCR") or code[end].argrepr == "[]"
    constant = type(code[i].argval) in (int, str)
    return end if subscript and constant and not code[end].is_jump_target else 0


def _names_attribute(function: Path, code: list[dis.Instruction], i: int) -> bool:
    """Whether the constant at `i` is the whole name in `getattr(x, "name")` or its kin."""
    following = next(x for x in code[i + 1 :] if x.opname not in _CONSTANTS)  # past a default
    named = function.steps in (("getattr",), ("hasattr",)) and isinstance(code[i].argval, str)
    return named and following.opname in ("PRECALL", "CALL")


def _stores(code: list[dis.Instruction]) -> Iterator[tuple[int, int]]:
    """The first and last instructions of each assignment. A tangled one is only its target."""
    first = depth = 0
    for i, instruction in enumerate(code):
        if instruction.is_jump_target:
            first, depth = i, 0
        depth += dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
        if instruction.opname.startswith("STORE_"):
            yield (first if depth == 0 else i - (instruction.opname == "STORE_ATTR")), i
        if instruction.opname.startswith(_STATEMENT_ENDS):
            first, depth = i + 1, 0


def _note_store(store: dis.Instruction, paths: list[Path]) -> None:
    span = _span(store)
    targets = [x for x in paths if span and x.span and x.span[0] == span[0] and x.steps[0]]
    if targets:
        _serve(targets[0], paths)


def _note_call(span: Span, discarded: bool, reads: Reads) -> None:
    inside = [path for path in reads.paths if _within(path.span, span)]
    leading = [path for path in inside if path.span and path.span[0] == span[0]]
    if not leading:
        return
    function = leading[-1]
    name = function.steps[-1]
    if name == "isinstance":
        reads.type_tests.append(span)
    elif name == "print" or (discarded and (name in _REPORTS or function.steps[-2:] in _WRITERS)):
        reads.reports.append(span)
        for path in inside:
            path.purpose = ()
    elif name in APPENDS and len(function.steps) > 1:
        container = Path(function.scope, function.steps[:-1], None)
        if _serve(container, inside):
            reads.reports.append(span)
        function.purpose = function.purpose or container.steps[-1:]


def _serve(target: Path, paths: list[Path]) -> bool:
    """Give the paths of a statement that changes `target` their purpose; True if all have it."""
    if not target.groups():
        return False
    # Through any other local, the change may reach an object that is read under another name.
    lasting = target.scope != "local" or target.steps[0] == "self"
    for path in paths:
        same = path.steps[: len(target.steps)] == target.steps
        if lasting or same or path.groups()[-1:] == target.groups()[-1:]:
            path.purpose = target.groups()[-1]
    return lasting
