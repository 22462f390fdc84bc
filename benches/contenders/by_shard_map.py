"""``jax.shard_map``, on a virtual CPU device for each tile or through ``tilery.jax``."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import tilery as tl
import tilery.jax
from workloads import ACROSS, DOWN, TILES

from . import by_jax


def prepare(way, workload, inputs):
    axes = {"down": DOWN, "across": ACROSS} if workload == "heat" else {"tile": TILES}
    on_one_device, spec = ON_ONE_DEVICE.get(workload) or getattr(by_jax, workload), jax.P(*axes)
    mapped = functools.partial(jax.shard_map, on_one_device, in_specs=spec, out_specs=spec)
    return (on_tiles if way == "tilery" else on_virtual_devices)(mapped, axes, inputs)


def on_virtual_devices(mapped, axes, inputs):
    jax.config.update("jax_num_cpu_devices", TILES)
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), list(axes.values())), tuple(axes))
    inputs = jax.device_put(inputs, jax.NamedSharding(mesh, jax.P(*axes)))
    function = jax.jit(mapped(mesh=mesh)).lower(*inputs).compile()
    return lambda: function(*inputs).block_until_ready(), np.asarray


def on_tiles(mapped, axes, inputs):
    mesh = jax.sharding.AbstractMesh(tuple(axes.values()), tuple(axes))
    inputs = [tl.shard(it, tl.Mesh(range(TILES), **axes), tuple(axes)) for it in inputs]
    program = tilery.jax.jit(mapped(mesh=mesh)).compile(*inputs)
    return lambda: program(*inputs), np.asarray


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
