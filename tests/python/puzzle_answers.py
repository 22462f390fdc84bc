"""Answers to the puzzles besides the worked ones: naive ones, and good ones of another kind."""

import collections
import functools
import operator

import numpy as np
import tilery as tl
from tilery import collectives, ops

NAIVE, GOOD = collections.defaultdict(list), collections.defaultdict(list)
join = tl.TileShardedArray.concatenate


def naive(puzzle, figure):
    """The answer has the right values, and goes over this figure of the budget."""
    return lambda answer: NAIVE[puzzle].append((answer, figure)) or answer


def good(puzzle):
    return lambda answer: GOOD[puzzle].append(answer) or answer


def add_up(arrays):
    return functools.reduce(operator.add, arrays)


def rotate(x, by=1):
    return tl.tile_gather(x, np.roll(range(len(x)), by), x.tiles)


def own_part(whole, count):
    """Of an array that every tile has, the ``count`` rows that are each tile's own."""
    starts = tl.tile_constant_sharded(np.arange(len(whole), dtype=np.int32) * count, whole.tiles)
    rest = whole.tile_shape[1:]
    return ops.dynamic_slice(whole, [starts] + [starts * 0] * len(rest), (count, *rest))


@naive("spread", "tile_bytes")
def spread_on_one_tile(a):
    return tl.tile_put_replicated(a, [0])


@good("spread")
def spread_on_odd_tiles(a):
    return tl.tile_put_sharded(a.reshape(4, 4, 4), [7, 5, 3, 1])


@naive("share", "host_bytes")
def share_tile_by_tile(table):
    return join([tl.tile_put_replicated(table, [tile]) for tile in range(8)])


@good("share")
def share_from_one_tile(table):
    return tl.tile_gather(tl.tile_put_replicated(table, [0]), [0] * 8, range(8))


@naive("centre", "cycles")
def centre_row_by_row(x):
    rows = [x[:, row : row + 1] for row in range(8)]
    return ops.concatenate([row - ops.reduce_sum(row, axes=(0, 1)) / 4 for row in rows], 0)


@good("centre")
def centre_in_a_vertex(x):
    return tl.vertex(lambda shard: shard - shard.mean(axis=1, keepdims=True))(x)


@good("centre")
def centre_by_a_product(x):
    return x @ tl.tile_constant_replicated(np.float32(np.eye(4) - 1 / 4), x.tiles)


@naive("echo", "cycles")
def echo_op_by_op(x):
    y = [x[:, :1]]
    for i in range(1, 32):
        y.append(x[:, i : i + 1] + y[-1] / 2)
    return ops.concatenate(y, 0)


@good("echo")
def echo_by_doubling(x):
    for lag in 1, 2, 4, 8, 16:
        x = x + ops.pad(x, 0, [(lag, -lag, 0)]) * 0.5**lag
    return x


@naive("reverse", "exchange_bytes")
def reverse_everything_everywhere(x):
    return own_part(ops.rev(collectives.all_gather(x).tile_reshape(-1), (0,)), 4)


@good("reverse")
def reverse_in_one_piece(x):
    piece = tl.Piece(x, over=(8, 4), route=lambda t, i: ((t, i), (7 - t, 3 - i)))
    return tl.tile_exchange(piece, x.tiles, x.tile_shape)


@naive("transpose", "exchange_bytes")
def transpose_everything_everywhere(x):
    return own_part(ops.transpose(collectives.all_gather(x).tile_reshape(8, 8), (1, 0)), 2)


@good("transpose")
def transpose_by_all_to_all(x):
    blocks = collectives.all_to_all(ops.transpose(x.tile_reshape(2, 4, 2), (1, 0, 2)))
    return ops.transpose(blocks, (2, 0, 1)).tile_reshape(2, 8)


@good("transpose")
def transpose_as_a_global_array(x):
    return tl.tile_put_sharded(x.array.reshape(8, 8).T.reshape(4, 2, 8), x.tiles)


