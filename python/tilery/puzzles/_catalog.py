"""The puzzles, in the order of the course.

Each budget admits several good answers, and not the naive one.
"""

from collections.abc import Iterable

import numpy as np

from .. import TensorType
from .._host import NDArray
from ._rules import Case, Limit, Rules


def _host(*shape: int) -> TensorType:
    return TensorType(shape, np.float32)


def _on(tiles: Iterable[int], *tile_shape: int) -> TensorType:
    listed = tuple(tiles)
    return TensorType((len(listed), *tile_shape), np.float32, listed)


def _like(**arguments: TensorType) -> Case:
    """A case in which each argument has a result of its own type."""
    return Case(arguments, list(arguments.values()))


_NO_HOST = Limit(
    0,
    "Nothing needs to cross the host link here. A fixed mask or table belongs in the program: "
    "place it with tl.tile_constant_sharded or tl.tile_constant_replicated.",
)
_STAY_PUT = Limit(0, "Each tile has all that it needs. Compute on the shards where they lie.")
_SMALL_SHARDS = "No tile needs more than a few shards' worth. Look at the report's Memory tab."
_FEW_CALLS = "Each op costs a launch, and each exchange a sync. Use few calls, on whole arrays."


def _echo(x: NDArray) -> NDArray:
    lags = np.arange(x.shape[1]) - np.arange(x.shape[1])[:, None]
    weights: NDArray = np.triu(0.5**lags)
    return x @ weights


def _neighbours(strips: NDArray) -> NDArray:
    grid = np.pad(np.vstack(list(strips)), 1)
    sums: NDArray = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
    return sums


def _four_steps(x: NDArray) -> NDArray:
    for _ in range(4):
        x = (np.roll(x, 1) + np.roll(x, -1)) / 2
    return x


def _grid_product(a: NDArray, b: NDArray) -> NDArray:
    blocks = (4, 4, *a.shape[1:])
    product: NDArray = np.einsum("ikrs,kjsc->ijrc", a.reshape(blocks), b.reshape(blocks))
    return product


def _largest_case(tiles: Iterable[int], values: range = range(-99, 100)) -> Case:
    listed = tuple(tiles)
    return Case({"x": _on(listed, 16)}, [_on(listed[:1], 16)], values)


