"""A record of all that some Python objects can reach, which can give them back as they were.

From a function it follows the closure, the defaults and the globals that the code names. From
other objects it follows items and attributes. It doesn't look into libraries' objects.
"""

import argparse
import array
import collections
import contextlib
import copy
import dataclasses
import dis
import functools
import operator
import types
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from ._exact import SIMPLE, attributes, exact, is_library, remembered

Address = tuple[int, str | None]
"""The identity of an object, and the name of a variable in it if only that is meant."""

CONTENTS = ...
"""The key of all the items of a sequence, or all the elements of an array."""

_NUMBERS_AND_TEXT = SIMPLE | {float, complex}
_SEQUENCES = (tuple, list, set, frozenset, collections.deque)
_OPEN_CLASSES: tuple[type, ...] = (
    *(types.FunctionType, types.SimpleNamespace, argparse.Namespace, np.vectorize),
    *(collections.UserDict, collections.UserList, collections.ChainMap),
)
_FIXED_FIELDS: dict[type, tuple[str, ...]] = {
    types.FunctionType: ("__defaults__", "__kwdefaults__"),
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
}
_MISSING = object()


class Part:
    """What one object or variable held directly, at one moment.

    Its state has a string for each attribute or variable, a 1-tuple for each key of a dict, and
    ``CONTENTS``.
    """

    def __init__(self, holder: Any, variable: str | None, label: str) -> None:
        self.holder, self.variable, self._label = holder, variable, label
        self.state = self.read()
        self.ignored: set[Hashable] = set()
        """The keys whose changes don't count."""

    def read(self) -> dict[Hashable, Any]:
        """The state now."""
        holder = self.holder
        if self.variable is not None:
            if isinstance(holder, types.CellType):
                with contextlib.suppress(ValueError):  # The variable has no value yet.
                    return {self.variable: holder.cell_contents}
                return {}
            namespace = holder if isinstance(holder, dict) else vars(holder)
            return {self.variable: namespace[self.variable]} if self.variable in namespace else {}
        if isinstance(holder, type | types.ModuleType):
            return {}
        state: dict[Hashable, Any] = {}
        if _has_open_attributes(holder):
            state.update(attributes(holder).items())
        state.update((it, getattr(holder, it)) for it in _FIXED_FIELDS.get(type(holder), ()))
        if isinstance(holder, dict):
            state.update(((key,), item) for key, item in list(holder.items()))
        elif isinstance(holder, _SEQUENCES):
            state[CONTENTS] = tuple(holder)
        elif isinstance(holder, bytearray | array.array):
            state[CONTENTS] = (bytes(holder),)
        elif _is_foreign_array(holder):
            with contextlib.suppress(RuntimeError, TypeError, ValueError):  # It can't be read.
                if not (view := np.asarray(holder)).dtype.hasobject:
                    state[CONTENTS] = (view.tobytes(),)
        elif isinstance(holder, np.ndarray) and not isinstance(holder, np.memmap):
            elements = holder.flat if holder.dtype.hasobject else [np.asarray(holder).tobytes()]
            state[CONTENTS] = (holder.dtype, *holder.shape, None, *elements)
        return state

    def changes(self) -> set[Hashable]:
        """The keys whose values are no longer the recorded ones."""
        if CONTENTS in self.ignored:
            return set()
        before, now = self.state, self.read()

        def is_same(key: Hashable) -> bool:
            old, new = before.get(key, _MISSING), now.get(key, _MISSING)
            if key is CONTENTS:
                return len(old) == len(new) and (
                    all(map(operator.is_, old, new)) or all(map(_is_same, old, new))
                )
            return _is_same(old, new)

        return {key for key in (before.keys() | now.keys()) - self.ignored if not is_same(key)}

    def name(self, key: Hashable) -> str:
        """How the user would write what a key stands for."""
        if self.variable is not None or key is CONTENTS:
            return self._label
        return f"{self._label}[{key[0]!r}]" if isinstance(key, tuple) else f"{self._label}.{key}"


def _has_open_attributes(value: object) -> bool:
    is_record = isinstance(value, _OPEN_CLASSES) or dataclasses.is_dataclass(type(value))
    return is_record or not is_library(type(value).__module__)