@naive("lend", "cycles")
def lend_nothing(a, b):
    return ops.sin(a), ops.cos(b)


@naive("lend", "cycles")
def lend_too_late(a, b):
    sines = ops.sin(a)
    return sines, tl.tile_put_sharded(ops.cos(tl.tile_put_sharded(b, range(4, 8))), b.tiles)


@good("lend")
def lend_half_of_each(a, b):
    def halves(x):
        return tl.tile_put_sharded(join([x[:, :12], x[:, 12:]]), range(8))

    def whole(x):
        return ops.concatenate([x[:4], tl.tile_put_sharded(x[4:], range(4))], 0)

    sines, cosines = ops.sin(halves(a)), ops.cos(halves(b))
    return whole(sines), whole(cosines)


@naive("two_speeds", "cycles")
def two_speeds_with_a_barrier(a, b):
    a, b = tl.tile_data_barrier(rotate(ops.sin(a)), rotate(b))
    return a, ops.cos(b)


@good("two_speeds")
def two_speeds_in_one_early_exchange(a, b):
    both = tl.tile_gather(join([a, b]), [3, 0, 1, 2, 7, 4, 5, 6], range(8))
    return ops.sin(both[:4]), ops.cos(both[4:])


@naive("total", "tile_bytes")
def total_on_one_tile(x):
    return ops.reduce_sum(tl.tile_put_replicated(x, [0]), axes=(0,))


@naive("total", "cycles")
def total_along_a_chain(x):
    running = x[15]
    for tile in reversed(range(15)):
        running = x[tile] + tl.tile_put_sharded(running, [tile])
    return running


@good("total")
def total_four_at_a_time(x):
    while len(x) > 1:
        x = add_up([tl.tile_put_sharded(x[at::4], x.tiles[::4]) for at in range(4)])
    return x


good("total")(collectives.reduce)


@naive("everywhere", "cycles")
def everywhere_by_a_tree(x):
    return collectives.all_reduce(x, algorithm="tree")


@naive("everywhere", "tile_bytes")
def everywhere_from_all_the_shards(x):
    return ops.reduce_sum(collectives.all_gather(x), axes=(0,))


@good("everywhere")
def everywhere_by_a_ring(x):
    return collectives.all_reduce(x, algorithm="ring")


good("everywhere")(collectives.all_reduce)


@good("everywhere")
def everywhere_by_a_ring_of_ones_own(x):
    def rows(step):
        return join([x[tile, (tile - step) % 8] for tile in range(8)])

    sums = rows(0)
    for step in range(1, 8):
        sums = rotate(sums) + rows(step)
    return tl.tile_put_replicated(rotate(sums), x.tiles)


def sum_of_neighbours(tall):
    wide = ops.pad(tall[:, 1:-1], 0, [(0, 0, 0), (1, 1, 0)])
    sides = ops.slice(wide, (0, 0), (4, 8)) + ops.slice(wide, (0, 2), (4, 10))
    return tall[:, :-2] + tall[:, 2:] + sides


@naive("neighbours", "exchange_bytes")
def neighbours_from_whole_strips(grid):
    return sum_of_neighbours(collectives.halo(grid, 4, fill=0)[:, 3:-3])


@good("neighbours")
def neighbours_with_masks(grid):
    above = rotate(grid[:, -1:]) * tl.tile_constant_sharded(np.float32([0, 1, 1, 1]), grid.tiles)
    below = rotate(grid[:, :1], -1) * tl.tile_constant_sharded(np.float32([1, 1, 1, 0]), grid.tiles)
    return sum_of_neighbours(ops.concatenate([above, grid, below], 0))


def mean_of_sides(x):
    return (x[:, :-2] + x[:, 2:]) / 2


@naive("four_steps", "supersteps")
def four_steps_four_halos(x):
    return tl.fori_loop(0, 4, lambda _, x: mean_of_sides(collectives.halo(x, 1)), x)


