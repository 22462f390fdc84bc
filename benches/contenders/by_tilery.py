"""Tilery, called from Python."""

import functools

import numpy as np
import tilery as tl
from programs import PROGRAMS
from tilery import ops
from workloads import ACROSS, BLOCK, DOWN, RATE, SLOTS, STEPS, TILES


def prepare(way, workload, inputs):
    device = tl.Device("mk2", threads=1 if way == "one_thread" else None)
    function, place, read = globals().get(workload), on_own_tiles, np.asarray
    if workload in PROGRAMS:
        function, place = functools.partial(PROGRAMS[workload][0], np), tl.shard
    elif workload == "heat":
        function, place, read = functools.partial(heat, RELAX[way]), in_blocks, from_blocks
    elif workload == "small_shards":
        function = functools.partial(small_shards, inputs.pop())
    elif (workload, way) == ("ring", "eager"):
        function = eager_ring
    elif workload.startswith("scatter") or workload in ("qr", "eigh"):
        place = tl.shard

    with device:
        inputs = [place(it) for it in inputs]
        if way != "eager":
            function = tl.jit(function).compile(*inputs).run
    return lambda: function(*inputs), read


def on_own_tiles(rows):
    return tl.tile_put_sharded(rows, range(TILES))


def chain(x, y):
    t = ops.max(x * y + x, y)
    return ops.sqrt(abs(t * t - y)) + x


def ring(x):
    def step(_, carry):
        x = tl.collectives.shift(carry[0], 1)
        return x, carry[1] + x

    return tl.fori_loop(0, STEPS, step, (x, x * 0))[1]


def eager_ring(x):
    total = x * 0
    for _ in range(STEPS):
        x = tl.collectives.shift(x, 1)
        total += x
    return total


tanh, all_reduce = ops.tanh, tl.collectives.all_reduce


def matmul(a, b):
    return ops.dot_general(a, b, (((1,), (0,)), ((), ())))


def in_blocks(grid):
    blocks = grid.reshape(DOWN, BLOCK, ACROSS, BLOCK).swapaxes(1, 2)
    return on_own_tiles(blocks.reshape(TILES, BLOCK, BLOCK))


def from_blocks(x):
    blocks = np.asarray(x).reshape(DOWN, ACROSS, BLOCK, BLOCK)
    return blocks.swapaxes(1, 2).reshape(DOWN * BLOCK, ACROSS * BLOCK)


def edges(x):
    """The nearest row or column of each neighbour, or zeros where there is none."""
    last = BLOCK - 1
    rows, columns = [range(ACROSS, TILES)], [DOWN, range(1, ACROSS), BLOCK]
    pieces = [
        (rows, lambda t: ((t - ACROSS, last), t)),
        (rows, lambda t: ((t, 0), t - ACROSS)),
        (columns, lambda r, c, i: ((r * ACROSS + c - 1, i, last), (r * ACROSS + c, i))),
        (columns, lambda r, c, i: ((r * ACROSS + c, i, 0), (r * ACROSS + c - 1, i))),
    ]
    return [tl.tile_exchange(tl.Piece(x, *piece), range(TILES), BLOCK) for piece in pieces]


def heat(relax, x):
    return tl.fori_loop(0, STEPS, lambda _, x: relax(x, *edges(x)), x)


def relax_by_numpy(block, north, south, west, east):
    vertical = np.vstack([north, block, south])
    horizontal = np.column_stack([west, block, east])
    around = (vertical[:-2] + vertical[2:]) + (horizontal[:, :-2] + horizontal[:, 2:])
    return block + RATE * (around - 4 * block)


def relax_by_loops(block, north, south, west, east, out):
    four, last = np.float32(4), BLOCK - 1
    for i in range(BLOCK):
        above, row = north if i == 0 else block[i - 1], block[i]
        below = south if i == last else block[i + 1]
        for j in range(1, last):
            around = (above[j] + below[j]) + (row[j - 1] + row[j + 1])
            out[i, j] = row[j] + RATE * (around - four * row[j])
        around = (above[0] + below[0]) + (west[i] + row[1])
        out[i, 0] = row[0] + RATE * (around - four * row[0])
        around = (above[last] + below[last]) + (row[last - 1] + east[i])
        out[i, last] = row[last] + RATE * (around - four * row[last])


def relax_by_ops(block, north, south, west, east):
    north, south = (edge.tile_reshape((1, BLOCK)) for edge in (north, south))
    west, east = (edge.tile_reshape((BLOCK, 1)) for edge in (west, east))
    above = ops.concatenate([north, block[:, :-1]], 0)
    below = ops.concatenate([block[:, 1:], south], 0)
    left = ops.concatenate([west, ops.slice(block, (0, 0), (BLOCK, BLOCK - 1))], 1)
    right = ops.concatenate([ops.slice(block, (0, 1), (BLOCK, BLOCK)), east], 1)
    return block + RATE * ((above + below) + (left + right) - 4 * block)


RELAX = {
    "trace": tl.vertex(compile="trace")(relax_by_numpy),
    "numba": tl.vertex(compile="numba")(relax_by_loops),
    "ops": relax_by_ops,
}


def small_shards(order, x):
    return tl.fori_loop(0, STEPS, lambda _, x: tl.tile_gather(x, order, range(TILES)) * 0.5 + 1, x)


def qr(a):
    return tl.linalg.qr(a)[1]


def eigh(a):
    return tl.linalg.eigh(a)[0]


def scatter_sum(rows, slots):
    return tl.scatter_reduce(rows, slots, SLOTS, axis=0, reduction="sum")


def scatter_max(rows, slots):
    return tl.scatter_reduce(rows, slots, SLOTS, axis=0, reduction="max")
