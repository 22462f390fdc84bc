"""Checks of the paths, numbers and arrays that statistics, comparisons and files take."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._array import Value
from ._errors import KindError, failure
from ._host import to_tensor

FilePath: TypeAlias = str | os.PathLike[str]


def path(given: FilePath) -> str:
    try:
        return os.fsdecode(given)
    except TypeError:
        raise failure(KindError, f"{given!r} is not a path", "give a str or a Path") from None


def real(given: Any, name: str) -> float:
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


def tensor(array: object) -> _native.Tensor:
    """Host data, or a device's array, which is transferred without a copy through NumPy."""
    if isinstance(array, Value):
        return array._read()
    if isinstance(array, Mapping):
        raise failure(KindError, "one array is needed here, not a mapping", "pick one of them")
    return to_tensor(array)