@good("four_steps")
def four_steps_at_once(x):
    wide = ops.concatenate([rotate(x[:, -4:]), x, rotate(x[:, :4], -1)], 0)
    weights = enumerate([1, 4, 6, 4, 1])
    return add_up(wide[:, 2 * at : 2 * at + 16] * (weight / 16) for at, weight in weights)


def times_transposed(q, k):
    return ops.dot_general(q, k, dimension_numbers=(((1,), (1,)), ((), ())))


@naive("scores", "tile_bytes")
def scores_from_all_of_k(q, k):
    return times_transposed(q, collectives.all_gather(k).tile_reshape(32, 128))


@good("scores")
def scores_in_a_loop(q, k):
    def step(block, result):
        part = times_transposed(q, tl.tile_gather(k, block, q.tiles))
        return ops.dynamic_update_slice(result, part, [block * 0, block * 4])

    return tl.fori_loop(0, 8, step, ops.full(shape=(4, 32), fill_value=0.0, tiles=q.tiles))


MESH = tl.Mesh(range(16), i=4, j=4)


@naive("grid_product", "tile_bytes")
def grid_product_from_whole_panels(a, b):
    row = collectives.all_gather(a, mesh=MESH, axis="j")
    column = collectives.all_gather(b, mesh=MESH, axis="i")
    return ops.dot_general(row, column, dimension_numbers=(((0, 2), (0, 1)), ((), ())))


def panel_blocks(a, b, k):
    left = tl.tile_gather(a, [tile // 4 * 4 + k for tile in range(16)], a.tiles)
    return left, tl.tile_gather(b, [4 * k + tile % 4 for tile in range(16)], b.tiles)


@naive("grid_product", "tile_bytes")
def grid_product_fetching_first(a, b):
    pairs = [panel_blocks(a, b, k) for k in range(4)]
    return add_up(left @ right for left, right in pairs)


@good("grid_product")
def grid_product_by_pythons_sum(a, b):
    return sum(operator.matmul(*panel_blocks(a, b, k)) for k in range(4))


@good("grid_product")
def grid_product_by_cannon(a, b):
    grid = [(i, j) for i in range(4) for j in range(4)]
    a = tl.tile_gather(a, [4 * i + (i + j) % 4 for i, j in grid], a.tiles)
    b = tl.tile_gather(b, [4 * ((i + j) % 4) + j for i, j in grid], b.tiles)

    def step(_, carry):
        a, b, c = carry
        a = collectives.shift(a, -1, mesh=MESH, axis="j")
        b = collectives.shift(b, -1, mesh=MESH, axis="i")
        return a, b, c + a @ b

    return tl.fori_loop(1, 4, step, (a, b, a @ b))[2]


@naive("running_total", "exchange_bytes")
def running_total_of_everything(x):
    return own_part(ops.cumsum(collectives.all_gather(x).tile_reshape(-1)), x.shape[1])


@good("running_total")
def running_total_by_a_scan(x):
    local = ops.cumsum(x)
    return local + collectives.scan(local[:, -1], exclusive=True)


@naive("largest", "tile_bytes")
def largest_on_one_tile(x):
    return ops.reduce_max(tl.tile_put_replicated(x, x.tiles[:1]), axes=(0,))


@good("largest")
def largest_by_the_library(x):
    return collectives.reduce(x, "max")


@naive("across", "link_bytes")
def across_by_sending_everything(g):
    return ops.reduce_sum(collectives.all_gather(g), axes=(0,))


@good("across")
def across_by_the_library(g):
    return collectives.all_reduce(g)


@naive("slope", "link_bytes")
def slope_on_one_tile(w, x):
    vector, rows = (tl.tile_put_replicated(it, [0]) for it in (w, x))
    rows = rows.tile_reshape(64, 32)
    return tl.tile_put_sharded((rows @ vector.tile_reshape(32) @ rows).array.reshape(8, 4), w.tiles)


@good("slope")
def slope_by_hand(w, x):
    y = x @ collectives.all_gather(w).tile_reshape(-1)
    return collectives.reduce_scatter((y @ x).tile_reshape(8, 4))
