"""What an array and its views share: a global array, which each write replaces."""

import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from .._array import as_term, run_map, wrap
from .._errors import TraceError, failure
from .._global import ComplexArray, GlobalArray
from .._global.array import parts_of
from .._global.complex import of_parts
from .._global.keys import native_keys
from ._view import View, cut


class Memory:
    """The elements. ``snapshots`` are scalars that were read from them, and still lie in them."""

    __slots__ = ("__weakref__", "snapshots", "value", "was_written")

    def __init__(self, value: GlobalArray) -> None:
        self.value, self.was_written = value, False
        self.snapshots: weakref.WeakSet[Memory] | None = None

    def read(self, view: View | None) -> GlobalArray:
        value = self.value
        if view is None:
            return value
        if not math.prod(view.shape):
            return value.ravel()[:0].reshape(view.shape)
        way = cut(view, value.shape)
        part: GlobalArray = (
            way.read(value, view.shape) if way else value.ravel()[view.positions(value)]
        )
        return part

    def snapshot(self, view: View) -> "Memory":
        """It is only copied out if it is still alive at the next write."""
        made = Memory(self.read(view))
        if self.snapshots is None:
            self.snapshots = weakref.WeakSet()
        self.snapshots.add(made)
        return made

    def prepare(self) -> None:
        """Before a write, so that the array can be changed where it lies."""
        part = self.value.real
        if part._device._native.is_tracing and not part._native.is_local:
            message = "a traced function writes to an array that it only closes over"
            raise failure(
                TraceError, message, "pass the array as an argument, or in the loop's carry"
            )
        for snapshot in self.snapshots or ():
            snapshot.value = copied(snapshot.value)
        self.snapshots, self.was_written = None, True

    def write(self, view: View | None, new: Any) -> None:
        """``new`` has the right dtype, and broadcasts to the view."""
        shape = self.value.shape
        if view is None:
            self._replace(new, shape)
        elif math.prod(view.shape):
            way = cut(view, shape)
            if way is None:
                self.value = self.value.ravel().at[view.positions(self.value)].set(new)
                return
            if way.root != shape:
                self.value = self.value.reshape(way.root)
            self._assign(way.key, way.to_key(new))

    def _replace(self, new: Any, shape: tuple[int, ...]) -> None:
        if isinstance(new, GlobalArray):
            spread: Any = new if new.shape == shape else np.broadcast_to(new, shape)
            self.value = spread._call(_native.Global.settled)
        else:
            with self.value.device:
                self.value = GlobalArray.full(shape, new, self.value.dtype)

    def _assign(self, key: Any, new: Any) -> None:
        """Lets go of the array first, so that the native module finds nothing else sharing it."""
        device = self.value.device
        keys, terms = native_keys(device, key), [as_term(device, it) for it in parts_of(new)]
        natives = [it._native.alias(device._native, "assign") for it in parts_of(self.value)]
        del self.value
        try:
            for at, term in enumerate(terms):
                natives[at] = _native.assign(natives[at], keys, term)
        finally:
            self.value = of_parts([wrap(device, it) for it in natives])


class Derived(Memory):
    """A part of another array that no view describes, such as the row that a loop index picks."""

    __slots__ = ("_get", "_set")

    def __init__(self, get: Callable[[], GlobalArray], set: Callable[[GlobalArray], None]) -> None:
        self._get, self._set, self.snapshots, self.was_written = get, set, None, False

    @property
    def value(self) -> GlobalArray:  # type: ignore[override]
        return self._get()

    def prepare(self) -> None:
        """The write is the other array's."""

    def write(self, view: View | None, new: Any) -> None:
        own = Memory(self.value)
        shape = own.value.shape
        own.write(view, new)
        self._set(own.value.reshape(shape))


class Part(Derived):
    """The real or the imaginary parts of complex memory."""

    __slots__ = ()

    def __init__(self, whole: Memory, name: str) -> None:
        def store(part: GlobalArray) -> None:
            whole.prepare()
            whole.write(
                None,
                ComplexArray(**{"real": whole.value.real, "imag": whole.value.imag, name: part}),
            )

        super().__init__(lambda: getattr(whole.value, name), store)


def copied(array: GlobalArray) -> GlobalArray:
    """The elements in memory of their own."""
    return of_parts([run_map("copy", [it], {})[0] for it in parts_of(array)])
