"""Barriers, clocks, loops and branches."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from . import _checks, _native, _params, _tree
from ._array import LoopIndex, Value, as_native, device_of, scalar, tile_arrays, wrap
from ._device import Device
from ._errors import KindError, failure
from ._global import GlobalArray
from ._host import dtype_name

Carry = TypeVar("Carry")
_Leaves: TypeAlias = list[_native.Value | float]


def tile_data_barrier(*xs: Any) -> Any:
    """Returns the arrays unchanged, and aligns the clocks of all their tiles.

    They may be tile arrays or global ones, and their dtypes must have one width. In a compiled
    program nothing moves across it. One array is returned as it is, and several as a tuple.
    """
    device, natives = tile_arrays("tile_data_barrier", xs)
    _native.barrier(device._native, natives)
    return xs[0] if len(xs) == 1 else xs


def cycle_count(*xs: Any, sync: bool = False) -> tuple[Any, ...]:
    """Returns ``(*xs, counts)``: the clock under each shard of ``xs[0]``, once all are ready.

    ``sync`` first aligns the clocks of all their tiles. The mirror gives zeros.
    """
    device, natives = tile_arrays("cycle_count", xs)
    return (*xs, wrap(device, _native.clock(device._native, natives, bool(sync))))


def fori_loop(
    lower: int | LoopIndex | GlobalArray,
    upper: int | LoopIndex | GlobalArray,
    body: Callable[[LoopIndex, Carry], Carry],
    init: Carry,
) -> Carry:
    """Runs ``carry = body(i, carry)`` for each ``i`` from ``lower`` up to ``upper``.

    The carry is arrays in containers, as for ``jit``, and keeps its classes, shapes, dtypes and
    tiles. A global array is resharded to the layout that it started in. A plain number becomes a
    ``LoopIndex``, or a 0-d array if the body makes one of it. Under ``jit`` the body is traced
    once, not unrolled.

    A bound may be an array of one integer, which makes this a ``while_loop``. If the lower one is,
    so is ``i``.
    """
    _checks.function(body, "the body")
    device = device_of([*_tree.flatten(init)[0], lower, upper])
    carry = _Carry("fori_loop", init, device)

    def bound(value: object) -> _native.Value | int:
        return value._native if isinstance(value, Value) else _checks.integer(value, "a bound")

    def step(index: _native.Value, natives: list[_native.Value]) -> _Leaves:
        return carry.flatten(body(wrap(device, index), carry.rebuild(natives)))

    with device:
        final = _native.fori_loop(device._native, bound(lower), bound(upper), step, carry.start())
    result: Carry = carry.rebuild(final)
    return result


def while_loop(cond: Callable[[Carry], Any], body: Callable[[Carry], Carry], init: Carry) -> Carry:
    """Runs ``carry = body(carry)`` for as long as ``cond(carry)`` holds.

    The predicate is one bool, on one shard or in a global array, or comes from a loop index. It is
    sent to every tile that the loop uses; to find those, even an eager call traces both functions.
    """
    _checks.function(cond, "cond")
    _checks.function(body, "the body")
    carry = _Carry("while_loop", init, device_of(_tree.flatten(init)[0]))

    def test(natives: list[_native.Value]) -> _Leaves:
        return [_predicate("while_loop", cond(carry.rebuild(natives)))]

    def step(natives: list[_native.Value]) -> _Leaves:
        return carry.flatten(body(carry.rebuild(natives)))

    with carry.device:
        final = _native.while_loop(carry.device._native, test, step, carry.start())
    result: Carry = carry.rebuild(final)
    return result


def cond(pred: Any, on_true: Callable[..., Any], on_false: Callable[..., Any], *xs: Any) -> Any:
    """Returns ``on_true(*xs)`` or ``on_false(*xs)``, as a predicate like ``while_loop``'s says.

    Both must give the same shapes, dtypes and tiles. Even an eager call traces both once.
    """
    _checks.function(on_true, "on_true")
    _checks.function(on_false, "on_false")
    leaves, arguments = _tree.flatten(xs)
    device = device_of([pred, *leaves])
    first: list[_Carry] = []

    def branch(taken: bool) -> _Leaves:
        aliases = (x._alias("cond") if isinstance(x, Value) else x for x in leaves)
        returned = (on_true if taken else on_false)(*arguments.rebuild(aliases))
        if first:
            return first[0].flatten(returned, ("one branch", "the other"))
        first.append(_Carry("cond", returned, device))
        return first[0].start()

    with device:
        natives = _native.cond(device._native, _predicate("cond", pred), branch)
    return first[0].rebuild(natives)


def scan(
    f: Callable[[Carry, Any], tuple[Carry, Any]],
    init: Carry,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Carry, Any]:
    """Runs ``carry, y = f(carry, x)`` for each row ``x`` of ``xs``, as ``jax.lax.scan`` does.

    It returns the last carry, and the ``y``s stacked as global arrays. All three may be arrays in
    containers. With no ``xs``, give a ``length``. Even an eager call traces ``f`` once.

    >>> import numpy as np, tilery as tl
    >>> total, before = tl.scan(lambda total, x: (total + x, total), 0, np.int32([1, 2, 3]))
    >>> int(total), before.tolist()
    (6, [0, 1, 3])
    """
    _checks.function(f, "the body")
    arrays, rows = _tree.flatten(xs)
    leaves = _tree.flatten(init)[0]
    device = device_of([*leaves, *arrays])
    carry = _Carry("scan", init, device)
    stacked: list[_Carry] = []

    def step(natives: list[_native.Value], row: list[_native.Value]) -> _Leaves:
        returned: object = f(carry.rebuild(natives), rows.rebuild(wrap(device, it) for it in row))
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            message = "scan: the body must return a pair"
            raise failure(KindError, message, "return the carry, and what to stack or None")
        if stacked:
            results = stacked[0].flatten(returned[1], ("one trip's result", "another's"))
        else:
            stacked.append(_Carry("scan", returned[1], device))
            results = stacked[0].start()
        return carry.flatten(returned[0]) + results

    trips = None if length is None else _checks.count(length, "length")
    with device:
        natives = [as_native(device, array) for array in arrays]
        final = _native.scan(device._native, step, carry.start(), natives, trips, bool(reverse))
    return carry.rebuild(final[: len(leaves)]), stacked[0].rebuild(final[len(leaves) :])


class _Carry:
    """Turns a loop's carry, or a branch's results, into a flat list of native leaves and back."""

    def __init__(self, operation: str, model: object, device: Device) -> None:
        leaves, self._structure = _tree.flatten(model)
        self._operation, self.device = operation, device
        self._start = [self._leaf(leaf) for leaf in leaves]

    def start(self) -> _Leaves:
        """The leaves of the model. They are handed over, so this works once."""
        start, self._start = self._start, []
        return start

    def flatten(
        self, carry: object, names: tuple[str, str] = ("the initial carry", "the body's result")
    ) -> _Leaves:
        names = (f"{self._operation}: {names[0]}", names[1])
        return [self._leaf(leaf) for leaf in _tree.leaves_like(carry, self._structure, names)]

    def rebuild(self, natives: Sequence[_native.Value]) -> Any:
        return self._structure.rebuild([wrap(self.device, native) for native in natives])

    def _leaf(self, leaf: Any) -> _native.Value | float:
        if isinstance(leaf, Value):
            return leaf._native
        number = _params.number(leaf)
        if number is None:
            return as_native(self.device, leaf)
        if hasattr(leaf, "dtype"):
            return scalar(self.device, self._operation, number, dtype_name(leaf.dtype))._native
        return number


def _predicate(operation: str, value: object) -> _native.Value | bool:
    if isinstance(value, Value):
        return value._native
    if isinstance(flag := _params.number(value), bool):
        return flag
    message = f"{operation}: the predicate is {value!r}"
    raise failure(KindError, message, "give a bool, or an array of one bool on one tile")
