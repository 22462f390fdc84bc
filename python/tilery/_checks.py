"""Checks of the arguments that users give, before they reach the native module."""

import itertools
import operator
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import ArgumentError, KindError, ListError, failure
from ._host import as_array

FilePath: TypeAlias = str | os.PathLike[str]
Integers: TypeAlias = Iterable[SupportsIndex] | npt.NDArray[np.integer[Any]]
Shape: TypeAlias = SupportsIndex | Integers

# Far beyond every limit, so clamping to it changes no outcome, and it fits the native integers.
HUGE = 2**62
_MOST_SHARDS = 2**24


def integer(value: object, name: str) -> int:
    """An integer of any sign. Bools and floats are refused."""
    if isinstance(value, np.ndarray):
        value = as_array(value)
    try:
        if not isinstance(value, bool | np.bool_):
            return max(-HUGE, min(operator.index(value), HUGE))  # type: ignore[arg-type]
    except TypeError:
        pass
    raise failure(ListError, f"{name} must be an integer, not {value!r}", "give an int")


def count(value: object, name: str) -> int:
    """An integer that isn't negative."""
    number = integer(value, name)
    if number < 0:
        raise failure(ArgumentError, f"{name} is {number}", "it can't be negative")
    return number


def items(values: object, name: str) -> Sequence[Any]:
    """The entries of a list that has an order. An endless iterator is cut off past the limit."""
    if isinstance(values, list | tuple):
        return values
    if isinstance(values, np.ndarray):
        if values.ndim == 1:
            return list(as_array(values)[: _MOST_SHARDS + 1].tolist())
    elif isinstance(values, Iterable) and not isinstance(values, str | bytes | Set | Mapping):
        return list(itertools.islice(values, _MOST_SHARDS + 1))
    raise failure(
        ListError,
        f"{name} must be a flat list of integers, not {values!r}",
        "give a tuple, a list, a range or a 1-D integer array",
    )


def integers(values: object, name: str) -> Sequence[int]:
    """A list of integers. A range stays a range."""
    if isinstance(values, range):
        if max(abs(values.start), abs(values.stop), abs(values.step)) < HUGE:
            return values
        raise failure(ArgumentError, f"{name} {values!r} is beyond every limit", "check its bounds")
    entries = items(values, name)
    if set(map(type, entries)) == {int} and min(entries) > -HUGE and max(entries) < HUGE:
        return entries
    return [integer(entry, f"each of the {name}") for entry in entries]


def lengths(shape: object) -> tuple[int, ...]:
    """A shape that may hold negative lengths. One integer is a shape of one axis."""
    if isinstance(shape, int | np.integer):
        return (integer(shape, "a length"),)
    return tuple(integer(length, "a length") for length in items(shape, "a shape"))


def shape(lengths_given: object) -> tuple[int, ...]:
    """A shape."""
    return tuple(count(length, "a length") for length in lengths(lengths_given))


def function(value: Any, name: str) -> None:
    """Refuses what can't be called."""
    if not callable(value):
        raise failure(KindError, f"{name} must be a function, not {value!r}", "give a function")


def path(given: FilePath) -> str:
    try:
        return os.fsdecode(given)
    except TypeError:
        raise failure(KindError, f"{given!r} is not a path", "give a str or a Path") from None


def real(given: Any, name: str) -> float:
    if isinstance(given, np.ndarray):
        given = as_array(given)
    try:
        if not isinstance(given, str | bytes | bool | np.bool_):
            return float(given)
    except (TypeError, ValueError, OverflowError):
        pass
    raise failure(KindError, f"{name} must be a number, not {given!r}", "give a float")


def text(given: object, name: str) -> str:
    if not isinstance(given, str):
        raise failure(KindError, f"{name} must be a string, not {given!r}", "give a str")
    return given


def pair(given: Any, name: str) -> tuple[Any, Any]:
    try:
        if not isinstance(given, str):
            first, second = given
            return first, second
    except (TypeError, ValueError):
        pass
    raise failure(KindError, f"{name} must be a pair, not {given!r}", "give a tuple of two")


def instance(given: object, kind: type, name: str) -> None:
    if not isinstance(given, kind):
        message = f"{name} must be a {kind.__name__}, not {type(given).__name__}"
        raise failure(KindError, message, "check the order of the arguments")


def names(given: Iterable[str] | str, name: str) -> list[str]:
    """One string counts as a list of one."""
    instance(given, Iterable, name)
    return [text(it, "a name") for it in ([given] if isinstance(given, str) else given)]


def plan(given: object) -> str:
    if given not in ("op", "program"):
        raise failure(ArgumentError, f"there is no plan {given!r}", 'choose "op" or "program"')
    return str(given)
