"""Scatter-reduce from Python, against JAX where its rules are the same."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilery as tl

RANDOM = np.random.default_rng(9)


def by_jax(reduction, src, initial, index):
    rows = initial.at[index]
    if reduction == "mean":
        return rows.add(src) / jnp.ones_like(initial).at[index].add(1)
    if reduction == "mul":
        # JAX can't differentiate a product at repeated indices, so mask the other slots' factors.
        own = (index == np.arange(len(initial))[:, None])[..., None]
        return initial * jnp.where(own, src, 1).prod(axis=1)
    return {"sum": rows.add, "max": rows.max, "min": rows.min, "none": rows.set}[reduction](src)


@pytest.mark.parametrize("reduction", ["sum", "mean", "mul", "max", "min", "none"])
def test_both_directions_agree_with_jax(way, reduction):
    # Small whole numbers bring ties and zeros. JAX leaves the order of repeated writes open.
    index = RANDOM.permutation(40)[:30] if reduction == "none" else RANDOM.integers(0, 40, 150)
    src = RANDOM.integers(-2, 3, (len(index), 5)).astype(np.float32)
    initial, grad = RANDOM.integers(-2, 3, (2, 40, 5)).astype(np.float32)
    out, pull_back = jax.vjp(lambda *xs: by_jax(reduction, *xs, index), src, initial)

    def both(src, index, initial, grad):
        options = {"axis": 0, "reduction": reduction, "initial": initial}
        out = tl.scatter_reduce(src, index, **options)
        return out, *tl.scatter_reduce_backward(grad, src, index, **options)

    results = way(both, src, index, initial, grad)
    for actual, expected in zip(results, (out, *pull_back(grad)), strict=True):
        assert isinstance(actual, tl.GlobalArray)
        np.testing.assert_allclose(np.asarray(actual), expected, rtol=1e-6, strict=True)


def test_the_size_comes_from_an_index_on_the_host(device):
    out = tl.scatter_reduce(np.int16([7, 8, 9]), [3, 3, 0], reduction="none")
    np.testing.assert_array_equal(np.asarray(out), np.int16([9, 0, 0, 8]), strict=True)
    with pytest.raises(ValueError, match="give axis_size"):
        tl.scatter_reduce(np.ones(2), tl.shard(np.int32([0, 1])))


def test_the_options_reach_the_scatter(device):
    src = np.arange(12, dtype=np.float16).reshape(2, 3, 2)
    grouped = tl.scatter_reduce(
        src, [[0, 0, 5], [1, -1, 1]], 2, axis=1, group_size=2, out_of_range="skip", tiles=[7, 3]
    )
    assert np.asarray(grouped).tolist() == [[[2, 4], [0, 0]], [[0, 0], [16, 18]]]
    assert set(np.flatnonzero(device.memory_used())) <= {3, 7}

    grad = np.float16([[1, 2]])
    d_src, d_initial = tl.scatter_reduce_backward(grad, src[0], [[1]], broadcast_index=False)
    assert np.asarray(d_src).tolist() == [[2, 0], [0, 0], [0, 0]] and d_initial is None


def test_operands_may_lie_on_the_tiles_in_any_layout(device):
    src, index = RANDOM.integers(0, 9, (50, 6, 3)), RANDOM.integers(0, 4, (50, 6))
    expected = np.zeros((50, 4, 3), src.dtype)
    np.add.at(expected, (np.arange(50)[:, None], index), src)
    mesh = tl.Mesh(range(12), x=3, y=4)
    src, index = tl.shard(src, mesh, ("y", None, "x")), tl.shard(index, mesh, (None, "y"))
    out = tl.scatter_reduce(src, index, 4, axis=1)
    np.testing.assert_array_equal(np.asarray(out), expected, strict=True)


def test_an_untouched_product_leaves_no_ones_in_the_padding(device):
    out = tl.scatter_reduce(np.ones(9000, np.int32), np.zeros(9000, int), 9001, reduction="mul")
    assert np.asarray(out.shards).sum() == np.asarray(out.sum()) == 9001


def test_a_bad_index_is_named(way):
    def scatter(index):
        return tl.scatter_reduce(np.ones(3, np.float32), index, 4)

    way.fails(IndexError, r"index 4294967296 at position \(1,\)", scatter, np.int64([0, 2**32, 1]))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ValueError, {"reduction": "prod"}),
        (ValueError, {"out_of_range": "clip"}),
        (ValueError, {"axis_size": -1}),
        (ValueError, {"axis_size": 2**70}),
        (ValueError, {"axis": 2**70}),
        (ValueError, {"group_size": -2}),
        (ValueError, {"tiles": []}),
        (TypeError, {"axis_size": 2.5}),
        (ValueError, {"reduction": 3}),
        (TypeError, {"initial": np.ones(2, np.int8)}),
    ],
)
def test_bad_options(device, kind, options):
    with pytest.raises(kind) as caught:
        tl.scatter_reduce(np.ones(2), [0, 1], **options)
    assert isinstance(caught.value, tl.TileryError)


@pytest.mark.parametrize("reduction", ["sum", "mean", "mul", "max", "min", "none"])
@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.float16])
def test_empty_arrays_scatter_to_empty_arrays(way, reduction, dtype):
    def scatter(src, index):
        return tl.scatter_reduce(src, index, 0, axis=0, reduction=reduction)

    for shape in [(0,), (0, 3), (0, 0)]:
        empty = np.zeros(shape, dtype)
        way.check(scatter, empty, np.zeros(0, int), expected=empty)
