"""Barriers, clocks, loops and branches."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _checks, _native, _params, _tree
from ._array import LoopIndex, Value, as_native, device_of, scalar, tile_arrays, wrap
from ._device import Device
from ._errors import KindError, failure

Carry = TypeVar("Carry")

_DTYPE_OF_NUMBER = {bool: "bool", int: "int32", float: "float32"}


def tile_data_barrier(*xs: Any) -> Any:
    """Returns the arrays unchanged, and aligns the clocks of all their tiles.

    Their dtypes must have one width. In a compiled program nothing moves across it. One array is
    returned as it is, and several as a tuple.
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
    lower: int | LoopIndex,
    upper: int | LoopIndex,
    body: Callable[[LoopIndex, Carry], Carry],
    init: Carry,
) -> Carry:
    """Runs ``carry = body(i, carry)`` for each ``i`` from ``lower`` up to ``upper``.

    The carry is arrays in tuples, lists and dicts, and keeps its shapes, dtypes and tiles. A plain
    number in it becomes a ``LoopIndex``. Under ``jit`` the body is traced once, not unrolled.
    """
    _checks.function(body, "the body")
    carry = _Carry("fori_loop", init, lower, upper)
    device = carry.device

    def bound(value: object) -> _native.Value:
        if not isinstance(value, Value):
            value = scalar(device, "fori_loop", _checks.integer(value, "a bound"), "int32")
        return value._native

    def step(index: _native.Value, natives: list[_native.Value]) -> list[_native.Value]:
        return carry.flatten(body(wrap(device, index), carry.rebuild(natives)))

    with device:
        final = _native.fori_loop(device._native, bound(lower), bound(upper), step, carry.start)
    result: Carry = carry.rebuild(final)
    return result


def while_loop(cond: Callable[[Carry], Any], body: Callable[[Carry], Carry], init: Carry) -> Carry:
    """Runs ``carry = body(carry)`` for as long as ``cond(carry)`` holds.

    The predicate is one bool on one shard, or comes from a loop index. It is sent to every tile
    that the loop uses; to find those, even an eager call traces both functions once.
    """
    _checks.function(cond, "cond")
    _checks.function(body, "the body")
    carry = _Carry("while_loop", init)

    def test(natives: list[_native.Value]) -> list[_native.Value]:
        return [_predicate(carry.device, "while_loop", cond(carry.rebuild(natives)))]

    def step(natives: list[_native.Value]) -> list[_native.Value]:
        return carry.flatten(body(carry.rebuild(natives)))

    with carry.device:
        final = _native.while_loop(carry.device._native, test, step, carry.start)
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
    structures: list[_tree.Structure] = []

    def branch(taken: bool) -> list[_native.Value]:
        aliases = (x._alias("cond") if isinstance(x, Value) else x for x in leaves)
        returned = (on_true if taken else on_false)(*arguments.rebuild(aliases))
        if not structures:
            structures.append(_tree.flatten(returned)[1])
        names = ("cond: one branch", "the other")
        results = _tree.leaves_like(returned, structures[0], names)
        return [_carried(device, "cond", result) for result in results]

    with device:
        natives = _native.cond(device._native, _predicate(device, "cond", pred), branch)
    return structures[0].rebuild(wrap(device, native) for native in natives)


class _Carry:
    """Turns a loop's carry into a flat list of native values, and back."""

    def __init__(self, operation: str, init: object, *others: object) -> None:
        leaves, self._structure = _tree.flatten(init)
        self._operation = operation
        self.device = device_of([*leaves, *others])
        self.start = [_carried(self.device, operation, leaf) for leaf in leaves]

    def flatten(self, carry: object) -> list[_native.Value]:
        names = (f"{self._operation}: the initial carry", "the body's result")
        pairs = zip(_tree.leaves_like(carry, self._structure, names), self.start, strict=True)
        return [_carried(self.device, self._operation, leaf, like) for leaf, like in pairs]

    def rebuild(self, natives: Sequence[_native.Value]) -> Any:
        return self._structure.rebuild(wrap(self.device, native) for native in natives)


def _carried(
    device: Device, operation: str, leaf: object, like: _native.Value | None = None
) -> _native.Value:
    number = None if isinstance(leaf, Value) else _params.number(leaf)
    if number is None:
        return as_native(device, leaf)
    if hasattr(leaf, "dtype"):
        dtype = as_native(device, leaf).type.dtype
    else:
        dtype = _DTYPE_OF_NUMBER.get(type(number), "int32") if like is None else like.type.dtype
    return scalar(device, operation, number, dtype)._native


def _predicate(device: Device, operation: str, value: object) -> _native.Value:
    if isinstance(value, Value):
        return value._native
    if isinstance(flag := _params.number(value), bool):
        return scalar(device, operation, flag, "bool")._native
    message = f"{operation}: the predicate is {value!r}"
    raise failure(KindError, message, "give a bool, or an array of one bool on one tile")
