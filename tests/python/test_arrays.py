"""Tile arrays: their views, their gathers and their operators."""

import copy
import functools
import operator
import pickle

import numpy as np
import pytest
import tilery as tl
from tilery import ops

BLOCK = np.arange(210).reshape(3, 7, 10)


def block():
    return tl.tile_put_sharded(BLOCK, (4, 2, 9))


def test_attributes(way):
    def describe():
        x = block()
        assert (x.shape, x.tile_shape, x.size, x.dtype) == ((3, 7, 10), (7, 10), 210, np.int64)
        assert (x.tiles, x.num_tiles, len(x), x.device) == ((4, 2, 9), 3, 3, way.device)
        assert x.aval == tl.TensorType((3, 7, 10), np.int64, (4, 2, 9))
        assert x.tile_aval == tl.TensorType((7, 10), "int64")
        return x

    assert isinstance(way(describe), tl.TileShardedArray)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1:3:2, 5, 1],
        np.s_[1:3:2, 3, 3:8],
        np.s_[:, 0:2, :],
        np.s_[::-1, -1],
        np.s_[2:0:-1, ...],
        np.s_[-9:9, 5:99],
        np.s_[5:],
        np.s_[0:2:-1],
        np.s_[..., None],
        np.s_[:, None, np.int8(2)],
        np.s_[:: 10**30],
    ],
    ids=repr,
)
def test_views_are_what_numpy_sees(way, key):
    first = key[0] if isinstance(key, tuple) else key
    tiles = np.array([4, 2, 9])[first]
    way.check(lambda: block()[key], expected=BLOCK[key], tiles=tiles)


def test_an_integer_keeps_the_tile_axis(way):
    way.check(lambda: block()[-1, 2], expected=BLOCK[2:, 2], tiles=[9])


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        (np.s_[0, 0:2, 1:3], ValueError),
        (np.s_[0, 0::2], ValueError),
        (np.s_[0, 0, 0, 0], ValueError),
        (np.s_[::0], ValueError),
        (np.s_[..., ...], ValueError),
        (np.s_[3], IndexError),
        (np.s_[0, -8], IndexError),
        (np.s_[10**30], IndexError),
        (np.s_[[0, 1]], TypeError),
        (np.s_[0.5:], TypeError),
    ],
    ids=repr,
)
def test_bad_keys(way, key, kind):
    way.fails(kind, "indexing", lambda: block()[key])


def test_reshape_squeeze_and_concatenate(way):
    way.check(lambda: block().reshape((-1, 70)), expected=BLOCK.reshape(3, 70))
    way.check(lambda: block().reshape(3, 2, -1), expected=BLOCK.reshape(3, 2, 35))
    way.check(lambda: block().tile_reshape(70), expected=BLOCK.reshape(3, 70))
    way.fails(ValueError, "axis 0", lambda: block().reshape(7, 30))
    way.check(
        lambda: tl.tile_put_replicated(np.ones((1, 5, 1)), [0]).squeeze(), expected=np.ones((1, 5))
    )
    way.check(
        lambda: tl.TileShardedArray.concatenate([block(), block()[1]]),
        expected=BLOCK[[0, 1, 2, 1]],
        tiles=(4, 2, 9, 2),
    )


def test_full_like_keeps_the_type_and_the_tiles(way):
    def filled(a):
        return tl.tile_put_sharded(a, (5, 2)).full_like(7)

    a = np.float16([[np.nan, 1], [2, 3]])
    way.check(filled, a, expected=np.full_like(a, 7), tiles=(5, 2))


def test_an_op_under_its_numpy_name_says_what_lax_calls_it():
    with pytest.raises(AttributeError, match="calls it 'select'"):
        _ = ops.where
    assert all(hasattr(ops, name) for name in ops._NUMPY_NAMES.values())


def test_sharding_names_both_numbers(way):
    way.fails(ValueError, "3 entries.*2 tiles", lambda a: tl.tile_put_sharded(a, [0, 1]), BLOCK)


def test_no_tiles_at_all(way):
    way.check(
        lambda: tl.tile_put_replicated(np.ones(2), []) + 1, expected=np.ones((0, 2)), tiles=()
    )


