"""``tile_map``, and the built-in ops that it runs."""

import inspect
from collections.abc import Sequence
from typing import Any

from . import _checks, _native, _params
from ._array import run_map
from ._errors import KindError, failure


class Mappable:
    """An op or a vertex. Calling one is short for ``tile_map``."""

    def _run(self, operands: Sequence[Any], params: dict[str, Any], **options: Any) -> list[Any]:
        raise NotImplementedError

    def __call__(self, /, *xs: Any, **params: Any) -> Any:
        return tile_map(self, *xs, **params)


class Op(Mappable):
    """A built-in op, from ``tilery.ops``. On each shard it is the ``jax.lax`` op of its name.

    As in ``jax.lax``, parameters may follow the operands by position, and a list of operands may
    be given as a list.
    """

    def __init__(self, row: _native.Op) -> None:
        self._operands, self._is_variadic, self._params = row.operands, row.is_variadic, row.params
        self.name = self.__name__ = row.name
        self.__doc__ = inspect.cleandoc(row.doc)

    def _run(self, operands: Sequence[Any], params: dict[str, Any], **options: Any) -> list[Any]:
        fixed = len(self._operands)
        if len(operands) != fixed or params:
            operands, params = self._bind(list(operands), params)
        return run_map(self.name, operands, _params.of_op(params), **options)

    def _bind(self, given: list[Any], params: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Tells the operands from the parameters that were given by position."""
        while len(given) < len(self._operands) and self._operands[len(given)] in params:
            given.append(params.pop(self._operands[len(given)]))
        operands, rest = given[: len(self._operands)], given[len(self._operands) :]
        if self._is_variadic:
            if not rest or not isinstance(rest[0], list | tuple):
                return given, params
            operands += rest.pop(0)
        if len(rest) > len(self._params):
            return given, params
        for name, value in zip(self._params, rest, strict=False):
            if name in params:
                message = f"{self.name}: got two values for {name}"
                raise failure(KindError, message, "give it by position or by name, not both")
            params[name] = value
        return operands, params

    def __reduce__(self) -> tuple[Any, ...]:
        return _op_named, (self.name,)

    def __repr__(self) -> str:
        return f"ops.{self.name}"


OPS = {row.name: Op(row) for row in _native.catalog()}


def _op_named(name: str) -> Op:
    return OPS[name]


def tile_map(
    op: Mappable,
    /,
    *xs: Any,
    tiles: _checks.Integers | None = None,
    sync: bool = False,
    inplace: bool = False,
    **params: Any,
) -> Any:
    """Runs an op from ``tilery.ops``, or a vertex, on every shard where it lies.

    The operands are arrays on the same tiles, loop indices, or plain numbers, which take the
    arrays' dtype if they fit. It never moves data. Several results come as a tuple.

    ``tiles`` is for work that has no array among its operands. ``sync`` first aligns the clocks of
    the tiles. ``inplace`` gives up the first operand, whose memory the result takes over.
    """
    if not isinstance(op, Mappable):
        message = f"tile_map: expected an op or a vertex, and got {op!r}"
        raise failure(KindError, message, "use tilery.ops, or decorate a function with @tl.vertex")
    results = op._run(
        xs,
        params,
        tiles=None if tiles is None else _checks.integers(tiles, "tiles"),
        sync=bool(sync),
        inplace=bool(inplace),
        given_up=(0,) if inplace else (),
    )
    return results[0] if len(results) == 1 else tuple(results)
