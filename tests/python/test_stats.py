"""Statistics, against NumPy and Polygraphy."""

import math

import ml_dtypes
import numpy as np
import pytest
import tilery as tl
from polygraphy.comparator import util as polygraphy

DTYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", ml_dtypes.bfloat16]


def sample(dtype, shape=(7, 31, 5)):
    values = np.random.default_rng(1).normal(0, 25, shape)
    return (abs(values) if np.dtype(dtype).kind == "u" else values).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_figures_and_histograms_are_numpys(dtype):
    stats, wide = tl.stats(sample(dtype)), sample(dtype).astype(np.float64)
    for name in ("mean", "std", "var", "median", "min", "max"):
        assert getattr(stats, name) == pytest.approx(getattr(np, name)(wide), rel=1e-12), name
    assert stats.avg_magnitude == pytest.approx(abs(wide).mean(), rel=1e-12)
    percentiles = np.percentile(wide, [90, 95, 99])
    assert [stats.p90, stats.p95, stats.p99] == pytest.approx(percentiles, rel=1e-12)
    assert stats.argmin == np.unravel_index(wide.argmin(), wide.shape)
    assert stats.argmax == np.unravel_index(wide.argmax(), wide.shape)
    for ends in (None, (-10, 10), (0.1, 0.7), (3, 3)):
        counts, edges = np.histogram(wide, range=ends)
        histogram = stats.histogram(ends)
        assert (histogram.counts, histogram.edges) == (tuple(counts), tuple(edges))
        assert histogram.outside == wide.size - counts.sum()


def test_figures_are_polygraphys():
    array = sample("f4", (1000, 700))
    stats = tl.stats(array)
    for ours, theirs in [
        (stats.mean, polygraphy.compute_mean),
        (stats.std, polygraphy.compute_std),
        (stats.var, polygraphy.compute_variance),
        (stats.median, polygraphy.compute_median),
        (stats.avg_magnitude, polygraphy.compute_average_magnitude),
        (stats.p99, lambda array: polygraphy.compute_quantile(array, 0.99)),
    ]:
        assert ours == pytest.approx(theirs(array), rel=1e-5)  # It computes in float32.
    assert stats.argmax == polygraphy.compute_argmax(array)
    assert "#" * 40 in stats.histogram() and "#" * 41 not in stats.histogram()


def test_the_finite_rest_is_described():
    stats = tl.stats([np.nan, 1, np.inf, 3, -np.inf])
    assert (stats.nan_count, stats.inf_count, stats.mean, stats.argmax) == (1, 2, 2, (3,))


def test_empty_scalar_and_bool_arrays():
    empty = tl.stats(np.zeros((2, 0)))
    assert math.isnan(empty.mean) and empty.argmin is None and "f64[2, 0]" in str(empty)
    assert (tl.stats(7).median, tl.stats(7).argmin) == (7, ())
    assert (tl.stats([True, False]).mean, tl.stats([True, False]).p90) == (0.5, None)


def test_a_tile_array_is_described(device):
    assert tl.stats(tl.tile_put_sharded(np.int8([[-128], [0]]), (3, 1))).avg_magnitude == 64


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (TypeError, lambda: tl.stats([1j])),
        (TypeError, lambda: tl.stats({"y": 1})),
        (TypeError, lambda: tl.stats([1]).histogram(5)),
        (ValueError, lambda: tl.stats([1]).histogram((2, 1))),
        (MemoryError, lambda: tl.stats(np.broadcast_to(0.0, 2**44))),
    ],
)
def test_bad_arguments(kind, call):
    with pytest.raises(kind) as caught:
        call()
    assert isinstance(caught.value, tl.TileryError)