def _is_foreign_array(value: object) -> bool:
    """Whether it is another library's array, which can be watched but not rebuilt."""
    kind = type(value)
    if issubclass(kind, np.ndarray | np.generic) or kind.__module__.startswith("tilery"):
        return False
    return kind is memoryview or (hasattr(kind, "__array__") and is_library(kind.__module__))


def _is_same(old: object, new: object) -> bool:
    return old is new or (type(old) in _NUMBERS_AND_TEXT and exact(old) == exact(new))


class Snapshot:
    """The parts that some named objects reach. It shares those of ``known`` that are up to date."""

    def __init__(self, roots: Mapping[str, Any], known: dict[Address, Part]) -> None:
        self.parts: dict[Address, Part] = {}
        self.assigned: set[str] = set()
        """The variables and attributes that the code which was reached assigns to."""
        self._known = known
        self._holders: dict[Address, list[Address]] = collections.defaultdict(list)
        self._names = {"__call__", "__getitem__", "__getattr__"}
        self._namespaces: list[tuple[Any, str]] = []
        self._own_modules = {getattr(root, "__module__", None) for root in roots.values()}
        self._queue: collections.deque[Address] = collections.deque()

        for label, root in roots.items():
            self._reach(None, root, None, label)
        while self._queue:
            while self._queue:
                self._follow(self._queue.popleft())
            # Of a module or a class, only what some code names can matter.
            for namespace, label in self._namespaces:
                holder = namespace if isinstance(namespace, type) else vars(namespace)
                for name in sorted(self._names.intersection(vars(namespace))):
                    self._reach((id(namespace), None), holder, name, f"{label}.{name}")

    def _reach(self, source: Address | None, holder: Any, variable: str | None, label: str) -> None:
        if type(holder) in _NUMBERS_AND_TEXT:
            return
        address = (id(holder), variable)
        if source is not None:
            self._holders[address].append(source)
        if address not in self.parts:
            part = self._known.get(address)
            if part is None or part.changes():
                part = self._known[address] = Part(holder, variable, label)
            self.parts[address] = part
            self._queue.append(address)

    def _follow(self, address: Address) -> None:
        part = self.parts[address]
        for key, value in part.state.items():
            if key is CONTENTS:
                for position, item in enumerate(value):
                    if type(item) not in _NUMBERS_AND_TEXT:
                        self._reach(address, item, None, f"{part.name(key)}[{position}]")
            else:
                self._reach(address, value, None, part.name(key))
        if part.variable is not None:
            return

        holder = part.holder
        if isinstance(holder, types.FunctionType):
            self._follow_variables(holder)
        elif isinstance(holder, types.ModuleType):
            if not is_library(holder.__name__):
                self._namespaces.append((holder, holder.__name__))
        elif isinstance(holder, type):
            if not is_library(holder.__module__):
                self._namespaces.append((holder, holder.__name__))
                for base in holder.__bases__:
                    self._reach(address, base, None, base.__name__)
        elif not is_library(type(holder).__module__):
            self._reach(address, type(holder), None, type(holder).__name__)

    def _follow_variables(self, function: types.FunctionType) -> None:
        address, code = (id(function), None), function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._reach(address, cell, name, name)
        module = function.__globals__.get("__name__")
        if module in self._own_modules or not is_library(module):
            for opcode, name in _names_used(code):
                self._names.add(name)
                if opcode.endswith("_GLOBAL"):
                    self._reach(address, function.__globals__, name, name)
                if opcode.startswith("STORE"):
                    self.assigned.add(name)

    def outdated(self, changed: Mapping[Part, object]) -> set[Address]:
        """The parts from which a changed one can be reached."""
        found = {address for address, part in self.parts.items() if part in changed}
        pending = list(found)
        while pending:
            holders = set(self._holders.get(pending.pop(), ())) - found
            found |= holders
            pending += holders
        return found


@remembered
def _names_used(code: types.CodeType) -> tuple[tuple[str, str], ...]:
    """The opcode and the name of each use of a global, an attribute or an outer variable."""

    def uses(inner: types.CodeType) -> Iterator[tuple[str, str]]:
        for it in dis.get_instructions(inner):
            if it.opcode in dis.hasname or (
                it.opname == "STORE_DEREF" and it.argval in code.co_freevars
            ):
                yield it.opname, it.argval
        for constant in inner.co_consts:
            if isinstance(constant, types.CodeType):
                yield from uses(constant)

    return tuple(dict.fromkeys(uses(code)))


