"""The Python state that a program depends on: its static arguments, and what its vertices read.

A vertex runs long after it is traced, when its variables may hold other values. So each traced call
takes a snapshot, and a run gives the vertex copies of whatever has changed since. What has not
changed is not copied, so a vertex can still write to a log or a counter. Such writes are noticed at
the end of a run, and don't count as changes.
"""

import contextlib
import functools
import threading
import types
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Protocol

from ._errors import KindError, TileryError, TraceError, failure
from ._exact import exact
from ._snapshot import CONTENTS, Address, CannotCopyError, Part, Restorer, Snapshot

Changes = dict[Part, set[Hashable]]


class VertexCall(Protocol):
    """One call of a vertex in a trace. A run sets the function and the parameters that it uses."""

    name: str
    function: Callable[..., Any]
    params: dict[str, Any]


class _Traced:
    def __init__(self, call: VertexCall, known: dict[Address, Part]) -> None:
        self.call, self.function, self.params = call, call.function, call.params
        self.snapshot = Snapshot({call.name: call.function, **call.params}, known)


class Captures:
    """The snapshots of one program. ``begin`` and ``end`` go around each run."""

    def __init__(self) -> None:
        self._known: dict[Address, Part] = {}
        self._calls: list[_Traced] = []
        self._watched: list[Callable[..., Any]] = []
        self._parts: set[Part] = set()
        self._at_end_of_trace: list[Part] = []
        self._static: dict[Hashable, list[Part]] = {}
        self._lock, self._runs = threading.RLock(), 0
        self._changed_before_run: Changes = {}
        self._copies: list[tuple[_Traced, Part, Part]] = []

    @contextlib.contextmanager
    def tracing(self, static: Mapping[Any, object]) -> Iterator["Captures"]:
        """Collects the vertices that this thread traces in the ``with`` block."""
        outer, current.captures = current.captures, self
        try:
            yield self
        finally:
            current.captures = outer
        for key, value in static.items():
            self._static[key] = list(Snapshot({str(key): value}, self._known).parts.values())
            self._at_end_of_trace += self._static[key]
        functions = [*(it.function for it in self._calls), *self._watched]
        for function in {id(it): it for it in functions}.values():
            self._at_end_of_trace += Snapshot({"": function}, self._known).parts.values()
        self._parts.update(self._at_end_of_trace)

        assigned = {name for it in self._calls for name in it.snapshot.assigned}
        for part in self._parts:
            if (outputs := assigned.intersection(part.state)) and not part.changes():
                part.ignored |= outputs

    def add(self, call: VertexCall) -> None:
        self._calls.append(_Traced(call, self._known))
        self._parts.update(self._calls[-1].snapshot.parts.values())

    def watch(self, function: Callable[..., Any]) -> None:
        """Notes a vertex that never runs again, but whose variables went into the program."""
        self._watched.append(function)

    def is_stale(self) -> bool:
        """Whether a static argument, or what a vertex closes over, changed after the trace."""
        if not self._at_end_of_trace:
            return False
        with self._lock:
            return not self._runs and any(part.changes() for part in self._at_end_of_trace)

    def has_changed(self, static_key: Hashable) -> bool:
        """Whether one static argument was changed in place."""
        with self._lock:
            return not self._runs and any(
                part.changes() for part in self._static.get(static_key, ())
            )

    def begin(self) -> None:
        """Gives each vertex what it saw when it was traced. Runs that overlap share that."""
        if not self._calls:
            return
        with self._lock:
            if not self._runs:
                self._changed_before_run, self._copies = self._changes(), []
                for traced in self._calls:
                    self._restore(traced, self._changed_before_run)
            self._runs += 1

    def end(self) -> None:
        """Notes what the vertices wrote to. Fails if a write went to a copy, and so is lost."""
        if not self._calls:
            return
        with self._lock:
            self._runs -= 1
            if self._runs:
                return
            lost = [it for it in self._copies if not _pass_on_writes(*it[1:])]
            for part, keys in self._changes().items():
                if part.variable is None:  # The code shows which variables it assigns to.
                    part.ignored |= keys - self._changed_before_run.get(part, set())
            for traced, part, copy in lost:
                written = part.name(next(iter(copy.changes())))
                what = f"writes to `{written}`, but it has only a copy of that, since"
                raise _changed_error(TraceError, traced, self._changed_before_run, what)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        finally:
            self.end()

    def check_savable(self) -> None:
        """A file has only a vertex's name and parameters, so those must say what it does."""
        changes, recipes = self._changes(), dict[str, Hashable]()
        for traced in self._calls:
            name = traced.call.name
            if (id(traced.function), None) in traced.snapshot.outdated(changes):
                raise _changed_error(KindError, traced, changes, "can't be saved by name, since")
            recipe = _recipe(traced.function)
            if recipes.setdefault(name, recipe) != recipe:
                raise failure(
                    KindError,
                    f"save: two different vertices are named `{name}`, and a file has only names",
                    "give each function its own name, or pass what differs as a keyword parameter",
                )

    def _changes(self) -> Changes:
        return {part: keys for part in self._parts if (keys := part.changes())}

    def _restore(self, traced: _Traced, changes: Changes) -> None:
        restorer = Restorer(traced.snapshot, traced.snapshot.outdated(changes))
        try:
            traced.call.function = restorer.restore(traced.function)
            traced.call.params = {name: restorer.restore(it) for name, it in traced.params.items()}
        except (CannotCopyError, RecursionError):
            what = "needs a value that can't be copied, and"
            raise _changed_error(TraceError, traced, changes, what) from None
        self._copies += [(traced, *pair) for pair in restorer.copies()]


def _pass_on_writes(original: Part, copy: Part) -> bool:
    """Appends to a list what was appended to its copy. Says whether that is all that changed."""
    changes = copy.changes()
    if changes != {CONTENTS} or not isinstance(copy.holder, list):
        return not changes
    length = len(copy.state[CONTENTS])
    original.holder.extend(copy.holder[length:])
    del copy.holder[length:]
    return not copy.changes()


def _changed_error(
    kind: type[TileryError], traced: _Traced, changes: Changes, what: str
) -> TileryError:
    parts = traced.snapshot.parts.values()
    names = sorted({f"`{part.name(key)}`" for part in parts for key in changes.get(part, ())})
    return failure(
        kind,
        f"vertex `{traced.call.name}` {what} {', '.join(names[:4])} changed after it was traced",
        "pass a value that changes as a keyword parameter of the vertex, or compile again",
    )


def _recipe(value: object, depth: int = 4) -> Hashable:
    """Equal for two functions that were made from the same code and the same values."""
    ingredients: list[object]
    if isinstance(value, functools.partial):
        ingredients = [value.func, value.args, value.keywords]
    elif isinstance(value, types.FunctionType):
        ingredients = [value.__code__.co_code, value.__code__.co_consts, value.__code__.co_names]
        ingredients += [value.__defaults__, value.__kwdefaults__]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                ingredients.append(cell.cell_contents)
    else:
        return exact(value)
    return tuple(_recipe(it, depth - 1) for it in ingredients) if depth else None


class _Current(threading.local):
    captures: Captures | None = None
    """Those of the program that this thread is tracing."""


current = _Current()
