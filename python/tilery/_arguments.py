"""The arguments of one call of a jitted function."""

import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from . import _native, _params, _tree
from ._array import Value
from ._device import current_device
from ._errors import KindError, failure
from ._exact import exact
from ._host import as_array, dtype_name
from ._types import TensorType

Key = int | str
"""An argument's position, or its keyword."""


class Arguments:
    """One call's arguments: the static ones as they are, and the others as leaves."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], static: set[Key]) -> None:
        given: dict[Key, Any] = {**dict(enumerate(args)), **dict(sorted(kwargs.items()))}
        self.static = {
            key: given.pop(key) for key in list(given) if is_among(key, static, len(args))
        }
        self.dynamic, self.keywords = given, tuple(kwargs)
        self.leaves, self.structure = _tree.flatten(given)

    @property
    def has_handles(self) -> bool:
        """Whether any argument can be written to."""
        return "tilery.numpy" in sys.modules and any(True for _ in _tree.handles(self.dynamic))

    def static_keys(self) -> dict[Key, Hashable]:
        try:
            hash(tuple(self.static.values()))
        except TypeError as error:
            message = f"jit: a static argument isn't hashable ({error})"
            raise failure(KindError, message, "use a tuple, or make it an ordinary one") from None
        return {key: exact(value) for key, value in self.static.items()}

    def call(self, function: Callable[..., Any], leaves: Iterable[Any]) -> Any:
        given = {**self.static, **self.structure.rebuild(leaves)}
        positions = sorted(key for key in given if isinstance(key, int))
        return function(*[given[it] for it in positions], **{it: given[it] for it in self.keywords})


def type_of(leaf: object) -> _native.Type:
    if isinstance(leaf, Value):
        return leaf._native.argument_type
    if isinstance(leaf, TensorType):
        return leaf._on(current_device()._native)
    array = as_array(leaf)
    if array.ndim == 0 and _params.number(leaf) is not None:
        return _native.Type.of_number(dtype_name(array.dtype))
    return _native.Type(dtype_name(array.dtype), array.shape, None)


def is_among(key: Key, chosen: set[Key], positional: int) -> bool:
    return key in chosen or (isinstance(key, int) and key - positional in chosen)