class CannotCopyError(Exception):
    """A class has changed, or an object that refuses to be copied."""


class Restorer:
    """Gives objects back as a snapshot saw them. Only the outdated ones are copies."""

    def __init__(self, snapshot: Snapshot, outdated: set[Address]) -> None:
        self._parts, self._outdated = snapshot.parts, outdated
        self._made: dict[Address, Any] = {}
        self._copies: list[tuple[Part, Any]] = []

    def copies(self) -> list[tuple[Part, Part]]:
        """Each part that was copied, and a record of its copy."""
        return [(part, Part(made, part.variable, "")) for part, made in self._copies]

    def restore(self, value: Any, variable: str | None = None) -> Any:
        address = (id(value), variable)
        if address not in self._outdated:
            return value
        if address not in self._made:
            part = self._parts[address]
            self._made[address] = self._copy(part, address)
            self._copies.append((part, self._made[address]))
        return self._made[address]

    def _copy(self, part: Part, address: Address) -> Any:
        """What can hold itself is noted in ``_made`` before it is filled."""
        value, state = part.holder, part.state
        if isinstance(value, type | property | staticmethod | classmethod) or _is_foreign_array(
            value
        ):
            raise CannotCopyError
        if isinstance(value, types.MethodType):
            return types.MethodType(self.restore(value.__func__), self.restore(value.__self__))
        if isinstance(value, types.BuiltinMethodType):
            return getattr(self.restore(value.__self__), value.__name__)
        if type(value) is functools.partial:
            function, args, keywords = (
                self.restore(state[it]) for it in _FIXED_FIELDS[type(value)]
            )
            return functools.partial(function, *args, **keywords)
        if isinstance(value, types.CellType):
            cell = self._made[address] = types.CellType()
            for contents in state.values():
                cell.cell_contents = self.restore(contents)
            return cell
        if isinstance(value, types.ModuleType):
            module = self._made[address] = types.ModuleType(value.__name__)
            vars(module).update(vars(value))
            self._restore_variables(vars(value), vars(module))
            return module

        made = self._made[address] = self._blank(part)
        if isinstance(value, types.FunctionType):
            self._restore_variables(value.__globals__, made.__globals__)
        for key, item in state.items():
            if isinstance(key, str):
                object.__setattr__(made, key, self.restore(item))
            elif isinstance(key, tuple):
                made[key[0]] = self.restore(item)
            elif isinstance(made, list | collections.deque):
                made.extend(map(self.restore, item))
        for name in part.read().keys() - state.keys():
            if isinstance(name, str) and name in attributes(made):
                object.__delattr__(made, name)
        return made

    def _blank(self, part: Part) -> Any:
        """A copy that still lacks its attributes, and its items if it can hold itself."""
        value, contents = part.holder, part.state.get(CONTENTS, ())
        if isinstance(value, types.FunctionType):
            named_cells = zip(value.__closure__ or (), value.__code__.co_freevars, strict=True)
            closure = tuple(self.restore(cell, name) for cell, name in named_cells)
            return types.FunctionType(value.__code__, dict(value.__globals__), closure=closure)
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.restore, contents))
        if isinstance(value, set | frozenset):
            return type(value)(map(self.restore, contents))
        if isinstance(value, bytearray):
            return bytearray(contents[0])
        if isinstance(value, array.array):
            return array.array(value.typecode, contents[0])
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject or isinstance(value, np.ma.MaskedArray):
                raise CannotCopyError
            dtype, *shape, _, elements = contents
            return np.frombuffer(bytearray(elements), dtype).reshape(shape).view(type(value))
        try:
            made = copy.copy(value)
        except (TypeError, copy.Error) as error:
            raise CannotCopyError from error
        if made is value:
            raise CannotCopyError
        if isinstance(made, dict | list | collections.deque):
            made.clear()
        return made

    def _restore_variables(self, original: dict[str, Any], namespace: dict[str, Any]) -> None:
        for address, part in self._parts.items():
            if part.holder is original and part.variable is not None:
                if address in self._outdated:
                    namespace.pop(part.variable, None)
                    namespace.update(
                        (part.variable, self.restore(it)) for it in part.state.values()
                    )
                self._copies.append((part, namespace))
