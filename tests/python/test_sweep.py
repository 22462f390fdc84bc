"""Sweeps and soaks, in this process, on executors and on a Dask cluster on loopback."""

import concurrent.futures
import io
import multiprocessing
import os
import pathlib
import sys
import xml.etree.ElementTree

import numpy as np
import pandas
import pytest
import tilery as tl
from dask.distributed import Client, LocalCluster

GRID = {"tiles": [2, 4, 8], "dtype": ["float32", "int8"]}


def design(tiles, dtype):
    with tl.Device(tiles=tiles, tile_bytes=2000) as device, device.profile() as profile:
        x = tl.tile_put_sharded(np.ones((tiles, 960 // tiles), dtype), range(tiles))
        total = np.asarray(x + x).sum()
    return {"cycles": profile.cycles, "total": total}


def fatal_once(tiles, dtype, flag):
    if (tiles, dtype) == (4, "int8") and not os.path.exists(flag):
        pathlib.Path(flag).touch()
        os._exit(1)
    return design(tiles, dtype)


class PickyError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def awkward(kind):
    if kind == "picky":
        raise PickyError(1, 2)
    return tl.shard(np.ones(3)) if kind == "array" else tl.Device().threads


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def processes():
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def threads():
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        yield pool


def test_rows_are_in_the_grid_s_order_and_a_failure_is_a_row():
    rows = tl.sweep(design, GRID)
    assert [(it["tiles"], it["dtype"]) for it in rows] == [
        (tiles, dtype) for tiles in GRID["tiles"] for dtype in GRID["dtype"]
    ]
    first, *others = rows
    assert first["result"] is None and first["error"].requested == 1920
    assert "x + x" in first["error"].__notes__[0]
    assert [(it["result"]["total"], it["error"]) for it in others] == [(1920, None)] * 5
    assert rows != tl.sweep(design, GRID | {"dtype": ["float32", "uint16"]})


@pytest.mark.parametrize("name", ["threads", "processes", "client"])
def test_any_executor_gives_the_rows_of_one_process(request, name):
    executor = request.getfixturevalue(name)
    assert tl.sweep(design, GRID, executor) == tl.sweep(design, GRID)

    with tl.Device(tiles=3):
        program = tl.jit(lambda x: np.tanh(x).sum()).compile(np.ones(99))

        def point(k):
            noise = tl.random.uniform(range(3), 2, np.float32)
            return float(program.run(np.full(99, k / 9))), np.asarray(noise)

        rows = tl.sweep(point, {"k": range(4)}, executor)
        assert rows == tl.sweep(point, {"k": range(4)})
    assert [it["result"][0] for it in rows] == pytest.approx(99 * np.tanh(np.arange(4) / 9))
    assert tl.testing.soak(40, seed=7, executor=executor) == []


def test_a_worker_dies_part_way(client, tmp_path):
    grid = GRID | {"flag": [str(tmp_path / "has died")]}
    rows = tl.sweep(fatal_once, grid, client)
    assert (tmp_path / "has died").exists()
    assert [{**it, "error": type(it["error"])} for it in rows] == [
        {**it, "error": type(it["error"])} for it in tl.sweep(fatal_once, grid)
    ]


def test_a_broken_pool_gives_rows_with_its_error(tmp_path):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        rows = tl.sweep(fatal_once, GRID | {"flag": [str(tmp_path / "has died")]}, pool)
    assert rows[1]["error"] is None
    assert all(isinstance(it["error"], concurrent.futures.BrokenExecutor) for it in rows[3:])


@pytest.mark.parametrize("name", ["processes", "client"])
def test_what_cannot_come_back_is_an_error_and_workers_share_the_cores(request, name):
    grid = {"kind": ["array", "picky", "threads"]}
    array, picky, threads = tl.sweep(awkward, grid, request.getfixturevalue(name))
    assert "read it first" in str(array["error"]) and "PickyError: 1 and 2" in str(picky["error"])
    assert 2 * threads["result"] <= max(2, tl.Device().threads)


def test_a_sweep_prints_plots_and_goes_into_pandas():
    rows = tl.sweep(
        lambda **point: design(point["tiles"], point["<b>"]),
        {"tiles": [2, 4, 8], "<b>": GRID["dtype"]},
    )
    heading, failed, fitted, *_ = repr(rows).splitlines()
    assert heading.split() == ["tiles", "<b>", "cycles", "total", "error"]
    assert failed.split()[:3] == ["2", "float32", "TileMemoryError:"]
    assert fitted.split() == ["2", "int8", f"{rows[1]['result']['cycles']:,}", "1,920"]

    page = xml.etree.ElementTree.fromstring(f"<html>{rows._repr_html_()}</html>")
    assert [len(it.findall("circle")) for it in page.iter("svg")] == [5, 5]
    assert not list(page.iter("b")) and len(list(page.iter("tr"))) == 7

    frame = pandas.DataFrame(rows)
    assert list(frame.columns) == ["tiles", "<b>", "result", "error"]
    assert frame["error"].isna().tolist() == [False] + [True] * 5


def test_progress_shows_only_on_a_terminal(monkeypatch, capsys):
    tl.sweep(design, GRID)
    assert capsys.readouterr().err == ""
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    tl.sweep(design, GRID)
    assert "sweep: 6 of 6 points, 1 failed" in terminal.getvalue()


def test_empty_and_bad_grids():
    assert tl.sweep(design, {"tiles": []}) == [] and tl.sweep(lambda: 1, {})[0]["result"] == 1
    assert "<table>" in tl.sweep(design, {"tiles": []})._repr_html_()
    for kind, text, grid, executor in [
        (TypeError, "dict of lists", [1], None),
        (TypeError, "'tiles': 4", {"tiles": 4}, None),
        (TypeError, "'dtype': 'int8'", {"dtype": "int8"}, None),
        (ValueError, "rename", {"error": [1]}, None),
        (ValueError, "more than 1,000,000", {"tiles": range(10**12)}, None),
        (TypeError, "Dask Client", GRID, 4),
    ]:
        with pytest.raises(kind, match=text) as caught:
            tl.sweep(design, grid, executor)
        assert isinstance(caught.value, tl.TileryError)


def test_a_soak_tries_each_seed_once_and_names_a_failure(monkeypatch):
    tried = []
    planted = {300: ("it differs", "fn program")}
    monkeypatch.setattr(tl._native, "soak", lambda seed: tried.append(seed) or planted.get(seed))
    (failure,) = tl.testing.soak(1001, seed=5)
    assert tried == list(range(5, 1006))
    assert (failure.seed, failure.error, failure.program) == (300, *planted[300])
