"""What a device is made of."""

from typing import Any

from . import _checks, _native
from ._errors import KindError, failure


class Spec:
    """A preset (``"mk1"``, ``"mk2"``, ``"bow"`` or ``"c600"``) or another spec, with changes.

    ``tiles`` is for each chip. ``flush_denormals`` makes built-in ops flush subnormal results to
    zero.
    """

    __slots__ = ("_native",)
    _native: _native.Spec

    def __init__(
        self,
        base: "str | Spec" = "mk2",
        *,
        tiles: int | None = None,
        tile_bytes: int | None = None,
        chips: int | None = None,
        flush_denormals: bool | None = None,
    ) -> None:
        if not isinstance(base, str | Spec):
            message = f"a spec is a preset's name or a Spec, not {base!r}"
            raise failure(KindError, message, 'try Device("mk2", tiles=8)')
        start = base._native if isinstance(base, Spec) else _native.Spec(base)
        self._native = start.replace(
            start.tiles if tiles is None else _checks.count(tiles, "tiles"),
            start.tile_bytes if tile_bytes is None else _checks.count(tile_bytes, "tile_bytes"),
            start.chips if chips is None else _checks.count(chips, "chips"),
            start.flush_denormals if flush_denormals is None else bool(flush_denormals),
        )

    @property
    def name(self) -> str:
        """The preset that it started from."""
        return self._native.name

    @property
    def tiles(self) -> int:
        """The tiles on each chip."""
        return self._native.tiles

    @property
    def chips(self) -> int:
        """The number of chips."""
        return self._native.chips

    @property
    def num_tiles(self) -> int:
        """The tiles on all chips, numbered from 0."""
        return self.tiles * self.chips

    @property
    def tile_bytes(self) -> int:
        """The capacity of each tile's memory."""
        return self._native.tile_bytes

    @property
    def alignment(self) -> int:
        """Every shard starts at a multiple of this many bytes."""
        return self._native.alignment

    @property
    def workers(self) -> int:
        """The workers that take turns on each tile."""
        return self._native.workers

    @property
    def clock_hz(self) -> float:
        """Cycles a second."""
        return self._native.clock_hz

    @property
    def flush_denormals(self) -> bool:
        """Whether built-in ops flush subnormal results to zero."""
        return self._native.flush_denormals

    def __getstate__(self) -> tuple[str, dict[str, Any]]:
        options = ("tiles", "tile_bytes", "chips", "flush_denormals")
        return self.name, {option: getattr(self, option) for option in options}

    def __setstate__(self, state: tuple[str, dict[str, Any]]) -> None:
        self._native = Spec(state[0], **state[1])._native

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self._native == other._native

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        name, options = self.__getstate__()
        return f"Spec({name!r}, {', '.join(f'{key}={value}' for key, value in options.items())})"
