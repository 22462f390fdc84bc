"""``jax.shard_map`` on a virtual CPU device for each tile."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from workloads import ACROSS, DOWN, TILES

from . import by_jax

jax.config.update("jax_num_cpu_devices", TILES)


def prepare(way, workload, inputs):
    axes = {"down": DOWN, "across": ACROSS} if workload == "heat" else {"tile": TILES}
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), list(axes.values())), tuple(axes))
    spec = jax.P(*axes)
    on_one_device = ON_ONE_DEVICE.get(workload) or getattr(by_jax, workload)
    function = jax.jit(jax.shard_map(on_one_device, mesh=mesh, in_specs=spec, out_specs=spec))
    inputs = jax.device_put(inputs, jax.NamedSharding(mesh, spec))
    function = function.lower(*inputs).compile()
    return lambda: function(*inputs).block_until_ready(), np.asarray


def to_next_tile(x):
    return jax.lax.ppermute(x, "tile", [(tile, (tile + 1) % TILES) for tile in range(TILES)])


def with_halo(block):
    def neighbours(first, last, axis):
        pairs = [(at, at + 1) for at in range(jax.lax.axis_size(axis) - 1)]
        backwards = [pair[::-1] for pair in pairs]
        return jax.lax.ppermute(last, axis, pairs), jax.lax.ppermute(first, axis, backwards)

    north, south = neighbours(block[:1], block[-1:], "down")
    block = jnp.vstack([north, block, south])
    west, east = neighbours(block[:, :1], block[:, -1:], "across")
    return jnp.hstack([west, block, east])


ON_ONE_DEVICE = {
    "ring": functools.partial(by_jax.ring, move=to_next_tile),
    "heat": functools.partial(by_jax.heat, surround=with_halo),
    "all_reduce": functools.partial(jax.lax.psum, axis_name="tile"),
}
