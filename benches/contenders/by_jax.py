"""``jax.jit`` on one unsharded array."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from programs import PROGRAMS
from workloads import RATE, SLOTS, STEPS


def prepare(way, workload, inputs):
    function = globals().get(workload) or functools.partial(PROGRAMS[workload][0], jnp)
    function, inputs = jax.jit(function), jax.device_put(inputs)
    return lambda: function(*inputs).block_until_ready(), np.asarray


def chain(x, y):
    t = jnp.maximum(x * y + x, y)
    return jnp.sqrt(jnp.abs(t * t - y)) + x


def ring(x, move=lambda x: jnp.roll(x, 1, axis=0)):
    def step(_, carry):
        x = move(carry[0])
        return x, carry[1] + x

    return jax.lax.fori_loop(0, STEPS, step, (x, jnp.zeros_like(x)))[1]


tanh, matmul = jnp.tanh, jnp.matmul


def heat(grid, surround=lambda grid: jnp.pad(grid, 1)):
    def step(_, grid):
        padded = surround(grid)
        around = (padded[:-2, 1:-1] + padded[2:, 1:-1]) + (padded[1:-1, :-2] + padded[1:-1, 2:])
        return grid + RATE * (around - 4 * grid)

    return jax.lax.fori_loop(0, STEPS, step, grid)


def all_reduce(x):
    return jnp.broadcast_to(x.sum(axis=0), x.shape)


def scatter_sum(rows, slots):
    return jax.ops.segment_sum(rows, slots, SLOTS)


def scatter_max(rows, slots):
    maxima = jax.ops.segment_max(rows, slots, SLOTS)
    return jnp.where(maxima == -jnp.inf, 0, maxima)


def small_shards(x, order):
    return jax.lax.fori_loop(0, STEPS, lambda _, x: x[order] * 0.5 + 1, x)
