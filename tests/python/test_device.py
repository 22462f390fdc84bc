"""Devices, their memory and their profiles."""

import inspect
import pickle
import threading

import numpy as np
import pytest
import tilery as tl
from tilery import ops


def put_bytes(count, tiles):
    return tl.tile_put_replicated(np.ones(count, np.uint8), tiles)


def test_presets_and_custom_sizes():
    assert [tl.Device(name).num_tiles for name in ("mk1", "mk2", "bow", "c600")] == [1216] + [
        1472
    ] * 3
    device = tl.Device(tl.Spec("bow", chips=2), tiles=4, tile_bytes=1024, threads=3)
    assert (device.num_tiles, device.spec.tile_bytes, device.spec.clock_hz) == (8, 1024, 1.85e9)
    assert device.threads == 3 and device.memory_used().tolist() == [0] * 8


def test_the_fullest_tile_is_the_lowest_of_a_tie(device):
    with device.profile() as profile:
        _held = put_bytes(8, [1]), put_bytes(24, [7, 3])
    assert profile.fullest_tile == (3, 24)


def test_a_spec_from_a_file(tmp_path):
    path = tmp_path / "toy.toml"
    path.write_text('preset = "mk1"\ntiles = 4\nclock_hz = 1e6\n')
    spec = tl.Device(path, chips=2).spec
    assert (spec.num_tiles, spec.tile_bytes, spec.clock_hz) == (8, 262144, 1e6)
    assert spec.rates == {**tl.Spec("mk1").rates, "clock_hz": 1e6}
    assert spec.rates["sync_cycles"] == 212 and "tiles" not in spec.rates
    assert pickle.loads(pickle.dumps(spec)) == spec == tl.Spec(str(path), chips=2)

    path.write_text("tiles = 0")
    with pytest.raises(ValueError, match=r"toy\.toml: `tiles` is 0"):
        tl.Device(path)


@pytest.mark.parametrize(
    "options",
    [
        {"spec": "mk9"},
        {"spec": 2},
        {"tiles": 0},
        {"tiles": 10**9},
        {"tiles": 2.5},
        {"chips": -1},
        {"tile_bytes": 10**30},
        {"threads": 0},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(tl.TileryError) as caught:
        tl.Device(**options)
    assert isinstance(caught.value, ValueError | TypeError)


def test_the_current_device_is_per_thread_and_arrays_stay_with_theirs():
    default = put_bytes(1, [0]).device
    with tl.Device(tiles=2) as outer:
        x = put_bytes(1, [0])
        with tl.Device(host=True) as inner:
            assert (put_bytes(1, [0]).device, tl.tile_put_sharded(x + 1, [1]).device) == (
                inner,
                outer,
            )
            with pytest.raises(ValueError, match="another device"):
                x + put_bytes(1, [0])
        seen = []
        thread = threading.Thread(target=lambda: seen.append(put_bytes(1, [0]).device))
        thread.start()
        thread.join()
    assert seen == [default] and default.num_tiles == 1472


def test_memory_follows_the_arrays_that_can_see_it(device):
    x = tl.tile_put_sharded(np.int32([[1, 2, 3], [4, 5, 6], [7, 8, 9]]), (1, 0, 1))
    assert device.memory_used()[:3].tolist() == [16, 32, 0]
    first, second = device.tile(1).allocations
    assert (first.address, first.bytes, second.address) == (0, 16, 16)
    assert second.read().tolist() == [7, 8, 9] and "test_device.py" in second.name

    view = x[1]
    del x
    assert device.memory_used()[:3].tolist() == [16, 0, 0]
    del view
    assert not device.memory_used().any()
    with pytest.raises(IndexError, match="no tile 16"):
        device.tile(16)


@pytest.mark.parametrize("wrap", [lambda f: f, tl.jit])
def test_running_out_of_memory(wrap):
    def double():
        x = put_bytes(600, [2, 5])
        return x, x + x

    with tl.Device(tile_bytes=1000), pytest.raises(MemoryError) as caught:
        wrap(double)()
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, tl.TileMemoryError)
    assert (error.tile, error.requested, error.available) == (2, 600, 400)
    assert f"{__file__}:{double.__code__.co_firstlineno + 2}" in str(error)

    with tl.Device(tile_bytes=1000, allow_overflow=True) as device, device.profile() as profile:
        results = wrap(double)()
    assert (profile.excess_bytes, device.excess_bytes(), len(results)) == (200, 200, 2)


def test_profiles_nest_stop_and_point_at_the_users_line(device):
    with device.profile() as outer:
        x = put_bytes(400, [0, 1])
        with device.profile() as inner, tl.scope("swap"):
            line = inspect.currentframe().f_lineno + 1
            y = tl.tile_gather(x, (1, 0), x.tiles)
    y + 1
    assert (outer.supersteps, outer.host_bytes, outer.exchange_bytes) == (2, 400, 800)
    assert (inner.supersteps, inner.host_bytes, inner.peak_bytes[:3].tolist()) == (
        1,
        0,
        [800, 800, 0],
    )
    assert outer.cycles > outer.device_cycles == inner.cycles == inner.tile_cycles[1]
    assert inner.seconds == inner.cycles / 1.325e9
    assert inner.ops[0][:4] == ("tile_gather", "swap", __file__, line)
    assert f"swap/tile_gather at {__file__}:{line}" in outer.summary()


def test_nothing_depends_on_the_threads():
    data = np.random.default_rng(0).normal(size=(1472, 1000)).astype(np.float32)

    def run(threads):
        with tl.Device(threads=threads) as device, device.profile() as profile:
            x = tl.tile_put_sharded(data, range(1472))
            return np.asarray(ops.reduce_sum(ops.tanh(x) * x, (0,))).tobytes(), profile

    assert run(1) == run(2) == run(7)


def test_a_preset_is_named_in_any_case(tmp_path):
    (tmp_path / "spec.toml").write_text('preset = "Bow"')
    assert tl.Spec(tmp_path / "spec.toml") == tl.Device("BOW").spec == tl.Spec("bow")
