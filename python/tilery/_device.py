"""Devices, and each thread's current one."""

import contextlib
import contextvars
import threading
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from . import _checks, _native
from ._errors import KindError, RangeError, failure
from ._host import NDArray, to_numpy
from ._profile import Profile
from ._spec import Spec, SpecLike

DEFAULT_THREADS = contextvars.ContextVar[int | None]("threads", default=None)
"""A worker's share of its machine's cores, while it runs a point of a sweep."""


class Device:
    """A simulated chip, or with ``host=True`` its mirror, which has no capacity and no clocks.

    ``tiles``, ``tile_bytes`` and ``chips`` change the spec. ``threads`` defaults to one for each
    core, and changes no result. ``allow_overflow`` carries on when a tile is out of memory.
    ``check`` runs each vertex several times, and fails one that depends on the order of shards or
    on hidden state. ``check_finite`` fails the first op or vertex to give a NaN or an infinity.
    ``shuffle`` is a seed, from which each vertex gets its shards in another order.

    ``with device:`` makes it this thread's current device, where host data is put. An array stays
    with the device that made it.
    """

    def __init__(
        self,
        spec: SpecLike = "mk2",
        *,
        tiles: int | None = None,
        tile_bytes: int | None = None,
        chips: int | None = None,
        threads: int | None = None,
        host: bool = False,
        check: bool = False,
        check_finite: bool = False,
        shuffle: int | None = None,
        allow_overflow: bool = False,
    ) -> None:
        spec = Spec(spec, tiles=tiles, tile_bytes=tile_bytes, chips=chips)
        threads = DEFAULT_THREADS.get() if threads is None else _checks.count(threads, "threads")
        seed = None if shuffle is None else _checks.count(shuffle, "shuffle")
        flags = bool(host), bool(check), bool(check_finite), bool(allow_overflow)
        self._adopt(_native.Device(spec._native, threads, seed, *flags), spec)
        names = "host", "check", "check_finite", "allow_overflow"
        self._options: dict[str, Any] = dict(zip(names, flags, strict=True), shuffle=seed)

    @classmethod
    def _around(cls, native: _native.Device, spec: Spec) -> "Device":
        device = object.__new__(cls)
        device._adopt(native, spec)
        return device

    def _adopt(self, native: _native.Device, spec: Spec) -> None:
        self._native, self._spec, self._host = native, spec, native.is_host
        self._options = {"host": native.is_host}
        # For each jitted function. They live here so that they go with the device or the function.
        self._programs: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()

    @property
    def spec(self) -> Spec:
        """What the device is made of."""
        return self._spec

    @property
    def num_tiles(self) -> int:
        """The tiles on all its chips."""
        return self._spec.num_tiles

    @property
    def threads(self) -> int:
        """The host threads that run the tiles."""
        return self._native.threads

    @property
    def is_host(self) -> bool:
        """Whether this is the host mirror."""
        return self._host

    def memory_used(self) -> npt.NDArray[np.int64]:
        """The bytes that live arrays take on each tile, padding included."""
        return np.array(self._native.memory_used(), np.int64)

    def excess_bytes(self) -> int:
        """How far the fullest tile is beyond its capacity now, which takes ``allow_overflow``."""
        return self._native.excess_bytes()

    def tile(self, tile: int) -> "Tile":
        """One tile, to look into."""
        index = _checks.integer(tile, "a tile")
        if not 0 <= index < self.num_tiles:
            message = f"there is no tile {index}: the device has {self.num_tiles} tiles"
            raise failure(_NoSuchTileError, message, f"use tiles 0 to {self.num_tiles - 1}")
        return Tile(self, index)

    @contextlib.contextmanager
    def profile(self, *, values: bool = False) -> Iterator[Profile]:
        """Records all that the device does in the ``with`` block. Recordings may nest.

        ``values=True`` also keeps the values of the first 1,000 operations, on the first 16 tiles
        that they use, for the report's step-through. It changes no result and no figure.
        """
        profile = Profile(self._native.record(bool(values)))
        try:
            yield profile
        finally:
            profile._stop()

    def __enter__(self) -> "Device":
        _entered.devices.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.devices.pop()

    def __reduce__(self) -> NoReturn:
        message = "a device, and whatever is on it, can't be copied or pickled"
        raise failure(KindError, message, "pass its spec and NumPy arrays, and make a new device")

    def __repr__(self) -> str:
        return f"Device({self._spec!r}{', host=True' if self._host else ''})"


class _NoSuchTileError(RangeError, ValueError):
    """A tile's number is both a tile and an index."""


class Tile:
    """One tile of a device, from ``device.tile(t)``."""

    def __init__(self, device: Device, index: int) -> None:
        self._device, self._index = device, index

    @property
    def allocations(self) -> list["Allocation"]:
        """The shards in its memory now. They are packed from address 0, oldest first."""
        return [Allocation(native) for native in self._device._native.allocations(self._index)]

    def __repr__(self) -> str:
        return "\n  ".join([f"Tile {self._index}", *map(repr, self.allocations)])


class Allocation:
    """One shard in a tile's memory. Holding this doesn't keep the shard alive."""

    def __init__(self, native: _native.Allocation) -> None:
        self._native = native

    @property
    def name(self) -> str:
        """The shard's type, and the call that made it."""
        return self._native.name

    @property
    def address(self) -> int:
        """Its first byte."""
        return self._native.address

    @property
    def bytes(self) -> int:
        """Its size, rounded up to the alignment."""
        return self._native.bytes

    def read(self) -> NDArray:
        """Its contents, as the largest live array in it sees them. Nothing is charged."""
        return to_numpy(self._native.read())

    def __repr__(self) -> str:
        return f"Allocation(address={self.address}, bytes={self.bytes}, name={self.name!r})"


class _Entered(threading.local):
    def __init__(self) -> None:
        self.devices: list[Device] = []


_entered = _Entered()
_default = Device()


def current_device(otherwise: Device = _default) -> Device:
    """The device of this thread's innermost ``with`` block, or else the shared default."""
    return _entered.devices[-1] if _entered.devices else otherwise


@contextlib.contextmanager
def scope(name: str) -> Iterator[None]:
    """Labels the calls in the ``with`` block, in profiles and programs. Labels nest.

    Raises ``ValueError`` within 1,000 other scopes.
    """
    _native.enter_scope(str(name))
    try:
        yield
    finally:
        _native.exit_scope()