_PUZZLES = [
    Rules(
        "spread",
        chapter=1,
        task="Put the vector a on tiles. Read row by row, your array must give back a.",
        tiles=8,
        case=Case({"a": _host(64)}, [_host(64)]),
        reference=lambda a: a,
        hint="Shard 0 holds the first elements, shard 1 the next, and so on.",
        limits={
            "tile_bytes": Limit(
                64,
                "The vector has 256 bytes, so no one tile can take it. "
                "Reshape it into rows, and give each row a tile of its own.",
            ),
            "host_bytes": Limit(256, "Send each element from the host only once."),
        },
    ),
    Rules(
        "share",
        chapter=1,
        task="Give every tile a copy of the whole table.",
        tiles=8,
        case=Case({"table": _host(8)}, [_on(range(8), 8)]),
        reference=lambda table: np.tile(table, (8, 1)),
        hint="Every shard should equal the table.",
        limits={
            "tile_bytes": Limit(64, "A tile needs only its own copy."),
            "host_bytes": Limit(
                32,
                "Each put is a transfer of its own, and so is each row of a sharded one. "
                "One replicated put crosses the link once, for any number of tiles.",
            ),
        },
    ),
    Rules(
        "centre",
        chapter=2,
        task="Each shard is a matrix. Subtract from each of its rows the mean of that row.",
        tiles=4,
        case=_like(x=_on(range(4), 8, 4)),
        reference=lambda x: x - x.mean(axis=2, keepdims=True),
        hint="An op's axes are those of one shard, so its axis 1 runs along a row. "
        "To subtract the means, give them the shape (rows, 1).",
        limits={
            "tile_bytes": Limit(1024, _SMALL_SHARDS),
            "exchange_bytes": _STAY_PUT,
            "host_bytes": _NO_HOST,
            "cycles": Limit(
                2000,
                "Every op pays for a launch, however small its shard. "
                "Don't loop over the rows: ops.reduce_sum sums them all at once.",
            ),
        },
    ),
    Rules(
        "echo",
        chapter=2,
        task="Each shard is a signal. Add an echo: y[0] = x[0], and y[i] = x[i] + y[i - 1] / 2.",
        tiles=4,
        case=_like(x=_on(range(4), 32)),
        reference=_echo,
        hint="Each element adds half of the previous result, not half of the previous input.",
        limits={
            "tile_bytes": Limit(8192, _SMALL_SHARDS),
            "exchange_bytes": _STAY_PUT,
            "host_bytes": _NO_HOST,
            "cycles": Limit(
                8000,
                "An op for each element is a launch for each element. "
                "Put the loop inside a @tl.vertex, which is launched once.",
            ),
        },
    ),
    Rules(
        "reverse",
        chapter=3,
        task="The shards of x, end to end, are one vector. Reverse it.",
        tiles=8,
        case=_like(x=_on(range(8), 4)),
        reference=lambda x: x.ravel()[::-1],
        hint="Two things are reversed: the order of the shards, and the elements in each.",
        limits={
            "tile_bytes": Limit(96, _SMALL_SHARDS),
            "exchange_bytes": Limit(
                128, "Each tile needs just one other shard. Fetch that one with tl.tile_gather."
            ),
            "host_bytes": _NO_HOST,
            "cycles": Limit(1000, _FEW_CALLS),
        },
        must_exchange=True,
    ),
    Rules(
        "transpose",
        chapter=3,
        task="Tile t holds rows 2t and 2t + 1 of an 8 by 8 matrix. "
        "Return its transpose, in the same layout.",
        tiles=4,
        case=_like(x=_on(range(4), 2, 8)),
        reference=lambda x: x.reshape(8, 8).T,
        hint="x[s, i, c] is in row 2s + i. If c is 2t + j, it belongs at [t, j, 2s + i].",
        limits={
            "tile_bytes": Limit(320, _SMALL_SHARDS),
            "exchange_bytes": Limit(
                256,
                "A tile needs only 2 by 2 elements from each other tile. "
                "A tl.Piece of four loops can send each element straight to its place.",
            ),
            "host_bytes": _NO_HOST,
            "cycles": Limit(1500, _FEW_CALLS),
        },
        must_exchange=True,
    ),
    Rules(
        "lend",
        chapter=4,
        task="Return sin(a) and cos(b), with no custom vertex. "
        "Both are slow, and half of the device is idle.",
        tiles=8,
        case=_like(a=_on(range(4), 24), b=_on(range(4), 24)),
        reference=lambda a, b: (np.sin(a), np.cos(b)),
        hint="Return the sines of a first, and then the cosines of b.",
        limits={
            "tile_bytes": Limit(1024, _SMALL_SHARDS),
            "exchange_bytes": Limit(1536, "Half of the data needs to go away and come back."),
            "host_bytes": _NO_HOST,
            "cycles": Limit(
                70_000,
                "A tile does one thing at a time, so lend half of the work to tiles 4 to 7. "
                "An exchange makes both ends wait: send the data before either group starts, "
                "and fetch it back after both have.",
            ),
        },
        allows_vertices=False,
    ),
    Rules(
        "two_speeds",
        chapter=4,
        task="Return rotate(sin(a)) and cos(rotate(b)), where rotate passes each shard to the next "
        "tile of its own group, and the last to the first. Use no custom vertex.",
        tiles=8,
        case=_like(a=_on(range(4), 24), b=_on(range(4, 8), 24)),
        reference=lambda a, b: (np.roll(np.sin(a), 1, axis=0), np.cos(np.roll(b, 1, axis=0))),
        hint="Shard 1 of each result comes from shard 0, and shard 0 from shard 3.",
        limits={
            "tile_bytes": Limit(1024, _SMALL_SHARDS),
            "exchange_bytes": Limit(768, "Each shard needs to move only once."),
            "host_bytes": _NO_HOST,
            "cycles": Limit(
                70_000,
                "One group is waiting for the other: see the report's Timeline tab. "
                "A barrier joins them, and so does one exchange that covers both.",
            ),
        },
        allows_vertices=False,
    ),
    Rules(
        "total",
        chapter=5,
        task="Add up the shards, element by element, and leave the sum on tile 0.",
        tiles=16,
        case=Case({"x": _on(range(16), 256)}, [_on([0], 256)]),
        reference=lambda x: x.sum(axis=0),
        hint="Every shard must be counted, and only once.",
        limits={
            "tile_bytes": Limit(
                8192,
                "Tile 0 can't hold all sixteen shards. Let other tiles add some of them up first.",
            ),
            "exchange_bytes": Limit(
                32_768, "Only tile 0 needs the sum. A tile that has sent its part can drop out."
            ),
            "host_bytes": _NO_HOST,
            "cycles": Limit(
                9000,
                "Adding one shard at a time takes fifteen rounds. "
                "If half of the tiles send to the other half, four are enough.",
            ),
        },
        must_exchange=True,
    ),
    Rules(
        "everywhere",
        chapter=5,
        task="Add up the shards, element by element, and give every tile the sum. "
        "These shards are long, and have as many rows as there are tiles.",
        tiles=8,
        case=_like(x=_on(range(8), 8, 512)),
        reference=lambda x: np.broadcast_to(x.sum(axis=0), x.shape),
        hint="Row r of every result is the sum of row r of all eight shards.",
        limits={
            "tile_bytes": Limit(81_920, "No tile can hold all the shards. Give each a row to sum."),
            "exchange_bytes": Limit(
                262_144, "Don't send whole shards. A tile that sums one row needs only that row."
            ),
            "host_bytes": _NO_HOST,
            "cycles": Limit(
                32_000,
                "In a tree, a few tiles move and add whole shards while the rest wait. "
                "Let tile t sum row t of every shard, and then share the sums.",
            ),
        },
        must_exchange=True,
    ),
    Rules(
        "neighbours",
        chapter=6,
        task="Each tile holds four rows of a 16 by 8 grid. Replace each cell with the sum of the "
        "four cells above, below, left and right of it. Beyond the grid there are zeros.",
        tiles=4,
        case=_like(grid=_on(range(4), 4, 8)),
        reference=_neighbours,
        hint="If only the first and last tiles are wrong, the halo wraps around where it should "
        "be zero. If all are, check which way it goes, and the left and right edges.",
        limits={
            "tile_bytes": Limit(2048, _SMALL_SHARDS),
            "exchange_bytes": Limit(
                256, "A tile needs one row from each neighbour, not its whole strip."
            ),
            "host_bytes": _NO_HOST,
            "cycles": Limit(5000, _FEW_CALLS),
        },
        must_exchange=True,
    ),
    Rules(
        "four_steps",
        chapter=6,
        task="The shards of x, end to end, are a ring of cells. In a step, each cell becomes the "
        "mean of the two cells beside it. Take four steps.",
        tiles=4,
        case=_like(x=_on(range(4), 16)),
        reference=_four_steps,
        hint="The ring wraps around, and a cell's own value is no part of its mean.",
        limits={
            "tile_bytes": Limit(2048, _SMALL_SHARDS),
            "exchange_bytes": Limit(
                128, "In four steps, news travels four cells. Fetch no more than that."
            ),
            "host_bytes": _NO_HOST,
            "supersteps": Limit(
                2,
                "Don't exchange before every step. "
                "Fetch one halo that is deep enough for all four, and let it shrink.",
            ),
            "cycles": Limit(6000, _FEW_CALLS),
        },
        must_exchange=True,
    ),
    Rules(
        "scores",
        chapter=7,
        task="Each tile holds four rows of the 32 by 128 matrices Q and K. "
        "Return Q @ K.T, with four of its rows on each tile.",
        tiles=8,
        case=Case({"q": _on(range(8), 4, 128), "k": _on(range(8), 4, 128)}, [_on(range(8), 4, 32)]),
        reference=lambda q, k: q.reshape(32, -1) @ k.reshape(32, -1).T,
        hint="Shard s of k gives columns 4s to 4s + 3 of the result, on every tile.",
        limits={
            "tile_bytes": Limit(
                14_336,
                "All of K is 16,384 bytes, so no tile can hold it. "
                "Fetch one shard of it, multiply, and only then fetch the next.",
            ),
            "exchange_bytes": Limit(131_072, "Each tile needs to see each shard of k just once."),
            "host_bytes": _NO_HOST,
            "cycles": Limit(30_000, "Multiply whole shards, on all the tiles at once."),
        },
        must_exchange=True,
    ),
    Rules(
        "grid_product",
        chapter=7,
        task="Return A @ B. Each of the three is 64 by 64, in blocks of 16 by 16, "
        "and has its block (i, j) on tile 4i + j.",
        tiles=16,
        case=Case(
            {"a": _on(range(16), 16, 16), "b": _on(range(16), 16, 16)}, [_on(range(16), 16, 16)]
        ),
        reference=_grid_product,
        hint="Block (i, j) of the result is the sum over k of A[i, k] @ B[k, j].",
        limits={
            "tile_bytes": Limit(
                9216,
                "A row of A's blocks and a column of B's don't fit at once. "
                "Fetch one block of each, multiply, add, and only then fetch the next pair.",
            ),
            "exchange_bytes": Limit(
                163_840, "A tile needs only the blocks in its own row of A and column of B."
            ),
            "host_bytes": _NO_HOST,
            "cycles": Limit(14_000, "All sixteen tiles should multiply in each of four steps."),
        },
        must_exchange=True,
    ),
    Rules(
        "running_total",
        chapter=8,
        task="The shards of x, end to end, are one vector. Return its cumulative sum. "
        "It must work for any tiles, and for shards of any length from 1.",
        tiles=8,
        case=_like(x=_on(range(8), 16)),
        reference=np.cumsum,
        hint="A shard's position in the array is one thing, and the number of its tile is another.",
        limits={
            "tile_bytes": Limit(512, _SMALL_SHARDS),
            "exchange_bytes": Limit(256, "Only the total of each shard needs to travel."),
            "host_bytes": _NO_HOST,
            "cycles": Limit(4000, _FEW_CALLS),
        },
        must_exchange=True,
        corners=[
            _like(x=_on(tiles, length))
            for tiles, length in [((1, 0), 2), ((3,), 4), ((2, 2, 2), 1), ((6, 1, 4, 4, 0), 3)]
        ],
    ),
    Rules(
        "largest",
        chapter=8,
        task="Return the maximum of the shards, element by element, on the tile of the first one. "
        "It must work for any tiles, from one shard up, and for any values.",
        tiles=8,
        case=_largest_case(range(8)),
        reference=lambda x: x.max(axis=0),
        hint="Does every shard take part, when they don't pair up? Does anything else take part?",
        limits={
            "tile_bytes": Limit(384, "The first tile can't hold all the shards. Keep the tree."),
            "exchange_bytes": Limit(1024, "Only the first tile needs the result."),
            "host_bytes": _NO_HOST,
            "cycles": Limit(3000, "Halve the number of shards in each round."),
        },
        must_exchange=True,
        corners=[
            _largest_case(range(3)),
            _largest_case(range(3), values=range(-99, 0)),
            _largest_case([5]),
            _largest_case([7, 2, 2, 0, 4, 1], values=range(-99, 0)),
            _largest_case([3, 6, 0, 5, 1, 4, 2]),
        ],
    ),
    Rules(
        "across",
        chapter=9,
        task="Each shard of g is a gradient to the same weights. Give every tile their sum.",
        tiles=8,
        chips=2,
        case=_like(g=_on(range(8), 64)),
        reference=lambda g: np.broadcast_to(g.sum(axis=0), g.shape),
        hint="Every shard counts once, and every tile ends with the same vector.",
        limits={
            "tile_bytes": Limit(2560, _SMALL_SHARDS),
            "link_bytes": Limit(
                512, "Add up within each chip first. Then one vector need cross in each direction."
            ),
            "host_bytes": _NO_HOST,
        },
        must_exchange=True,
    ),
    Rules(
        "slope",
        chapter=9,
        task="The shards of w, end to end, are one vector, and each shard of x is some rows of a "
        "matrix. The loss is half the sum of the squares of x @ w. Return its gradient to w.",
        tiles=8,
        chips=2,
        case=Case({"w": _on(range(8), 4), "x": _on(range(8), 8, 32)}, [_on(range(8), 4)]),
        reference=lambda w, x: np.einsum("srj,sr->j", x, x @ w.ravel()),
        hint="Write the loss, with an all-gather of w, and let tl.grad do the rest.",
        limits={
            "tile_bytes": Limit(2560, "The rows of x should stay where they are."),
            "link_bytes": Limit(768, "Move the weights and their gradients, and not the data."),
            "host_bytes": _NO_HOST,
        },
        must_exchange=True,
    ),
]

CATALOG = {rules.name: rules for rules in _PUZZLES}
