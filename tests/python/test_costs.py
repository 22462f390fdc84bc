"""Specs by keyword, and the figures that say how good a run is and how well it is known."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tilery as tl

SPECS = Path(__file__).parents[2] / "examples" / "specs"


def test_every_key_of_a_file_is_a_keyword():
    keys = {"chips": 16, "chip_topology": "torus", "sync_cycles": np.int64(99), "clock_hz": 2e9}
    keys |= {"tile_topology": "torus", "tile_networks": ("+x+y", "-y-x"), "name": "toy"}
    text = """
        chips = 16
        chip_topology = "torus"
        sync_cycles = 99
        clock_hz = 2e9
        tile_topology = "torus"
        tile_networks = ["+x+y", "-y-x"]
        name = "toy"
    """
    spec = tl.Spec("mk2", **keys)
    assert spec == tl.Spec.from_toml(text) == pickle.loads(pickle.dumps(spec))
    assert spec.rates["sync_cycles"] == 99 and "chip_topology='torus'" in repr(spec)
    assert tl.Spec(spec, sync_cycles=1) == tl.Spec("mk2", **keys | {"sync_cycles": 1})


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ({"sync": 1}, TypeError, "sync_cycles"),
        ({"sync_cycles": -1}, ValueError, "whole number"),
        ({"sync_cycles": 2**70}, ValueError, "whole number"),
        ({"clock_hz": float("nan")}, ValueError, "clock_hz"),
        ({"chip_topology": "star"}, ValueError, "switch"),
        ({"assumed": {"compute": 1}}, TypeError, "list of strings"),
    ],
)
def test_a_wrong_keyword_is_named(keys, kind, words):
    with pytest.raises(kind, match=words):
        tl.Spec("mk2", **keys)


@pytest.mark.parametrize("name", ["wormhole", "mesh"])
def test_the_example_specs_run_and_call_their_compute_assumed(name):
    x = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7
    with tl.Device(SPECS / f"{name}.toml") as device, device.profile() as profile:
        np.testing.assert_array_equal(tl.shard(x) @ tl.shard(x), x @ x)
    assert any(op.operation == "dot_general" and op.guessed for op, _ in profile.assumed_ops)
    assert profile.basis.assumed > 0.5 and sum(profile.basis) == pytest.approx(1)


def test_a_product_of_a_large_language_model_is_priced():
    types = [tl.TensorType(shape, "f2") for shape in [(4096, 8192), (8192, 28_672)]]
    with tl.Device(chips=4):
        profile = tl.jit(lambda x, w: tl.shard(x) @ tl.shard(w)).compile(*types).estimate()
    assert profile.flops == 2 * 4096 * 8192 * 28_672
    peak = 4 * 1472 * 2 * 64
    assert profile.utilisation == pytest.approx(profile.flops / peak / profile.cycles)
    assert 0 < profile.link_bytes <= profile.exchange_bytes


def test_a_roll_has_one_account_of_its_cycles_and_bytes():
    with tl.Device() as device:
        mesh = tl.Mesh(range(1024), x=32, y=32)
        x = tl.shard(np.zeros((2048, 2048), np.float32), mesh, ("x", "y"))
        with device.profile() as profile:
            np.roll(x, 1, 0)
    moved, copied = 2048 * 32 * 4, 2048 * 2016 * 4
    assert (profile.exchange_bytes, profile.copied_bytes) == (moved, copied)
    (finding,) = (it.text for it in profile.findings if it.topic == "exchange")
    assert f"{moved:,} bytes in 1 call and takes {253 + 64} cycles" in finding
    assert f"copies {copied:,} bytes" in finding and f"{profile.cycles:,} cycles in all" in finding
    summary = profile.summary()
    assert "87% compute (87% copying), 13% exchange" in summary
    assert summary.splitlines()[-1].split()[:4] == [
        str(profile.cycles),
        "1",
        str(moved),
        str(copied),
    ]


def test_top_k_selects_and_does_not_sort():
    x = np.random.default_rng(0).integers(0, 1000, (4, 50_000)).astype(np.float32)
    with tl.Device() as device:
        placed = tl.shard(x)
        with device.profile() as selecting:
            values, positions = tl.nn.top_k(placed, 5)
        with device.profile() as sorting:
            np.sort(placed)
    np.testing.assert_array_equal(positions, np.argsort(-x, kind="stable")[:, :5])
    np.testing.assert_array_equal(values, -np.sort(-x)[:, :5])
    assert selecting.cycles < sorting.cycles / 4


def test_a_row_update_in_a_loop_costs_the_same_in_any_array():
    def cycles_a_trip(rows):
        x = tl.shard(np.zeros((rows, 16), np.float32), tl.Mesh([0], x=1))
        fill = tl.jit(
            lambda x, trips: tl.fori_loop(0, trips, lambda i, x: x.at[i].set(1), x),
            static_argnums=1,
        )
        few, many = (fill.compile(x, trips).estimate().cycles for trips in (10, 20))
        return (many - few) / 10

    with tl.Device():
        assert cycles_a_trip(20) == cycles_a_trip(2000)
