"""What a vertex has been compiled into, while the variables that it reads are unchanged."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from .._snapshot import Part, Snapshot

T = TypeVar("T")

_MOST_ENTRIES = 256


class Cache:
    """The compiled forms of one vertex, whose function and rules are ``sources``."""

    def __init__(self, *sources: object) -> None:
        self._sources = {str(position): it for position, it in enumerate(sources)}
        self._entries: dict[Hashable, Any] = {}
        self._watched: list[Part] = []
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, tuple(self._sources.values())

    def get(self, key: Hashable, compile: Callable[[], T]) -> T:
        with self._lock:
            if any(part.changes() for part in self._watched):
                self._entries.clear()
            if key not in self._entries:
                if len(self._entries) == _MOST_ENTRIES:
                    del self._entries[next(iter(self._entries))]
                self._entries[key] = compile()
                # It is taken afterwards, so that what the function itself writes is no change.
                self._watched = list(Snapshot(self._sources, {}).parts.values())
            compiled: T = self._entries[key]
            return compiled
