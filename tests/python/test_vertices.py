"""Vertices written in NumPy."""

import threading
import traceback

import numpy as np
import pytest
import tilery as tl

ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)


def rows():
    return tl.tile_put_sharded(ROWS, (9, 2, 5))


def test_the_output_defaults_to_the_first_inputs_type(way):
    @tl.vertex
    def axpy(x, y):
        """Doubles and adds."""
        return 2 * x + y

    way.check(lambda: tl.tile_map(axpy, rows(), rows()), expected=3 * ROWS)
    way.check(lambda: axpy(rows(), 1), expected=2 * ROWS + 1)
    assert (axpy.__name__, axpy.__doc__) == ("axpy", "Doubles and adds.")


def test_params_reach_all_four_functions(way):
    @tl.vertex(
        outputs=lambda x, n: (tl.TensorType((n,), x.dtype), tl.TensorType((), np.int32)),
        cycles=lambda x, n: 100 * n,
        scratch=lambda x, n: 1000 * n,
    )
    def head(x, n, ctx):
        return x[:n], ctx.tile * 10 + ctx.shard

    with way.device.profile() as profile:
        first, where = way(lambda: head(rows(), n=2))
    assert (np.asarray(first) == ROWS[:, :2]).all() and np.asarray(where).tolist() == [90, 21, 52]
    assert way.host or (profile.device_cycles, profile.peak_bytes[9]) == (200, 16 + 8 + 8 + 2000)


def test_the_outputs_rule_may_come_first_by_position(way):
    total = tl.vertex(lambda x: tl.TensorType((), x.dtype))(np.sum)
    way.check(lambda: total(rows()), expected=ROWS.sum(1))


def test_a_vertex_with_no_inputs_runs_on_the_given_tiles(way):
    tile = tl.vertex(outputs=tl.TensorType((), np.uint8))(lambda ctx: ctx.tile)
    way.check(lambda: tile(tiles=(3, 1)), expected=np.uint8([3, 1]))


def test_shards_run_in_order_on_the_calling_thread_and_may_keep_their_inputs(way):
    seen = []

    @tl.vertex()
    def spy(x, ctx):
        seen.append((threading.get_ident(), ctx.shard, x))
        return x + 1

    big = np.arange(16 * 50_000, dtype=np.float32).reshape(16, -1)
    way(lambda: spy(spy(tl.tile_put_sharded(big, range(15, -1, -1))) * 2))
    assert [it[:2] for it in seen] == [(threading.get_ident(), shard) for shard in range(16)] * 2
    assert (np.stack([it[2] for it in seen]) == np.concatenate([big, (big + 1) * 2])).all()


def test_inputs_are_read_only(way):
    @tl.vertex
    def scribble(x):
        x[0] = 1

    with pytest.raises(ValueError, match="read-only"):
        way(lambda: scribble(rows()))


@pytest.mark.parametrize("returns", [True, False])
def test_in_place_operands_are_writable_and_given_up(way, returns):
    @tl.vertex(inplace=(1, 2))
    def accumulate(x, total, spare):
        spare[:] = x
        total += spare
        return total if returns else None

    def f():
        total, spare = rows(), rows()
        result = accumulate(rows(), total, spare)
        assert "given up" in repr(total) and "given up" in repr(spare)
        return result

    with way.device.profile() as profile:
        way.check(f, expected=2 * ROWS)
    assert way.host or (profile.peak_bytes[9], profile.copied_bytes) == (48, 0)


@pytest.mark.parametrize(
    ("wrong", "kind"),
    [
        (lambda x: x[:2], ValueError),
        (lambda x: x.astype(np.float64), TypeError),
        (lambda x: (x, x), ValueError),
        (lambda x: None, ValueError),
    ],
)
def test_a_wrong_output_names_the_vertex_and_the_tile(way, wrong, kind):
    @tl.vertex
    def flawed(x, ctx):
        return x if ctx.tile == 2 else wrong(x)

    way.fails(kind, "`flawed` failed on tile 5", lambda: flawed(rows()))


def test_bad_rules(way):
    way.fails(TypeError, "TensorType", lambda: tl.vertex(outputs=lambda x: x.shape)(abs)(rows()))
    way.fails(ValueError, "negative", lambda: tl.vertex(cycles=-1)(abs)(rows()))
    way.fails(ValueError, "no operand 1", lambda: tl.vertex(inplace=1)(abs)(rows()))


def test_a_vertexs_own_exception_comes_through_with_its_traceback(way):
    class Odd(Exception):
        pass

    @tl.vertex
    def picky(x):
        raise Odd(x[0])

    with pytest.raises(Odd) as caught:
        way(lambda: tl.fori_loop(0, 2, lambda i, x: picky(x), rows()))
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "picky"
    assert (
        len(caught.value.__notes__) == 1 and "`picky` failed on tile 2" in caught.value.__notes__[0]
    )
    way.check(rows, expected=ROWS)


def test_a_vertex_cannot_use_the_device(device):
    with pytest.raises(tl.TileryError, match="can't run work"):
        tl.vertex(lambda x: np.asarray(rows())[0])(rows())
