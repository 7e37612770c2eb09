"""What the current thread is doing: recording, checking for NaN, tracing, naming a scope."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ContextDecorator
from contextvars import ContextVar, copy_context
from functools import lru_cache
from threading import get_ident
from typing import Any, Protocol, Self, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")


class Tracer(Protocol):
    """The interface through which the core reports to a running trace."""

    began: int  # its first tick
    will_be_differentiated: bool
    skipped_masks: bool  # whether a gradient in it left out masks that higher orders would need

    def run(self, primitive: Any, inputs: Sequence[object], params: dict[str, object]) -> object:
        """Call a primitive's forward function."""

    def notices_errors(self) -> bool:
        """Whether the user's code would now notice a floating-point error."""

    def made(self, node: Any) -> None:
        """Record a new node."""

    def guard(self, node: Any, expected: object) -> None:
        """Note that the rest of the trace holds only while `node` equals `expected`."""

    def compared(self, outcome: Any) -> None:
        """Record the result of a comparison of scalars in the user's code."""

    def refuse(self, what: str) -> None:
        """Report something that a compiled program could not repeat at each call."""

    def show(self, node: Any) -> None:
        """Note that a node's numbers have gone into a string."""

    def give_up(self, reason: str) -> None:
        """Note that this run cannot be compiled."""


class Transform(Protocol):
    """The core's view of one run of a function under `grad`, `compile` or another transform.

    During the run, a node that stands for a plain number or array is called a *proxy*. See
    tracing/proxies.py.
    """

    since: int  # the tick at which the outermost running transform began
    began: int  # the tick at which this one began
    start: int  # the tick by which its arguments had been made
    oldest_memory: int  # the serial of the oldest written array that it used, if before `began`
    refusals: list[Exception]
    # Each frees the nodes that a written array holds, which may lead back to that array.
    releases: list[Callable[[], None]]
    notes: set[object]  # anything to be remembered until the outermost transform ends
    size_limit: float  # the least `max_elements` of the matrices that were made in it
    passed_for_plain: bool  # whether a proxy has answered a type test as a plain number would
    scalars: list[Any]  # its scalar proxies, which become ordinary nodes when it ends
    array_class: type
    short_classes: dict[tuple[str, type, type], type]  # by the operation and its operands' classes

    def scalar_class(self, numbers: Any, call: Any) -> type:
        """The class of the proxy for a call's result."""

    def promoted(self, operands: Sequence[Any], inputs: list[Any]) -> Sequence[Any] | None:
        """Return the operands cast to a wider type, if a proxy for a NumPy scalar requires it."""

    def python_number(self, node: Any) -> Any:
        """Return a proxy for a Python number, in place of one for a NumPy scalar."""

    def item(self, node: Any) -> Any:
        """Return the proxy that `.item()` gives, or None if it should give the plain number."""


class Mode:
    """One thread's settings. A change makes a new Mode, so leaving a block restores the old."""

    __slots__ = (
        "checking",
        "differentiating",
        "eager",
        "ordinary",
        "paused_in",
        "scope",
        "trace",
        "transform",
    )

    def __init__(
        self,
        recording: bool = True,
        checking: bool = False,
        differentiating: bool = False,
        trace: Tracer | None = None,
        scope: tuple[str, ...] = (),
        transform: Transform | None = None,
    ) -> None:
        self.paused_in = None if recording else get_ident()
        self.checking = checking  # True under detect_nan
        self.differentiating = differentiating  # True inside a function being differentiated
        self.trace = trace  # set while compile traces
        self.scope = scope
        self.transform = transform
        self.eager = recording and not checking and trace is None
        self.ordinary = self.eager and transform is None

    @property
    def recording(self) -> bool:
        """False under no_grad, in its own thread only: asyncio may copy a mode to another."""
        return self.paused_in is None or self.paused_in != get_ident()


_SETTINGS = ("recording", "checking", "differentiating", "trace", "scope", "transform")
MODE = ContextVar("autograd_lite_mode", default=Mode())  # noqa: B039 (a Mode is never mutated)
current = MODE.get


class changed(ContextDecorator):
    """Run a block, or each call of a function, with some of this thread's settings replaced."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def __enter__(self) -> None:
        old = current()
        if self.settings.get("recording") is False:
            excuse()
        kept = {name: getattr(old, name) for name in _SETTINGS}
        self.token = MODE.set(Mode(**kept | self.settings))

    def __exit__(self, *exception: object) -> None:
        MODE.reset(self.token)

    def _recreate_cm(self) -> Self:  # so that threads can share a decorated function
        return type(self)(**self.settings)


@overload
def no_grad() -> changed: ...
@overload
def no_grad(function: Function, /) -> Function: ...
def no_grad(function: Function | None = None, /) -> changed | Function:
    """Compute without recording a graph, in this thread. Also works as a decorator.

    >>> with ag.no_grad():
    ...     y = ag.Value(2.0) * 3
    >>> y.data, y.parents
    (6.0, ())
    """
    block = changed(recording=False)
    return block if function is None else block(function)


def detect_nan() -> changed:
    """Raise FloatingPointError at the first NaN, forward or backward, naming its operation.

    >>> with ag.detect_nan():
    ...     ag.Value(-1.0).log()
    Traceback (most recent call last):
    FloatingPointError: log gave NaN in the forward pass at ...
    """
    return changed(checking=True)


class scope:
    """Group the nodes made inside the block under a name, for pictures. Scopes nest.

    >>> with ag.scope("layer 1"), ag.scope("neuron 3"):
    ...     y = ag.Value(2.0) * 3
    >>> y.scope
    ('layer 1', 'neuron 3')
    """

    # This does not use `changed`, which is too slow to enter once for each neuron.
    __slots__ = ("_name", "_token")

    def __init__(self, name: str) -> None:
        self._name = str(name)

    def __enter__(self) -> None:
        old = current()
        lasting = old.ordinary  # caching any other mode would keep its transform alive
        self._token = MODE.set((_inside if lasting else _inside.__wrapped__)(old, self._name))

    def __exit__(self, *exception: object) -> None:
        MODE.reset(self._token)


@lru_cache(maxsize=1024)
def _inside(old: Mode, name: str) -> Mode:
    names = (*old.scope, name)
    return Mode(old.recording, old.checking, old.differentiating, old.trace, names, old.transform)


def isolated(function: Callable[..., Result], /, *args: object, **options: object) -> Result:
    """Call a function so that no mode stays switched on afterwards, even after Ctrl-C.

    A `with` block cannot promise that, since its `__exit__` can be interrupted too.
    """
    context = copy_context()
    result = context.run(function, *args, **options)
    for variable, value in context.items():  # the user's function may have set one
        if variable.get(None) is not value:
            variable.set(value)
    return result


def excuse() -> None:
    """Tell the gradient check that the derivative may rightly differ from finite differences."""
    if (transform := current().transform) is not None:
        transform.notes.add(excuse)


def unrepeatable(what: str) -> None:
    """Report an action, such as reading `.data`, that a compiled program could not repeat."""
    excuse()
    if (trace := current().trace) is not None:
        trace.refuse(what)
