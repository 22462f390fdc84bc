"""Checks of a function: in every way, against a reference, and on any placement."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import _checks, _native, _tree
from .._array import Value, as_argument, as_native, device_of, wrap
from .._captures import Captures
from .._device import Device
from .._host import to_numpy, to_tensor
from .._spec import Spec


def assert_mirrors(
    f: Callable[..., Any],
    /,
    *args: Any,
    spec: str | Spec | None = None,
    threads: Iterable[int] = (2, 7),
    atol: float | None = None,
    rtol: float | None = None,
) -> None:
    """Runs ``f(*args)`` on the mirror, eagerly, compiled, on more threads and with its vertices in
    shuffled order. Raises an ``AssertionError`` if two ways differ or if tile memory leaks.

    The error names the first op that diverges and its line, the tile, the element and both values.
    ``f`` gets its arguments as under ``jit``, copied to a new device of ``spec``, so it must use no
    other array. The default spec is that of the arguments' device, or else of the current one.

    The device must give the same bits in every way. So must the mirror, unless some op rounds
    differently within its bound: then ``atol`` and ``rtol`` apply, whose default suits the dtype.
    """
    _prepared(f, args, spec, threads, atol, rtol).mirrors()


def assert_matches_reference(
    f: Callable[..., Any],
    reference: Callable[..., Any],
    /,
    *args: Any,
    spec: str | Spec | None = None,
    threads: Iterable[int] = (2, 7),
    atol: float | None = None,
    rtol: float | None = None,
) -> None:
    """``assert_mirrors``, and the results must match those of ``reference(*args)``.

    The reference gets NumPy arrays in place of Tilery's. Elements are compared in row-major order,
    so its results need no tile axis, but they must have the same dtypes.
    """
    _checks.function(reference, "the reference")
    checks = _prepared(f, args, spec, threads, atol, rtol)
    leaves, structure = _tree.flatten(args)
    plain = (to_numpy(it._read()) if isinstance(it, Value) else it for it in leaves)
    expected = reference(*structure.rebuild(plain))
    checks.matches([to_tensor(leaf) for leaf in _tree.flatten(expected)[0]])


def assert_same_on_any_placement(
    f: Callable[..., Any],
    /,
    *args: Any,
    tile_counts: Iterable[int],
    spec: str | Spec | None = None,
    atol: float | None = None,
    rtol: float | None = None,
) -> None:
    """Raises an ``AssertionError`` unless ``f(tiles, *args)`` is the same on any tiles.

    For each count it gets tiles that ascend, descend, lie far apart, come in pairs and are all one.
    Those must give the same bits. Two counts must give the same elements in row-major order, within
    the tolerance.
    """
    counts = [_checks.count(it, "a tile count") for it in _checks.items(tile_counts, "tile_counts")]
    _prepared(f, args, spec, (), atol, rtol).placements(counts)


def _prepared(
    f: Callable[..., Any],
    args: tuple[Any, ...],
    spec: str | Spec | None,
    threads: Iterable[int],
    atol: float | None,
    rtol: float | None,
) -> _native.Checks:
    _checks.function(f, "what is checked")
    leaves, structure = _tree.flatten(args)
    home = device_of(leaves)
    chosen = home.spec if spec is None else Spec(spec)

    def call(
        native: _native.Device, tiles: list[int] | None, values: list[_native.Value]
    ) -> list[_native.Value]:
        with Device._around(native, chosen) as device:
            arguments = structure.rebuild(wrap(device, value) for value in values)
            with Captures().tracing({}) as captures:
                results = f(*arguments) if tiles is None else f(tuple(tiles), *arguments)
            captures.begin()  # If that was a trace, its program runs next and is then dropped.
            return [_as_seen(as_native(device, leaf)) for leaf in _tree.flatten(results)[0]]

    def call_and_collect(*arguments: Any) -> list[_native.Value]:
        with _garbage_collected():
            return call(*arguments)

    return _native.Checks(
        chosen._native,
        [_checks.count(it, "a thread count") for it in _checks.items(threads, "threads")],
        None if atol is None and rtol is None else (atol or 0.0, rtol or 0.0),
        call_and_collect,
        [as_argument(home, leaf) for leaf in leaves],
    )


def _as_seen(result: _native.Value) -> _native.Value:
    """A global array is compared whole, and not as its padded blocks."""
    return _native.Global.to_host(result) if result.place == "global" else result


@contextlib.contextmanager
def _garbage_collected() -> Iterator[None]:
    """An array in a dead cycle is no leak. Kept young, it is quick to collect."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_enabled:
            gc.enable()
