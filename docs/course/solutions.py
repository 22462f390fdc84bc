"""A worked solution to each puzzle of the course. Run this file to check them all."""

import numpy as np
import tilery as tl
from tilery import ops

# 1. Tiles and their memories


def spread(a):
    # Axis 0 is always the tile axis, so cut the vector into a row for each tile.
    return tl.tile_put_sharded(a.reshape(8, -1), range(8))


def share(table):
    # One call, so the table crosses the host link once, and all the tiles listen.
    return tl.tile_put_replicated(table, range(8))


# 2. Mapping work, and custom vertices


def centre(x):
    # Three launches, however many rows there are. Axis 1 of a shard runs along its rows.
    rows, columns = x.tile_shape
    means = ops.reduce_sum(x, axes=(1,)) / columns
    return x - means.tile_reshape(rows, 1)


@tl.vertex(cycles=lambda x: 122 + 12 * x.size)
def echo_vertex(x):
    y = x.copy()
    for i in range(1, len(y)):
        y[i] += y[i - 1] / 2
    return y


def echo(x):
    # Each element needs the one before it. A vertex runs that loop in one launch.
    return echo_vertex(x)


# 3. Exchange and the superstep


def reverse(x):
    # The exchange reverses the order of the shards, and each tile reverses the one that it gets.
    swapped = tl.tile_gather(x, range(len(x))[::-1], x.tiles)
    return ops.rev(swapped, dimensions=(0,))


def transpose(x):
    # Element (2s + i, 2t + j) of the matrix goes to (2t + j, 2s + i). Row 2s + i is x[s, i].
    def route(s, i, t, j):
        return (s, i, 2 * t + j), (t, j, 2 * s + i)

    return tl.tile_exchange(tl.Piece(x, over=(4, 2, 4, 2), route=route), x.tiles, x.tile_shape)


# 4. Barriers, and groups of tiles that overlap


def lend(a, b):
    # Two exchanges of a few hundred cycles let the idle tiles take 55,000 cycles of work.
    # This one comes first: after the sines, the idle tiles would wait for them to end.
    away = tl.tile_put_sharded(b, range(4, 8))
    sines, cosines = ops.sin(a), ops.cos(away)
    # This makes the groups meet, so it comes after the work of both.
    return sines, tl.tile_put_sharded(cosines, b.tiles)


def two_speeds(a, b):
    def rotate(x):
        return tl.tile_gather(x, [3, 0, 1, 2], x.tiles)

    # The groups share no call, so neither waits for the other.
    return rotate(ops.sin(a)), ops.cos(rotate(b))


# 5. Reductions: ring against tree


def total(x):
    # In each round the upper half sends to the lower half, so no tile takes in more than a shard.
    while len(x) > 1:
        lower, upper = x[: len(x) // 2], x[len(x) // 2 :]
        x = lower + tl.tile_put_sharded(upper, lower.tiles)
    return x


def everywhere(x):
    # Tile t collects row t of every shard and sums those. Then every tile fetches all the sums.
    n = len(x)
    rows = tl.Piece(x, over=(n, n), route=lambda s, t: ((s, t), (t, s)))
    sums = ops.reduce_sum(tl.tile_exchange(rows, x.tiles, x.tile_shape), axes=(0,))
    return tl.tile_put_replicated(sums, x.tiles)


# 6. Stencils and halos


@tl.vertex(
    outputs=lambda strip: tl.TensorType((strip.shape[0] - 2, strip.shape[1]), strip.dtype),
    cycles=lambda strip: 122 + 6 * strip.size,
)
def add_neighbours(strip):
    wide = np.pad(strip, ((0, 0), (1, 1)))
    return wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]


def neighbours(grid):
    # Only the rows above and below come from other tiles. The zeros at the sides are made here.
    return add_neighbours(tl.collectives.halo(grid, 1, fill=0))


def four_steps(x):
    # Each step uses up one cell at both ends, so a halo of four lasts for all four steps.
    x = tl.collectives.halo(x, 4)
    for _ in range(4):
        x = (x[:, :-2] + x[:, 2:]) / 2
    return x


# 7. Matrix products under a memory limit


def scores(q, k):
    # Each block of k visits every tile, and leaves behind a few columns of the result.
    columns = []
    for block in range(len(k)):
        visitor = tl.tile_gather(k, [block] * len(q), q.tiles)
        columns.append(q @ ops.transpose(visitor, permutation=(1, 0)))
    return ops.concatenate(columns, dimension=1)


def grid_product(a, b):
    # SUMMA: in step k, the tile at (i, j) borrows block (i, k) of a and block (k, j) of b.
    grid = [(i, j) for i in range(4) for j in range(4)]

    def term(k):
        left = tl.tile_gather(a, [4 * i + k for i, _ in grid], a.tiles)
        right = tl.tile_gather(b, [4 * k + j for _, j in grid], a.tiles)
        return left @ right

    c = term(0)
    for k in range(1, 4):
        c = c + term(k)
    return c


# 8. Finding a sharding bug with properties


def holds_on_any_tiles(running_total):
    # The property that finds the first bug. Only the tiles change, so it needs no reference.
    def run(tiles, cells):
        return running_total(tl.tile_put_sharded(cells.reshape(len(tiles), -1), tiles))

    cells = np.arange(12, dtype=np.float32)
    tl.testing.assert_same_on_any_placement(run, cells, tile_counts=[1, 2, 3, 4])


def running_total(x):
    # The bug compared a shard's position with a tile's number, which agree only on 0, 1, 2, ...
    n = len(x)
    local = ops.cumsum(x)
    totals = tl.tile_put_replicated(local[:, -1], x.tiles)
    earlier = np.float32([[other < shard for other in range(n)] for shard in range(n)])
    return local + ops.reduce_sum(totals * tl.tile_constant_sharded(earlier, x.tiles), axes=(0,))


def holds_for_any_count(largest):
    # The property that finds the second. Each shard has the maximum of one column, so none can be
    # left out, and all the values are negative, so no zero can be let in.
    def run(cells):
        return largest(tl.tile_put_sharded(cells, range(len(cells))))

    for count in range(1, 9):
        cells = np.eye(count, dtype=np.float32) - 2
        tl.testing.assert_matches_reference(run, lambda a: a.max(axis=0, keepdims=True), cells)


def largest(x):
    # The bug dropped the last shard of an odd count. Here the halves share the middle one, which
    # does a maximum no harm. Padding with zeros would be wrong for negative numbers.
    while len(x) > 1:
        half = (len(x) + 1) // 2
        x = ops.max(x[:half], tl.tile_put_sharded(x[-half:], x.tiles[:half]))
    return x


# 9. Training on a mesh of chips


def across(g):
    # The first tile of each chip gets that chip's sum. Those two swap, add, and tell the rest.
    mesh = tl.Mesh(g.tiles, chip=2, tile=4)
    sums = tl.collectives.reduce(g, mesh=mesh, axis="tile")
    total = sums + tl.tile_gather(sums, [1, 0], sums.tiles)
    return tl.tile_gather(total, np.repeat([0, 1], 4), g.tiles)


def slope(w, x):
    # The backward pass of the all-gather is a reduce-scatter, which leaves each part beside w's.
    def loss(w):
        y = x @ tl.collectives.all_gather(w).tile_reshape(-1)
        return tl.collectives.reduce(ops.reduce_sum(y * y, axes=(0,))) / 2

    return tl.grad(loss)(w)


if __name__ == "__main__":
    for name in tl.puzzles.names():
        print(tl.puzzles.Puzzle(name).check(globals()[name]))
    holds_on_any_tiles(running_total)
    holds_for_any_count(largest)
