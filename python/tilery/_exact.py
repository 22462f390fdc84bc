"""Keys that are equal only if a traced function could not tell their values apart.

``==`` is too weak for that, since ``1 == 1.0 == True`` and ``0.0 == -0.0``, and too strong, since
``nan != nan``. A key is also a copy: changing the value later doesn't change the key.
"""

import collections
import contextlib
import dataclasses
import datetime
import decimal
import functools
import struct
import sys
import sysconfig
import types
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np

from ._errors import ArgumentError, failure

SIMPLE = frozenset({type(None), bool, int, str, bytes})
"""Two values of one of these types are the same if they are equal."""

_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))


def exact(value: object) -> Hashable:
    """The key of any value. One that can't be looked into or hashed counts by its identity."""
    try:
        return _key(value, ())
    except RecursionError:
        message = f"a {type(value).__name__} is nested too deeply to be compared"
        raise failure(ArgumentError, message, "flatten it") from None


def _key(value: Any, enclosing: tuple[int, ...]) -> Hashable:
    kind: Any = type(value)
    if kind in SIMPLE:
        return kind, value
    if kind is float:
        return kind, struct.pack("d", value)
    if id(value) in enclosing:
        return enclosing.index(id(value))
    enclosing = (*enclosing, id(value))
    if kind.__eq__ is object.__eq__:
        return _Identity(value)

    state = {} if is_library(kind.__module__) else attributes(value)
    if dataclasses.is_dataclass(kind):
        state = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(kind)}
        contents = None
    else:
        contents = _contents(value, enclosing)
    return kind, contents, tuple((name, _key(it, enclosing)) for name, it in state.items())


def _contents(value: Any, enclosing: tuple[int, ...]) -> Hashable:
    if isinstance(value, np.generic | np.ndarray):
        # The bytes of an object or of a long double say too little or too much.
        is_packed = value.dtype.char not in "OgG"
        return value.dtype, value.shape, value.tobytes() if is_packed else repr(value.tolist())
    if isinstance(value, float | complex):
        return struct.pack("dd", value.real, value.imag)
    if isinstance(value, tuple | list | collections.deque):
        return tuple(_key(item, enclosing) for item in value)
    if isinstance(value, set | frozenset):
        return len(value), frozenset(_key(item, enclosing) for item in value)
    if isinstance(value, dict | types.MappingProxyType):
        return tuple((_key(key, enclosing), _key(it, enclosing)) for key, it in value.items())
    if isinstance(value, range | slice | decimal.Decimal | datetime.datetime | datetime.time):
        return repr(value)
    return value if isinstance(value, Hashable) else _Identity(value)


class _Identity:
    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._value is other._value

    def __hash__(self) -> int:
        return id(self._value)


def attributes(value: object) -> dict[str, Any]:
    """What an instance holds in its ``__dict__`` and its slots."""
    kind: Any = type(value)
    found = dict(object.__getattribute__(value, "__dict__")) if _has_dict(kind) else {}
    for name, slot in _slots(kind):
        with contextlib.suppress(AttributeError):  # The slot is empty.
            found[name] = slot.__get__(value)
    return found


_Function = TypeVar("_Function", bound=Callable[..., object])


def remembered(function: _Function) -> _Function:
    """``lru_cache``, but keeping the function's signature for type checkers."""
    return cast(_Function, functools.lru_cache(maxsize=1024)(function))


@remembered
def _has_dict(kind: type) -> bool:
    return any("__dict__" in vars(base) for base in kind.__mro__)


@remembered
def _slots(kind: type) -> list[tuple[str, Any]]:
    members = (
        it for base in kind.__mro__ if "__slots__" in vars(base) for it in vars(base).items()
    )
    return [(name, it) for name, it in members if isinstance(it, types.MemberDescriptorType)]


@remembered
def is_library(module: str | None) -> bool:
    """Whether a module is Python's, Tilery's or an installed package's, rather than the user's."""
    package = str(module).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = package != "__main__" and file.startswith(_INSTALLED)
    return is_installed or package == "tilery" or package in sys.stdlib_module_names
