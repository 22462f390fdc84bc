"""Exchanges by a table, indexing by constants, and cycles for each shard."""

import numpy as np
import pytest
import tilery as tl


def taken(x, shards, offsets, fill=0):
    rows = x.reshape(len(x), -1)
    result = np.full(shards.shape, fill, x.dtype)
    for at in np.ndindex(shards.shape):
        if shards[at] >= 0:
            result[at] = rows[shards[at], offsets[at]]
    return result


def draw(seed):
    random = np.random.default_rng(seed)
    count, readers = random.integers(1, 7, 2)
    x = random.integers(-99, 99, (count, *random.integers(1, 4, random.integers(3))))
    shape = (readers, *random.integers(0, 6, random.integers(3)))
    table = random.integers(-1, count, shape), random.integers(0, x[0].size, shape)
    return x, *table, random.integers(0, 16, count), random.integers(0, 16, readers)


@pytest.mark.parametrize("seed", range(12))
def test_a_table_matches_a_loop(way, seed):
    x, shards, offsets, homes, tiles = draw(seed)
    x = x.astype(["i1", "f2", "f4", "i8"][seed % 4])

    def take(x):
        source = x if seed % 3 == 0 else tl.tile_put_sharded(x, homes)
        return tl.tile_take(source, shards, offsets, tiles, fill=7)

    way.check(take, x, expected=taken(x, shards, offsets, 7), tiles=tiles)


