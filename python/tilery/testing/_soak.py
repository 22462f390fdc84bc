"""Tilery's own random programs, dealt over workers."""

import functools
from typing import Any, NamedTuple

from .. import _checks, _native
from .._errors import ArgumentError, RunError, failure
from .._sweep import sweep

_LARGEST_BATCH = 500
_FEWEST_BATCHES = 64


class Failure(NamedTuple):
    """A random program that fails its check. ``soak(1, seed)`` runs it again."""

    seed: int
    error: str
    """How the shrunk program fails."""
    program: str
    """The shrunk program, as Rust."""


def soak(count: int, seed: int = 0, executor: Any = None) -> list[Failure]:
    """Checks ``count`` random programs, from ``seed`` on, and gives those that fail, shrunk.

    One in twenty is a program on global arrays, and the rest are tile programs. Each must give
    the same values on the mirror, eagerly and compiled. ``executor`` is as for ``tl.sweep``.

    >>> import tilery as tl
    >>> tl.testing.soak(4)
    []
    """
    count, seed = _checks.count(count, "count"), _checks.count(seed, "seed")
    if count > _LARGEST_BATCH * 10**6:
        raise failure(ArgumentError, f"soak: {count:,} programs are too many", "run them in parts")
    size = max(1, min(_LARGEST_BATCH, count // _FEWEST_BATCHES))
    batch = functools.partial(_failures, size=size, end=seed + count)
    rows = sweep(batch, {"first": range(seed, seed + count, size)}, executor)
    for row in rows:
        if row["error"] is not None:
            message = f"soak: the {size} seeds from {row['first']} didn't finish: {row['error']!r}"
            raise failure(RunError, message, "run those in this process") from row["error"]
    return [it for row in rows for it in row["result"]]


def _failures(first: int, size: int, end: int) -> list[Failure]:
    seeds = range(first, min(first + size, end))
    return [Failure(seed, *found) for seed in seeds if (found := _native.soak(seed))]
