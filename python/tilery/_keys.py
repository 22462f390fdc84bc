"""Python's index keys, in the form that the native module takes."""

from . import _checks
from ._errors import ArgumentError, ListError, failure

Key = int | tuple[int, int, int] | None


def resolve(key: object, shape: tuple[int, ...]) -> list[Key]:
    """One entry for each key. A range is its lower bound, its upper bound and its step."""
    keys = list(key) if isinstance(key, tuple) else [key]
    dots = [position for position, it in enumerate(keys) if it is Ellipsis]
    if len(dots) > 1:
        raise failure(ArgumentError, "indexing: there is more than one ...", "keep one")
    if dots:
        named = sum(it is not None for it in keys) - 1
        keys[dots[0] : dots[0] + 1] = [slice(None)] * (len(shape) - named)

    lengths = iter(shape)
    return [None if it is None else _resolve_one(it, next(lengths, 0)) for it in keys]


def _resolve_one(key: object, length: int) -> Key:
    try:
        if not isinstance(key, slice):
            return _checks.integer(key, "a key")
        bounds = (key.start, key.stop, key.step)
        start, stop, step = (None if it is None else _checks.integer(it, "a key") for it in bounds)
    except ListError:
        raise failure(
            ListError,
            f"indexing: a view takes fixed integers and slices, not {key!r}",
            "tile_gather picks shards by a list or a loop index, and ops.dynamic_slice elements",
        ) from None
    if step == 0:
        return 0, length, 0
    first, end, step = slice(start, stop, step).indices(length)
    return (first, end, step) if step > 0 else (end + 1, first + 1, step)