@pytest.mark.parametrize("seed", range(12))
def test_an_element_is_sent_once_to_each_tile_that_wants_it(seed):
    x, shards, offsets, homes, tiles = draw(seed)
    wanted = {
        (shards[at], offsets[at], tiles[at[0]])
        for at in np.ndindex(shards.shape)
        if shards[at] >= 0
    }
    moved = {it for it in wanted if homes[it[0]] != it[2]}
    crossing = {
        (shard, at, tile // 8) for shard, at, tile in moved if homes[shard] // 8 != tile // 8
    }
    with tl.Device(tiles=8, chips=2) as device:
        source = tl.tile_put_sharded(x, homes)
        with device.profile() as profile:
            tl.tile_take(source, shards, offsets, tiles)
    assert (profile.exchange_bytes, profile.link_bytes) == (8 * len(moved), 8 * len(crossing))
    assert profile.copied_bytes == 8 * ((shards >= 0).sum() - len(moved))


@pytest.mark.parametrize("seed", range(12))
def test_the_gradient_of_a_table_adds_up_the_copies(way, seed):
    x, shards, offsets, homes, tiles = draw(seed)
    if seed % 2:  # One element has many copies.
        shards, offsets = np.zeros((len(tiles), 40), int), np.zeros((len(tiles), 40), int)
    weights = np.random.default_rng(0).integers(-5, 5, shards.shape).astype(np.float32)
    expected = np.zeros((len(x), x[0].size), np.float32)
    np.add.at(expected, (shards[shards >= 0], offsets[shards >= 0]), weights[shards >= 0])

    def loss(x):
        source = x if seed % 3 == 0 else tl.tile_put_sharded(x, homes)
        return (tl.tile_take(source, shards, offsets, tiles).array * weights).sum()

    way.check(tl.grad(loss), x.astype(np.float32), expected=expected.reshape(x.shape))


def test_a_table_is_saved_with_its_program(device, tmp_path):
    x, shards, offsets, homes, tiles = draw(3)
    source = tl.tile_put_sharded(x, homes)
    program = tl.jit(lambda x: tl.tile_take(x, shards, offsets, tiles, -4)).compile(source)
    program.save(tmp_path / "table.tilery")
    loaded = tl.Program.load(tmp_path / "table.tilery")
    np.testing.assert_array_equal(loaded.run(source), taken(x, shards, offsets, -4))
    assert loaded.estimate() == program.estimate()


@pytest.mark.parametrize(
    ("kind", "text", "shards", "offsets"),
    [
        (IndexError, r"shards\[1, 0\] is 2, but the source has 2", [[0], [2]], 0),
        (IndexError, r"shards\[0, 1\] is -2", [[0, -2], [0, 0]], 0),
        (IndexError, r"offsets\[1, 1\] is 3, but a shard has 3", 0, [[0, 0], [0, 3]]),
        (IndexError, r"offsets\[0\] is -1", 0, [-1, 0]),
        (TypeError, "give integers", [0.0, 1.0], 0),
        (ValueError, "offsets has", [0, 1], [0, 1, 2]),
        (ValueError, "one row for each tile", [0, 1, 1], 0),
    ],
)
def test_a_bad_table_is_an_error_that_gives_its_position(way, kind, text, shards, offsets):
    def take(x):
        return tl.tile_take(tl.tile_put_sharded(x, (0, 1)), shards, offsets, (4, 5))

    way.fails(kind, text, take, np.ones((2, 3)))


def test_a_table_cannot_be_traced(device):
    x = tl.tile_put_sharded(np.ones((2, 3)), (0, 1))
    with pytest.raises(tl.TileryError, match="can't depend on data"):
        tl.jit(lambda at: tl.tile_take(x, at, 0, (0, 1)))(np.array([0, 1]))


ROWS, COLUMNS = np.array([[5, -1, 0], [5, 36, 17]]), np.array([3, 3, -12])
KEYS = {
    "rows": lambda x: x[ROWS],
    "columns": lambda x: x[:, COLUMNS],
    "last axis": lambda x: x[..., [1, 5, 1]],
    "pairs": lambda x: x[ROWS, COLUMNS],
    "apart": lambda x: x[ROWS, :, [0, 2, 1]],
    "of a view": lambda x: x[::-1, 1:].transpose(2, 0, 1).reshape(3, -1)[:, ROWS],
}
LAYOUTS = [None, ("a",), (None, "b", "a"), (("b", "a"),), ()]


@pytest.mark.parametrize("spec", LAYOUTS, ids=str)
@pytest.mark.parametrize("key", KEYS)
def test_indexing_by_constants_and_its_gradient(way, key, spec):
    x = np.arange(37 * 12 * 6, dtype=np.float32).reshape(37, 12, 6)
    mesh = None if spec is None else tl.Mesh(range(1, 13), a=3, b=4)

    def index(x):
        return KEYS[key](tl.shard(x, mesh, spec))

    picked = KEYS[key](x)
    way.check(index, x, expected=picked)
    counts = np.bincount(picked.ravel().astype(int), minlength=x.size).astype(np.float32)
    way.check(tl.grad(lambda x: index(x).sum()), x, expected=counts.reshape(x.shape))


def test_constant_indices_move_only_what_they_take():
    random = np.random.default_rng(0)
    values, order = random.standard_normal(90_000, np.float32), random.permutation(90_000)
    with tl.Device():
        x = tl.shard(values)
        known = tl.jit(lambda x: x[order]).compile(x).estimate()
        unknown = tl.jit(lambda x, at: x[at]).compile(x, tl.shard(order)).estimate()
        assert known.exchange_bytes <= values.nbytes and known.cycles < unknown.cycles / 10
        # The result lies alike either way, so a sum of it has the same bits.
        assert tl.jit(lambda x, at: x[at].sum())(x, order).item() == x[order].sum().item()


@pytest.mark.parametrize("compile", [None, "trace", "numba"])
@pytest.mark.parametrize("jit", [False, True])
def test_uneven_work_shows_as_waiting(device, compile, jit):
    def copy(x, out):
        out[:] = x

    body = copy if compile == "numba" else lambda x: x + 0
    work = tl.vertex(cycles=lambda x: np.array([100, 200, 900, 300]), compile=compile)(body)
    x = tl.tile_put_sharded(np.ones((4, 2), np.float32), (0, 1, 2, 1))
    with device.profile() as profile:
        (tl.jit(work) if jit else work)(x)
    assert profile.tile_cycles[:4].tolist() == [100, 500, 900, 0]
    assert profile.ops[0].cycles == 900 and profile.split.waiting == pytest.approx(1 - 1500 / 2700)


def test_cycles_for_each_shard_are_saved_and_counted(way, tmp_path):
    work = tl.vertex(cycles=[5, 70], compile="trace")(lambda x: -x)

    def on(tiles):
        return lambda x: work(tl.tile_put_replicated(x, tiles))

    way.fails(ValueError, "cycles for 2 shards, but it runs on 3", on(range(3)), np.ones(1))
    with tl.Device(tiles=2):
        tl.jit(work).compile(tl.tile_put_sharded([1, 2], (0, 1))).save(tmp_path / "uneven.tilery")
        assert tl.Program.load(tmp_path / "uneven.tilery").estimate().tile_cycles.tolist() == [
            5,
            70,
        ]
