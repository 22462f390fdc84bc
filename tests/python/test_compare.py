"""Comparisons, against Polygraphy and NumPy."""

import math
import multiprocessing
import os
from xml.etree import ElementTree

import numpy as np
import pytest
import tilery as tl
from polygraphy.comparator import IterationResult, SimpleCompareFunc


def noisy(dtype="f4", shape=(40, 50)):
    random = np.random.default_rng(2)
    reference = random.normal(size=shape)
    return (reference + random.normal(0, 1e-2, shape)).astype(dtype), reference.astype(dtype)


def polygraphy(actual, reference, **options):
    sides = (IterationResult(outputs, runner_name="") for outputs in (actual, reference))
    return SimpleCompareFunc(**options)(*sides)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("statistic", ["elemwise", "max", "mean", "median", "quantile"])
def test_verdicts_are_polygraphys(dtype, statistic):
    actual, reference = noisy(dtype)
    verdicts = set()
    for atol in (0, 0.005, 0.0075, 0.015, 0.03, 0.1):
        for rtol in (0, 0.02, 0.3, 1e3):
            bounds = {"atol": atol, "rtol": rtol}
            ours = tl.compare(actual, reference, statistic=statistic, quantile=0.9, **bounds)
            options = {"check_error_stat": statistic, "error_quantile": 0.9, **bounds}
            theirs = polygraphy({"y": actual}, {"y": reference}, **options)["y"]
            assert ours.passed == bool(theirs), bounds
            verdicts.add(ours.passed)
    assert verdicts == {True, False}


def test_errors_are_polygraphys():
    actual, reference = noisy("f8")
    ours = tl.compare(actual, reference, atol=0, rtol=0, statistic="quantile")
    theirs = polygraphy({"y": actual}, {"y": reference}, check_error_stat="quantile")["y"]
    absolute, relative = ours.error_stats
    for found, name in [
        ((ours.max_abs, ours.max_rel), "max"),
        ((absolute.median, relative.median), "median"),
        (ours.smallest_tolerances, "quantile"),
    ]:
        expected = (getattr(theirs, f"{name}_absdiff"), getattr(theirs, f"{name}_reldiff"))
        assert found == pytest.approx(expected, rel=1e-12), name
    # Polygraphy takes its means in float32, so NumPy is the judge of those.
    error = abs(actual - reference)
    means = (error.mean(), (error / abs(reference)).mean())
    assert (absolute.mean, relative.mean) == pytest.approx(means, rel=1e-12)


def test_settings_by_output_are_polygraphys():
    actual, reference = (dict.fromkeys("abc", array) for array in noisy())
    atol, statistic = {"a": 0.1, "": 0.01}, {"c": "mean"}
    ours = tl.compare(actual, reference, atol=atol, statistic=statistic)
    theirs = polygraphy(actual, reference, atol=atol, check_error_stat=statistic)
    assert [it.passed for it in ours.values()] == [bool(it) for it in theirs.values()]
    assert [name for name in ours if not ours[name]] == ["b"] and not ours
    assert (ours.max_abs, ours.mismatches) == (ours["b"].max_abs, 2 * ours["b"].mismatches)


def test_mismatches_and_the_worst_element_are_numpys():
    actual, reference = noisy("f8", (700, 800))
    error = abs(actual - reference)
    beyond = (error > 0.01) & (error / abs(reference) > 0.05)
    result = tl.compare(actual.T, reference.T, atol=0.01, rtol=0.05)
    assert result.mismatches == beyond.sum()
    assert result.worst[0].index[::-1] == np.unravel_index((error * beyond).argmax(), error.shape)
    assert result.side_stats[1].max == reference.max()


@pytest.mark.parametrize(
    ("actual", "reference", "distance"),
    [
        (np.uint8(3), np.uint8(5), 2),
        (np.int64(2**53), np.int64(2**53 + 1), 1),
        (np.int32(5), np.int32(-(2**31)), 2**31 + 5),
    ],
)
def test_integer_differences_are_exact(actual, reference, distance):
    result = tl.compare(actual, reference, atol=0, rtol=0)
    assert not result and result.max_abs == distance
    assert (result.worst[0].actual, result.worst[0].reference) == (int(actual), int(reference))