def test_gather(way):
    way.check(lambda: tl.tile_gather(block(), (2, 2, 0), range(3)), expected=BLOCK[[2, 2, 0]])
    way.check(
        lambda a: tl.tile_gather(a, np.array([1]), [5]), BLOCK, expected=BLOCK[[1]], tiles=[5]
    )
    way.fails(IndexError, "index 3", lambda: tl.tile_gather(block(), [3], [0]))
    way.fails(IndexError, "index -1", lambda: tl.tile_gather(block(), [-1], [0]))
    way.fails(ValueError, "2 indices", lambda: tl.tile_gather(block(), [0, 1], [0]))


@pytest.mark.parametrize(("copy", "copied"), [(False, 0), (True, 8)])
def test_a_gather_moves_only_what_changes_tile(way, copy, copied):
    with way.device.profile() as profile:
        way(
            lambda: tl.tile_gather(
                tl.tile_put_sharded(range(4), range(4)), (0, 2, 3, 1), range(4), copy
            )
        )
    assert (profile.exchange_bytes, profile.copied_bytes) == ((0, 0) if way.host else (24, copied))


def test_exchange(way):
    data = np.arange(12).reshape(4, 3)

    def halo(a):
        x = tl.tile_put_sharded(a, range(4))
        pieces = [
            tl.Piece(x, (4, 3), lambda t, k: ((t, k), (t, k + 1))),
            tl.Piece(x, [range(1, 4)], lambda t: ((t - 1, 2), (t, 0))),
            tl.Piece(x, [3], lambda t: ((t + 1, 0), (t, 4))),
        ]
        return tl.tile_exchange(pieces, x.tiles, (5,), fill=-1)

    padded = np.pad(data.ravel(), 1, constant_values=-1)
    way.check(halo, data, expected=np.stack([padded[3 * t : 3 * t + 5] for t in range(4)]))

    def odd_rows_reversed(a):
        piece = tl.Piece(tl.tile_put_sharded(a, range(4)), [2], lambda i: (3 - 2 * i, i))
        return tl.tile_exchange(piece, None, (2, 3))

    way.check(odd_rows_reversed, data, expected=data[[3, 1]])


@pytest.mark.parametrize(
    ("route", "kind"),
    [
        (lambda t: ((t + 1) % 3, t), TypeError),
        (lambda t: (t if t else 0, t), TypeError),
        (lambda t: (t * t, t), TypeError),
        (lambda t: (t * 0.5, t), TypeError),
        (lambda t: (t + 1, t), IndexError),
        (lambda t: (t, 0), ValueError),
        (lambda t: t, ValueError),
    ],
)
def test_bad_routes(way, route, kind):
    way.fails(
        kind,
        "coordinate|piece|route",
        lambda: tl.tile_exchange(tl.Piece(block(), [3], route), range(3), (7, 10)),
    )


def test_barrier(way):
    def mixed():
        x, y = (
            tl.tile_put_replicated(a, t)
            for a, t in [(np.float32(1), [0, 1]), (np.uint32(2), [1, 2])]
        )
        assert tl.tile_data_barrier(x) is x
        return tl.tile_data_barrier(x, y)

    x, y = way(mixed)
    assert (x.tiles, np.asarray(y).tolist()) == ((0, 1), [2, 2])
    way.fails(TypeError, "width", lambda: tl.tile_data_barrier(block(), block().astype(np.int8)))


ARITHMETIC = ["add", "sub", "mul", "floordiv", "mod", "eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize(
    ("names", "left", "right"),
    [
        (
            [*ARITHMETIC, "and_", "or_", "xor"],
            np.int16([7, -7, 7, -7, 6]),
            np.int16([2, 2, -2, -2, 3]),
        ),
        ([*ARITHMETIC, "lshift", "rshift", "pow"], np.uint8([200, 7, 1]), np.uint8([3, 7, 2])),
        (["lshift", "rshift"], np.int8([-8, 7]), np.int8([1, 2])),
        ([*ARITHMETIC, "truediv"], np.float64([1, -7.5, 7, 3]), np.float64([0.1, 2, -2, -np.inf])),
    ],
)
def test_operators_follow_numpy(way, names, left, right):
    def put(a):
        return tl.tile_put_sharded(a, range(len(left)))

    for op in (getattr(operator, name) for name in names):
        way.check(lambda op=op: op(put(left), put(right)), expected=op(left, right))
        way.check(lambda op=op: op(put(left), 3), expected=op(left, 3))
        way.check(lambda op=op: op(3, put(right)), expected=op(3, right))


