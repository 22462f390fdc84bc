"""What a vertex may know of its place."""

from typing import NamedTuple


class Context(NamedTuple):
    """Where a vertex is running. A function with a ``ctx`` keyword gets one."""

    tile: int
    shard: int