def test_nan_needs_equal_nan():
    values = [np.nan, np.inf, 0]
    assert tl.compare(values, values, equal_nan=True)
    result = tl.compare(values, values)
    assert not result and math.isnan(result.max_abs) and result.smallest_tolerances is None


def test_unlike_shapes_and_lone_outputs_fail():
    result = tl.compare({"y": [1, 2], "new": 0}, {"y": [[1, 2]], "old": 0}, names=("ipu", "cpu"))
    assert {name: it.passed for name, it in result.items()} == dict.fromkeys(result, False)
    assert "ipu has shape (2,), and cpu has shape (1, 2)" in str(result)
    assert '"old": it is in cpu, and missing from ipu' in result.verdict
    assert result["old"].side_stats[0] is None and result["y"].error_stats is None


def test_wrong_tiles_are_named(way):
    expected = np.arange(12, dtype=np.float32).reshape(4, 3)
    swap = way(lambda x: tl.tile_gather(x, (0, 3, 2, 1), (9, 4, 7, 2)), expected)
    for result in (tl.compare(swap, expected), tl.compare({"y": expected}, {"y": swap})["y"]):
        assert result.wrong_tiles == {2: 3, 4: 3} and result.worst[0].tile == 4
        assert "Wrong tiles (2 of 4): 2, 4" in str(result)


def test_a_traced_array_is_refused(device):
    with pytest.raises(TypeError, match="traced"):
        tl.jit(lambda x: tl.compare(x, 0))(np.zeros(2))


def test_pictures_of_ten_million_points_are_small(tmp_path):
    result = tl.compare(*noisy(shape=(2500, 4000)))
    result.save_error_plot(tmp_path / "plot.png")
    result.save_error_plot(str(tmp_path / "plot.svg"))
    heatmaps = result.save_heatmaps(tmp_path, log=True) + result.save_heatmaps(
        tmp_path, format="svg"
    )
    assert set(tmp_path.iterdir()) == {*heatmaps, tmp_path / "plot.png", tmp_path / "plot.svg"}
    assert all(5_000 < path.stat().st_size < 500_000 for path in tmp_path.iterdir())


def test_a_notebook_shows_the_report_and_three_pictures():
    result = tl.compare({"<script>": [1, 2]}, {"<script>": [1, 3]})
    page = ElementTree.fromstring(result._repr_html_())
    assert [child.tag for child in page] == ["pre", "img", "img", "img"]
    assert page[0].text == str(result)


def count_mismatches():
    return tl.compare(np.zeros(2_000_000), np.ones(2_000_000)).mismatches


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_compare():
    assert count_mismatches() == 2_000_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_mismatches).get(timeout=120) == 2_000_000


@pytest.mark.parametrize(
    ("kind", "text", "call"),
    [
        (ValueError, "atol is -1", lambda: tl.compare(1, 1, atol=-1)),
        (ValueError, "choose one of", lambda: tl.compare(1, 1, statistic="mode")),
        (ValueError, "from 0 to 1", lambda: tl.compare(1, 1, quantile=99)),
        (ValueError, "no such output", lambda: tl.compare({"y": 1}, {"y": 1}, atol={"z": 1})),
        (ValueError, "png or .svg", lambda: tl.compare(1, 1).save_error_plot("plot.gif")),
        (ValueError, "one shape", lambda: tl.compare(1, [1]).save_heatmaps("unused")),
        (TypeError, "rtol must be a number", lambda: tl.compare(1, 1, rtol=None)),
        (TypeError, "both sides", lambda: tl.compare({"y": 1}, 1)),
        (TypeError, "both sides", lambda: tl.compare(1, 1, atol={"y": 1})),
        (TypeError, "must be a string", lambda: tl.compare({0: 1}, {0: 1})),
        (TypeError, "must be a pair", lambda: tl.compare(1, 1, names="ab")),
        (TypeError, "not a path", lambda: tl.compare(1, 1).save_heatmaps(None)),
    ],
)
def test_bad_arguments(kind, text, call):
    with pytest.raises(kind, match=text) as caught:
        call()
    assert isinstance(caught.value, tl.TileryError)
