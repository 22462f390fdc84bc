"""Barriers, clocks, loops and branches."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _checks, _native, _params, _tree
from ._array import (
    LoopIndex,
    Parts,
    Value,
    as_native,
    as_parts,
    device_of,
    scalar,
    tile_arrays,
    wrap,
)
from ._device import Device
from ._errors import KindError, failure
from ._global import GlobalArray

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

    The carry is arrays in containers, as for ``jit``, and keeps its classes, shapes, dtypes and
    tiles. A plain number in it becomes a ``LoopIndex``, and a global array is resharded to the
    layout that it started in. Under ``jit`` the body is traced once, not unrolled.
    """
    _checks.function(body, "the body")
    device = device_of([*_tree.flatten(init)[0], lower, upper])
    carry = _Carry("fori_loop", init, device)

    def bound(value: object) -> _native.Value:
        if not isinstance(value, Value):
            value = scalar(device, "fori_loop", _checks.integer(value, "a bound"), "int32")
        return value._native

    def step(index: _native.Value, natives: list[_native.Value]) -> list[_native.Value]:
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

    def test(natives: list[_native.Value]) -> list[_native.Value]:
        return [_predicate(carry.device, "while_loop", cond(carry.rebuild(natives)))]

    def step(natives: list[_native.Value]) -> list[_native.Value]:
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

    def branch(taken: bool) -> list[_native.Value]:
        aliases = (x._alias("cond") if isinstance(x, Value) else x for x in leaves)
        returned = (on_true if taken else on_false)(*arguments.rebuild(aliases))
        if first:
            return first[0].flatten(returned, ("one branch", "the other"))
        first.append(_Carry("cond", returned, device))
        return first[0].start()

    with device:
        natives = _native.cond(device._native, _predicate(device, "cond", pred), branch)
    return first[0].rebuild(natives)


class _Carry:
    """Turns a loop's carry, or a branch's results, into a flat list of native values and back."""

    def __init__(self, operation: str, model: object, device: Device) -> None:
        leaves, self._structure = _tree.flatten(model)
        self._operation, self.device = operation, device
        parts = [self._carried(leaf, None, None) for leaf in leaves]
        self._start = [native for native, _ in parts]
        self._kinds = [(native.type.dtype, form) for native, form in parts]

    def start(self) -> list[_native.Value]:
        """The values of the model. They are handed over, so this works once."""
        start, self._start = self._start, []
        return start

    def flatten(
        self, carry: object, names: tuple[str, str] = ("the initial carry", "the body's result")
    ) -> list[_native.Value]:
        names = (f"{self._operation}: {names[0]}", names[1])
        pairs = zip(_tree.leaves_like(carry, self._structure, names), self._kinds, strict=True)
        return [self._carried(leaf, *kind)[0] for leaf, kind in pairs]

    def rebuild(self, natives: Sequence[_native.Value]) -> Any:
        pairs = zip(natives, self._kinds, strict=True)
        return self._structure.rebuild([wrap(self.device, it, form) for it, (_, form) in pairs])

    def _carried(self, leaf: object, dtype: str | None, form: _native.Form | None) -> Parts:
        if isinstance(leaf, Value):
            return leaf._parts(form or "carry")
        number = _params.number(leaf)
        if number is None:
            return as_parts(self.device, leaf, form or "carry")
        if hasattr(leaf, "dtype"):
            dtype = as_native(self.device, leaf).type.dtype
        dtype = dtype or _DTYPE_OF_NUMBER.get(type(number), "int32")
        return scalar(self.device, self._operation, number, dtype)._native, None


def _predicate(device: Device, operation: str, value: object) -> _native.Value:
    if isinstance(value, GlobalArray) and value.size == 1:
        return value.shards[0]._native
    if isinstance(value, Value):
        return value._native
    if isinstance(flag := _params.number(value), bool):
        return scalar(device, operation, flag, "bool")._native
    message = f"{operation}: the predicate is {value!r}"
    raise failure(KindError, message, "give a bool, or an array of one bool on one tile")
