"""Each kind of finding, in a slow program and in the same one after its remedy."""

import numpy as np
import pytest
import tilery as tl
from tilery import ops

DATA = np.ones((16, 4096), np.float32)


def everywhere(data=DATA):
    return tl.tile_put_sharded(data, range(16))


def split(data, spec, **sizes):
    return tl.shard(data, tl.Mesh(range(16), **(sizes or {"all": 16})), spec)


# Each sets up its arrays, and gives the work to profile.


def overflow(fixed):
    x = tl.tile_put_sharded(np.ones((16, 50_000), np.float32), range(16) if fixed else [0] * 16)
    return lambda: ops.exp(x)


def imbalance(fixed):
    work = tl.vertex(cycles=[1000] * 16 if fixed else [8500] + [500] * 15)(lambda x: x)
    x = everywhere()
    return lambda: work(x)


def reshard(fixed):
    x, y = split(DATA, ("all",)), split(DATA, ("all",) if fixed else (None, "all"))
    return lambda: x + y


def links(fixed):
    x = tl.tile_put_sharded(DATA[:8], range(8))
    return lambda: tl.tile_put_sharded(x, range(8, 16) if fixed else range(16, 24))


def exchange(fixed):
    x, y = everywhere(), tl.tile_put_sharded(DATA, range(16) if fixed else range(15, -1, -1))
    return lambda: x + tl.tile_put_sharded(y, x.tiles)


def transfers(fixed):
    x = everywhere()

    def work():
        once = everywhere() if fixed else None
        for _ in range(10):
            x + (once if fixed else everywhere())

    return work


def host(fixed):
    x = everywhere()
    return lambda: x + (x.full_like(1) if fixed else everywhere())


def f64(fixed):
    x = everywhere(DATA.astype(np.float32 if fixed else np.float64))
    return lambda: x * x


def padding(fixed):
    x = split(np.ones((17, 4096), np.float32), (None, "all") if fixed else ("all",))
    return lambda: np.tanh(x)


def repeats(fixed):
    x = split(DATA, ("a", "b") if fixed else ("a",), a=4, b=4)
    return lambda: np.tanh(x)


def launches(fixed):
    x = split(DATA[:, :8], ("all",))

    def work(x):
        return abs(x * 2 + 1) * x - 3

    return lambda: (tl.jit(work) if fixed else work)(x)


def copy(fixed):
    x = everywhere()
    others = [] if fixed else [x[:]]
    return lambda: (tl.tile_map(ops.neg, x, inplace=True), others)


def idle(fixed):
    x = tl.shard(DATA, tl.Mesh(range(16 if fixed else 2), all=16 if fixed else 2), ("all",))
    return lambda: np.tanh(x)


def guess(fixed):
    work, x = tl.vertex(compile="trace" if fixed else None)(lambda x: x + x), everywhere()
    return lambda: work(x)


KINDS = [overflow, imbalance, reshard, links, exchange, transfers, host, f64, padding, repeats]
KINDS += [launches, copy, idle, guess]


def profiled(kind, fixed):
    with tl.Device(tiles=16, chips=2 if kind is links else 1, allow_overflow=True) as device:
        work = kind(fixed)
        with device.profile() as profile:
            work()
    return profile


@pytest.mark.parametrize("kind", KINDS)
def test_the_remedy_saves_cycles_and_the_finding_goes(kind):
    slow, fixed = profiled(kind, False), profiled(kind, True)
    (finding,) = (it for it in slow.findings if it.topic == kind.__name__)
    assert finding.remedy in slow.summary()
    assert fixed.cycles < slow.cycles
    assert kind.__name__ not in [it.topic for it in fixed.findings]

    stakes = [it.cycles for it in slow.findings]
    assert stakes == sorted(stakes, reverse=True)
    if kind is not guess:
        assert 0.7 * finding.cycles <= slow.cycles - fixed.cycles <= 1.3 * finding.cycles
    loaded = tl.Profile.from_json(slow.to_json()).findings
    assert [(it, it.cycles) for it in loaded] == [(it, it.cycles) for it in slow.findings]


def test_a_saved_program_knows_what_it_wastes(device, tmp_path):
    x = split(np.ones((5, 4096), np.float32), ("a",), a=4, b=4)
    program = tl.jit(lambda x: np.tanh(x) * 2).compile(x)
    program.save(tmp_path / "wasteful.tilery")
    profile = tl.Program.load(tmp_path / "wasteful.tilery").estimate()
    assert profile == program.estimate()
    assert {"padding", "repeats"} <= {topic for topic, _ in profile.findings}


def test_a_sum_of_split_data_does_not_copy_the_array_that_it_scales(device):
    total, x = split(DATA, ("all",)).sum(), tl.shard(DATA)
    with device.profile() as profile:
        total * x
    assert profile.exchange_bytes < 100


def test_the_costliest_exchange_counts_no_transfer(device):
    x = everywhere()
    pieces = [
        tl.Piece(x, over=(15,), route=lambda t: ((t + 1, 0), (t, 0))),
        tl.Piece(DATA, over=(16, 99), route=lambda t, i: ((t, i), (t, i + 1))),
    ]
    with device.profile() as profile:
        tl.tile_exchange(pieces, x.tiles, 100)
    (finding,) = (it for it in profile.findings if it.topic == "exchange")
    assert finding.cycles == 253 + 1 and "moves 60 bytes" in finding.text
