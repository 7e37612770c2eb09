"""What a gradient check says: its result, its error, and the names of elements in them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..core.support.hints import Shape
from ..tracing.trees import Structure
from .blame import Fault
from .search import Mismatch
from .subject import Subject, locate


@dataclass(frozen=True, repr=False)
class CheckResult:
    """A check that found nothing wrong.

    `inconclusive` has a sentence for each order that finite differences could not settle, and is
    empty if they settled all. `modes` lacks "jvp" if a rule works only on plain numbers.
    """

    order: int
    modes: tuple[str, ...]
    inconclusive: tuple[str, ...]

    def __repr__(self) -> str:
        checked = f"{' and '.join(self.modes)} to order {self.order}"
        if self.inconclusive:
            return f"<inconclusive: {checked}. {' '.join(self.inconclusive)}>"
        return f"<passed: {checked}>"


def paths(structure: Structure) -> Iterator[str]:
    """The way to each leaf of a tree, such as "['w'][0]"."""
    if structure is None:
        yield ""
        return
    _, keys, children = structure
    for key, child in zip(keys or range(len(children)), children, strict=True):
        yield from (f"[{key!r}]{rest}" for rest in paths(child))


@dataclass
class Names:
    """What the user calls each array that goes into a function, and each that comes out."""

    arguments: list[str]
    results: list[str]

    def element(self, subject: Subject, position: int) -> str:
        """An element of the arguments, with its value."""
        name = _indexed(self.arguments, position, subject.shapes)
        return f"{name} (at {float(subject.x[position])!r})"

    def result(self, subject: Subject, position: int) -> str:
        """An element of the results. Those of a gradient mirror the arguments."""
        if subject.order == 1:
            return _indexed(self.results, position, subject.result_shapes)
        name = _indexed(self.arguments, position, subject.result_shapes)
        return f"the order-{subject.order - 1} gradient for {name}"

    def mismatch(self, wrong: Mismatch) -> str:
        """Where a derivative is wrong, and both values."""
        subject = wrong.subject
        return (
            f"Wrong derivative at order {subject.order}, in {wrong.mode},\n"
            f"  of {self.result(subject, wrong.result)}\n"
            f"  by {self.element(subject, wrong.element)}:\n"
            f"    the rules give          {wrong.found:.10g}\n"
            f"    finite differences give {wrong.expected:.10g} (within {wrong.error:.0e})"
        )

    def unclear(self, subject: Subject, positions: list[int]) -> str:
        """A sentence on the elements that finite differences could not settle."""
        listed = ", ".join(self.element(subject, i) for i in sorted(positions)[:3])
        more = f" and up to {len(positions) - 3} more" if len(positions) > 3 else ""
        return (
            f"At order {subject.order}, a kink, the edge of the domain or rounding hides the "
            f"derivative by {listed}{more}."
        )


def _indexed(names: list[str], position: int, shapes: list[Shape]) -> str:
    part, index = locate(position, shapes)
    return names[part] + (f", element {list(index)}" if index else "")


def diagnosis(faults: list[Fault]) -> str:
    """Which operation is at fault, or what else to look for."""
    if not faults:
        return (
            "Each operation is right when checked alone. Look for a number that leaves the graph "
            "(.data, ag.stop_gradient, ag.no_grad), or a special case at just this point."
        )
    first = faults[0]
    if first.mismatch is None:
        return f"At fault: the {'_backward' if first.closure else 'rule'} of {first.operation!r}."
    text = f"At fault: the rule of {first.operation!r} for its argument {first.operand}."
    users = dict.fromkeys(f.operation for f in faults if f.operation != first.operation)
    text += "".join(f" The derivative of {name!r} uses it." for name in users)
    wrong = first.mismatch
    index = locate(wrong.element, wrong.subject.shapes)[1]
    text += (
        f"\n  Alone, {f'in element {list(index)}, ' if index else ''}at "
        f"{wrong.subject.x[wrong.element]:.10g}, it gives {wrong.found:.10g} at order "
        f"{wrong.subject.order} where finite differences give {wrong.expected:.10g}."
    )
    if wrong.subject.order > 1:
        text += (
            "\n  The rule's value is right, but its own derivative is not. Does it use .data or "
            "a constant?"
        )
    return text
