"""Calls, loops and branches."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import _control
from ..._array import TileShardedArray
from ...collectives import all_reduce
from .. import _internals
from .._spaces import Shards, Space
from .._translate import Translator, our_platform, rule
from .._values import Iota, Splat, is_known, is_literal, zeros
from .sharding import constrained

_CALLS = {
    **dict.fromkeys(("call", "closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
    **dict.fromkeys(("remat2", "composite", "eval_jaxpr"), "jaxpr"),
    "custom_vmap_call": "call",
}


@rule(*_CALLS, takes_keys=True)
def call(t: Translator, *operands: Any, **params: Any) -> list[Any]:
    return t.call(params[_CALLS[t.equation.primitive.name]], operands)


@rule("jit", takes_keys=True)
def jit(
    t: Translator, *operands: Any, jaxpr: Any, in_shardings: Any, out_shardings: Any, **_: Any
) -> list[Any]:
    constrain = functools.partial(constrained, t.space)
    results = t.call(jaxpr, list(map(constrain, operands, in_shardings)))
    return list(map(constrain, results, out_shardings))


@rule("custom_linear_solve")
def linear_solve(t: Translator, *operands: Any, const_lengths: Any, jaxprs: Any) -> list[Any]:
    """The operands are the constants of four functions, and then the right-hand sides."""
    first = const_lengths.matvec + const_lengths.vecmat
    constants = operands[first : first + const_lengths.solve]
    return t.call(jaxprs.solve, [*constants, *operands[sum(const_lengths) :]])


@rule("platform_index")
def platform_index(t: Translator, *, platforms: Any) -> Any:
    return np.int32(our_platform(platforms))


class _StartOnTiles(Exception):
    """A scalar that every tile knew at the start of a loop has come to differ between them."""


def _loop(
    space: Space, init: Sequence[Any], run: Callable[[list[Any], Any], list[Any]]
) -> list[Any]:
    """Calls ``run`` with the carry, and a function that makes a trip's results like it."""
    carry = list(map(space.operand, init))

    def settled(results: Sequence[Any]) -> list[Any]:
        if not isinstance(space, Shards):
            return list(map(space.operand, results))
        pairs = list(zip(carry, results, strict=True))
        if any(is_known(start) and not is_known(it) for start, it in pairs):
            raise _StartOnTiles([not is_known(it) for it in results])
        return [space.operand(it) if is_known(start) else space.array(it) for start, it in pairs]

    while True:
        try:
            return run(carry, settled)
        except _StartOnTiles as restart:
            moves = zip(carry, restart.args[0], strict=True)
            carry[:] = [space.array(it) if must_move else it for it, must_move in moves]


@rule("scan", takes_keys=True)
def scan(
    t: Translator,
    *operands: Any,
    jaxpr: Any,
    length: int,
    reverse: bool,
    num_consts: int,
    num_carry: int,
    **_: Any,
) -> list[Any]:
    space, constants = t.space, operands[:num_consts]
    init, xs = operands[num_consts:][:num_carry], operands[num_consts + num_carry :]
    stacked = (_internals.stored(it.aval) for it in t.equation.outvars[num_carry:])
    stacks = [zeros(it.dtype, it.shape) for it in stacked]
    if length == 0:
        return [*init, *stacks]
    xs = tuple(it if isinstance(it, Splat) or _counts_trips(it) else space.array(it) for it in xs)

    def trip(number: Any, carry: list[Any]) -> list[Any]:
        at = space.map("sub", length - 1, number) if reverse else number
        rows = [_row(space, it, at) for it in xs]
        results = t.call(jaxpr, [*constants, *carry[:num_carry], *rows])
        written = zip(carry[num_carry:], results[num_carry:], strict=True)
        return results[:num_carry] + [_with_row(space, stack, row, at) for stack, row in written]

    def run(carry: list[Any], settled: Any) -> list[Any]:
        return _control.fori_loop(0, length, lambda at, it: settled(trip(at, it)), carry)

    with space.device:
        return _loop(space, [*init, *stacks], run)


def _counts_trips(x: Any) -> bool:
    return isinstance(x, Iota) and len(x.shape) == 1


def _row(space: Space, x: Any, at: Any) -> Any:
    shape = space.shape(x)[1:]
    if isinstance(x, Splat):
        return space.broadcast(x.scalar, shape)
    if _counts_trips(x):
        return space.along(x, space.convert(at, x.dtype))
    return space.reshape(space.read(x, [at] + [0] * len(shape), (1, *shape)), shape)


def _with_row(space: Space, stack: Any, row: Any, at: Any) -> Any:
    shape = space.shape(row)
    return space.write(stack, space.reshape(row, (1, *shape)), [at] + [0] * len(shape))


@rule("while", takes_keys=True)
def while_(
    t: Translator,
    *operands: Any,
    cond_jaxpr: Any,
    cond_nconsts: int,
    body_jaxpr: Any,
    body_nconsts: int,
) -> list[Any]:
    """The members of a mesh or of a ``vmap`` that are done keep their carry, until all are."""
    space, of_test, of_body = (
        t.space,
        operands[:cond_nconsts],
        operands[cond_nconsts:][:body_nconsts],
    )

    def test(carry: Sequence[Any]) -> Any:
        return t.call(cond_jaxpr, [*of_test, *carry])[0]

    def trip(carry: list[Any]) -> list[Any]:
        goes_on, old = carry[0], carry[1:]
        new = t.call(body_jaxpr, [*of_body, *old])
        if isinstance(goes_on, TileShardedArray) or space.shape(goes_on):
            new = [_select(space, goes_on, *pair) for pair in zip(old, new, strict=True)]
        return [test(new), *new]

    def any_goes_on(carry: list[Any]) -> Any:
        axes = range(len(space.shape(carry[0])))
        goes_on = space.op("reduce_or", carry[0], axes=axes) if axes else carry[0]
        return all_reduce(goes_on, "max")[0] if isinstance(goes_on, TileShardedArray) else goes_on

    def run(carry: list[Any], settled: Any) -> list[Any]:
        return _control.while_loop(any_goes_on, lambda it: settled(trip(it)), carry)

    init = operands[cond_nconsts + body_nconsts :]
    with space.device:
        return _loop(space, [test(init), *init], run)[1:]


def _select(space: Space, leading: Any, old: Any, new: Any) -> Any:
    """Chooses by a mask of the leading axes."""
    shape, rank = space.shape(leading), len(space.shape(old))
    return space.map(
        "select_n", space.reshape(leading, shape + (1,) * (rank - len(shape))), old, new
    )


@rule("cond", takes_keys=True)
def cond(t: Translator, which: Any, *operands: Any, branches: Any, **_: Any) -> list[Any]:
    """Members of a mesh may choose differently, so there every branch runs."""
    space = t.space
    if is_literal(which):
        return t.call(branches[min(max(int(which), 0), len(branches) - 1)], operands)
    if isinstance(which, TileShardedArray):
        outcomes = zip(*(t.call(it, operands) for it in branches), strict=True)
        return [space.map("select_n", which, *cases) for cases in outcomes]

    def choose(first: int, end: int) -> list[Any]:
        if end == first + 1:
            kept = space.array if isinstance(space, Shards) else space.operand
            return list(map(kept, t.call(branches[first], operands)))
        middle = (first + end) // 2
        is_later = space.map("ge", which, middle)
        results: list[Any] = _control.cond(
            is_later, lambda: choose(middle, end), lambda: choose(first, middle)
        )
        return results

    return choose(0, len(branches))
