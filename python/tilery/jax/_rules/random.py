"""JAX's random numbers, bit for bit. A key's own generator says how they are made."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .. import _internals
from .._translate import Translator, rule
from .._values import Iota

# Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA


def _over_axes(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    return functools.reduce(lambda inner, _: jax.vmap(inner), range(count), function)


@rule("random_seed", takes_keys=True)
def seed(t: Translator, seeds: Any, *, impl: Any) -> list[Any]:
    return t.inline(_over_axes(impl.seed, t.result.ndim), [seeds])


@rule("random_split", "random_bits", takes_keys=True)
def draw(t: Translator, keys: Any, *, shape: Any, bit_width: int | None = None) -> list[Any]:
    aval = t.equation.invars[0].aval
    generator = _internals.key_kind(aval)

    def of_one(key: Any) -> Any:
        if bit_width is None:
            return generator.split(key, shape)
        return generator.random_bits(key, bit_width, shape)

    return t.inline(_over_axes(of_one, aval.ndim), [keys])


@rule("random_fold_in", takes_keys=True)
def fold_in(t: Translator, keys: Any, data: Any) -> list[Any]:
    generator, shape = _internals.key_kind(t.result), t.result.shape

    def of_all(keys: Any, data: Any) -> Any:
        keys = jax.numpy.broadcast_to(keys, shape + generator.key_shape)
        return _over_axes(generator.fold_in, len(shape))(keys, jax.numpy.broadcast_to(data, shape))

    return t.inline(of_all, [keys, data])


@rule("iota_2x32_shape")
def counters(t: Translator, *, shape: Any) -> list[Any]:
    """The high and the low word of each element's row-major position."""
    space, size = t.space, t.result.size
    if size <= 2**32:
        low = space.reshape(Iota((size,), 0, np.dtype(np.uint32)), shape)
        return [space.broadcast(np.uint32(0), tuple(shape)), low]
    wide = space.reshape(Iota((size,), 0, np.dtype(np.uint64)), shape)
    return [
        space.convert(it, np.uint32) for it in (space.map("shift_right_logical", wide, 32), wide)
    ]


@rule("threefry2x32")
def threefry(t: Translator, first_key: Any, second_key: Any, x: Any, y: Any) -> list[Any]:
    space = t.space
    add, xor = (functools.partial(space.map, it) for it in ("add", "bitwise_xor"))
    # Once, and not for each round that reads it.
    x, y = (space.array(it) if isinstance(it, Iota) else it for it in (x, y))
    keys = first_key, second_key, xor(xor(first_key, second_key), _PARITY)
    x, y = add(x, keys[0]), add(y, keys[1])
    for group in range(5):
        for bits in _ROTATIONS[group % 2]:
            x = add(x, y)
            halves = (
                space.map("shift_left", y, bits),
                space.map("shift_right_logical", y, 32 - bits),
            )
            y = xor(space.map("bitwise_or", *halves), x)
        x, y = add(x, keys[(group + 1) % 3]), add(add(y, keys[(group + 2) % 3]), group + 1)
    return [x, y]
