"""What a device is made of."""

import numbers
import os
import tomllib
from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _checks, _native
from ._errors import KindError, failure

# Within the class, `_native` is its attribute rather than the module.
_NativeSpec: TypeAlias = _native.Spec


class Spec:
    """A preset (``"mk1"``, ``"mk2"``, ``"bow"`` or ``"c600"``), a TOML file or another spec.

    The options change it. ``tiles`` is for each chip. ``flush_denormals`` makes built-in ops flush
    subnormal results to zero. Any other key of a TOML spec is an option too, as in
    ``Spec("mk2", chips=16, chip_topology="torus")``.
    """

    __slots__ = ("_native",)
    _native: _native.Spec

    def __init__(
        self,
        base: "SpecLike" = "mk2",
        *,
        tiles: int | None = None,
        tile_bytes: int | None = None,
        chips: int | None = None,
        flush_denormals: bool | None = None,
        **keys: float | str | Sequence[str],
    ) -> None:
        start = _starting_point(base)
        if keys:
            start = start.with_keys({key: _plain(key, value) for key, value in keys.items()})
        self._native = start.replace(
            start.tiles if tiles is None else _checks.count(tiles, "tiles"),
            start.tile_bytes if tile_bytes is None else _checks.count(tile_bytes, "tile_bytes"),
            start.chips if chips is None else _checks.count(chips, "chips"),
            start.flush_denormals if flush_denormals is None else bool(flush_denormals),
        )

    @classmethod
    def _wrap(cls, native: _NativeSpec) -> "Spec":
        spec = object.__new__(cls)
        spec._native = native
        return spec

    @property
    def name(self) -> str:
        """The name from its file, or that of the preset that it started from."""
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

    @property
    def rates(self) -> dict[str, float]:
        """The cost model's parameters, under their keys in a TOML spec."""
        others = ("version", "tiles", "chips", "tile_bytes", "tile_columns", "chip_columns")
        keys = self._keys().items()
        return {key: it for key, it in keys if type(it) in (int, float) and key not in others}

    def _keys(self) -> dict[str, Any]:
        return tomllib.loads(self.to_toml())

    @staticmethod
    def from_toml(text: str) -> "Spec":
        """The spec that a file with this text gives."""
        spec = Spec()
        spec._native = _native.Spec.from_toml(str(text))
        return spec

    def to_toml(self) -> str:
        """Every key, the cost model's parameters included."""
        return self._native.to_toml()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spec.from_toml, (self.to_toml(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self._native == other._native

    def __hash__(self) -> int:
        return hash((self.name, self.tiles, self.chips, self.tile_bytes))

    def __repr__(self) -> str:
        keys, plain = self._keys(), Spec()._keys()
        sizes = ("tiles", "tile_bytes", "chips", "flush_denormals")
        shown = [
            *sizes,
            *(it for it in ("tile_topology", "chip_topology") if keys[it] != plain[it]),
        ]
        return f"Spec({self.name!r}, {', '.join(f'{it}={keys[it]!r}' for it in shown)})"


def _plain(key: str, value: object) -> object:
    """A value as a TOML file would give it."""
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    if isinstance(value, str | bool):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    message = f"`{key}` is {value!r}"
    raise failure(KindError, message, "give a number, a string or a list of strings")


def _starting_point(base: object) -> _native.Spec:
    if isinstance(base, Spec):
        return base._native
    if isinstance(base, str) and base.isalnum():
        return _native.Spec(base)
    if isinstance(base, str | os.PathLike):
        return _native.Spec.load(os.fsdecode(base))
    message = f"a spec is a preset's name, a path or a Spec, not {base!r}"
    raise failure(KindError, message, 'try Device("mk2", tiles=8)')


SpecLike: TypeAlias = str | os.PathLike[str] | Spec