def test_unary_operators_and_matrix_products(way):
    way.check(lambda: abs(~-block()), expected=abs(~-BLOCK))
    way.check(lambda: np.int64(2) * block(), expected=2 * BLOCK)
    way.check(
        lambda: block() @ block().tile_reshape(10, 7), expected=BLOCK @ BLOCK.reshape(3, 10, 7)
    )
    stacked = BLOCK.reshape(3, 7, 2, 5)
    way.check(
        lambda: block().tile_reshape(7, 2, 5) @ block().tile_reshape(7, 5, 2),
        expected=stacked @ stacked.reshape(3, 7, 5, 2),
    )


def test_nothing_is_promoted_or_moved_silently(way):
    way.fails(TypeError, "0.5", lambda: block() * 0.5)
    way.fails(TypeError, "promoted", lambda: block() / 2)
    way.fails(TypeError, "i64.*f32", lambda: block() + block().astype(np.float32))
    way.fails(TypeError, "tile_put_sharded", lambda a: block() + a, BLOCK)
    way.fails(TypeError, "tile_put_sharded", lambda: BLOCK + block())
    way.fails(ValueError, "never moves", lambda: block() + block()[::-1])


def test_ops_take_parameters_by_name_or_position(way):
    way.check(lambda: tl.tile_map(ops.reduce_sum, block(), axes=(0,)), expected=BLOCK.sum(1))
    way.check(lambda: ops.reduce_max(block(), (1,)), expected=BLOCK.max(2))
    way.check(lambda: ops.concatenate([block(), block()], 0), expected=np.tile(BLOCK, (1, 2, 1)))
    way.check(lambda: ops.iota(np.int8, 3, tiles=[1]), expected=np.int8([[0, 1, 2]]))
    way.fails(TypeError, "axis", lambda: ops.reduce_sum(block(), axis=0))
    way.fails(ValueError, "entries", lambda: ops.reduce_sum(block(), axes=range(10**9)))
    way.fails(TypeError, "op or a vertex", lambda: tl.tile_map(np.add, block(), block()))
    assert "add" in dir(ops) and "x + y" in ops.add.__doc__


def test_an_in_place_operand_is_given_up(way):
    def add_ten():
        source = tl.tile_put_sharded([1, 2], (2, 3))
        gathered = tl.tile_gather(source, (0, 0, 1), (2, 2, 3))
        result = ops.add(gathered, 10, inplace=True)
        with pytest.raises(tl.TileryError, match=r"given up to add at .*test_arrays\.py"):
            gathered + 1
        return tl.TileShardedArray.concatenate([result, source])

    way.check(add_ten, expected=np.array([11, 11, 12, 1, 2]))


def test_only_an_elementwise_op_overwrites_an_array_that_it_reads_twice(way):
    def copied(op):
        with way.device.profile() as profile:
            way(lambda: op(*[tl.tile_put_replicated(np.eye(2), [0])] * 2, inplace=True))
        return profile.copied_bytes

    product = functools.partial(ops.dot_general, dimension_numbers=(((1,), (0,)), ((), ())))
    assert (copied(ops.add), copied(product)) == (0, 0 if way.host else 32)


def test_a_failed_in_place_op_loses_nothing(device):
    x = block()
    with pytest.raises(TypeError):
        ops.lt(x, 3, inplace=True)
    kept = copy.copy(x)
    with device.profile() as profile:
        ops.neg(x, inplace=True)
    assert (np.asarray(kept) == BLOCK).all() and profile.copied_bytes == BLOCK.nbytes


def test_repr_is_short_and_free():
    with tl.Device() as device:
        x = tl.tile_put_sharded(
            np.arange(1472 * 100, dtype=np.float32).reshape(1472, 100), range(1472)
        )
    with device.profile() as profile:
        first, *rest = repr(x).splitlines()
    assert first == "TileShardedArray(shape=(1472, 100), dtype=float32, tiles=[0..1472],"
    assert len(rest) < 8 and "..." in "".join(rest) and profile.host_bytes == 0


def test_arrays_are_not_pickled_but_types_and_specs_are(device):
    with pytest.raises(tl.TileryError, match="pickled"):
        pickle.dumps(block())
    for value in [block().aval, device.spec, ops.add]:
        assert pickle.loads(pickle.dumps(value)) == value
