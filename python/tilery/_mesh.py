"""Meshes and layouts."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from . import _checks, _native
from ._errors import KindError, failure

AxisNames: TypeAlias = str | Sequence[str]
Spec: TypeAlias = Iterable[AxisNames | None] | str | None


class Mesh:
    """A list of tiles, arranged row-major in a grid whose axes have names.

    >>> import tilery as tl
    >>> tl.Mesh(range(8), x=2, y=4)
    Mesh(x=2, y=4 on tiles [0..8])
    """

    __slots__ = ("_native",)

    def __init__(self, /, tiles: _checks.Integers, **axis_sizes: int) -> None:
        self._native = _native.Mesh(_checks.integers(tiles, "tiles"), _axes(axis_sizes))

    @classmethod
    def of_chips(cls, /, **axis_sizes: int) -> Self:
        """A mesh whose members are a device's first chips, so its ``tiles`` are their numbers.

        It splits global arrays between chips, and leaves the inside of each to the planner.
        """
        return cls._wrap(_native.Mesh.of_chips(_axes(axis_sizes)))

    @classmethod
    def _wrap(cls, native: _native.Mesh) -> Self:
        mesh = object.__new__(cls)
        mesh._native = native
        return mesh

    @property
    def tiles(self) -> tuple[int, ...]:
        """The tiles, in row-major order."""
        return tuple(self._native.tiles)

    @property
    def axis_names(self) -> tuple[str, ...]:
        """The name of each axis."""
        return tuple(self.shape)

    @property
    def shape(self) -> dict[str, int]:
        """The size of each axis, by name and in order."""
        return dict(self._native.axes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and self._native == other._native

    def __hash__(self) -> int:
        return hash(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (None if self._native.is_of_chips else self.tiles, self.shape)

    def __repr__(self) -> str:
        return repr(self._native)


def _axes(sizes: dict[str, int]) -> list[tuple[str, int]]:
    return [(name, _checks.count(it, f"the size of {name}")) for name, it in sizes.items()]


def _rebuild(tiles: tuple[int, ...] | None, shape: dict[str, int]) -> Mesh:
    return Mesh.of_chips(**shape) if tiles is None else Mesh(tiles, **shape)


class Layout(NamedTuple):
    """How a global array lies on a mesh. ``tl.shard(b, *a.layout)`` places ``b`` like ``a``."""

    mesh: Mesh
    spec: tuple[str | tuple[str, ...] | None, ...]
    """For each array axis, the mesh axis that splits it, several of them, or ``None``."""


def from_native(mesh: _native.Mesh, spec: list[list[str]]) -> Layout:
    entries = (names[0] if len(names) == 1 else tuple(names) or None for names in spec)
    return Layout(Mesh._wrap(mesh), tuple(entries))


def native_mesh(mesh: object) -> _native.Mesh:
    if not isinstance(mesh, Mesh):
        raise failure(KindError, f"expected a mesh, and got {mesh!r}", "make one with tl.Mesh")
    return mesh._native


def native_layout(mesh: object, spec: Spec) -> tuple[_native.Mesh, list[list[str]]]:
    entries = [spec] if isinstance(spec, str) else () if spec is None else spec
    listed = _checks.items(entries, "the spec") if isinstance(entries, Iterable) else [entries]
    return native_mesh(mesh), [[] if it is None else names(it) for it in listed]


def names(given: object) -> list[str]:
    listed: list[Any] = list(given) if isinstance(given, tuple | list) else [given]
    if not all(isinstance(name, str) for name in listed):
        message = f"{given!r} doesn't name axes of a mesh"
        raise failure(KindError, message, 'give a name such as "x", or a tuple of names')
    return listed
