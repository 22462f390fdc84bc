"""Totals by scope and by kind of op, the critical path, differences and the saved source."""

import json
import runpy

import numpy as np
import pytest
import tilery as tl


def busy(x, cycles):
    return tl.vertex(cycles=cycles)(lambda x: x)(x)


def rotate(x):
    return tl.tile_gather(x, np.roll(range(len(x.tiles)), 1), x.tiles)


def zeros(tiles, length=47):
    """An exchange of these takes 300 cycles."""
    return tl.tile_put_replicated(np.zeros(length, np.int32), tiles)


def test_totals_by_scope_and_by_operation(device):
    x = zeros(range(4))
    with device.profile() as profile:
        busy(x, 7)
        for layer, cycles in ("/net/a", 100), ("/net/b", 2000):
            with tl.scope(layer):
                busy(x, cycles)
                with tl.scope("mix"):
                    rotate(x)

    def cycles(totals):
        return [(name, total.cycles) for name, total in totals.items()]

    assert cycles(profile.by_scope(1)) == [("/net", 2700), ("", 7)]
    assert cycles(profile.by_scope(2)) == [("/net/b", 2300), ("/net/a", 400), ("", 7)]
    assert profile.by_scope()["/net/a/mix"].exchange_bytes == 4 * 47 * 4
    assert cycles(profile.by_operation()) == [("<lambda>", 2107), ("tile_gather", 600)]
    assert [it.bound for it in profile.by_operation().values()] == ["compute", "exchange"]
    assert "2107      78%        compute" in profile.summary()


def test_a_split_is_no_scope_and_an_op_has_its_utilisation(device):
    x = tl.shard(np.ones((128, 128), np.float32))
    with device.profile() as profile, tl.scope("layer"):
        (x @ x).sum()
    assert set(profile.by_scope()) == {"layer/matmul", "layer/sum"}
    product = profile.by_operation()["dot_general"]
    assert product.utilisation == pytest.approx(2 * 128**3 / (16 * 32 * product.cycles))


def test_an_exchange_over_a_narrow_link_is_bound_by_links():
    with tl.Device(tiles=400, chips=2) as device:
        x = zeros(range(400), 10_000)
        with device.profile() as profile:
            tl.tile_put_sharded(x, range(400, 800))
            np.asarray(x)
    assert [op.bound for op in profile.ops] == ["links", "host"]


def test_the_critical_path_follows_the_tile_that_comes_last(device):
    x = zeros(range(4))
    with device.profile() as profile:
        tl.scope("first")(busy)(x[:1], 1000)
        tl.scope("beside it")(busy)(x[1:], 900)
        rotate(x)
        busy(x[2:], 50)
    path = [(it.op, it.cycles, it.tiles) for it in profile.critical_path()]
    first, _, exchange, last = profile.ops
    assert path == [(first, 1000, 1), (exchange, 300, 4), (last, 50, 2)]


def test_the_critical_path_of_a_folded_loop_and_of_a_shared_link(device):
    x = zeros(range(16))
    loop = tl.jit(lambda x: tl.fori_loop(0, 10**6, lambda _, x: busy(rotate(x), 700), x))
    path = loop.compile(x).estimate().critical_path()
    assert [it.cycles for it in path] == [700 * 10**6, 300 * 10**6]

    with device.profile() as profile:
        with tl.scope("first"):
            zeros([0])
        zeros([1])
    assert [it.cycles for it in profile.critical_path()] == [profile.cycles // 2] * 2


SCRIPT = """import numpy as np, tilery as tl
with tl.Device(tiles=2) as device:
    x, s = (tl.tile_put_replicated(np.ones(n, np.float32), (0, 1)) for n in (4096, 8))
    with device.profile() as profile:
        a = x + x
        b = s + s  # private
"""


def run(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return runpy.run_path(str(path))["profile"]


def test_a_comment_changes_nothing_and_a_new_call_is_the_only_change(tmp_path):
    before, path = run(tmp_path / "a.py", SCRIPT), tmp_path / "a.py"
    assert "no call's cycles have changed" in repr(run(path, f"# Hello\n{SCRIPT}").diff(before))
    longer = SCRIPT.replace("        a =", "        x[:, :99] + 1\n        a =")
    changes = [(a and a.line, b.line) for a, b in run(path, longer).diff(before).ops]
    assert changes == [(None, 5), (5, 6), (6, 7)]


def test_calls_are_paired_whatever_their_split():
    def layer(rows):
        with tl.Device() as device:
            x, w = (tl.shard(np.ones(it, np.float32)) for it in [(rows, 512), (512, 512)])
            with device.profile() as profile:
                np.tanh(x @ w)
        return profile

    pairs = {(a or b).operation: (a, b) for a, b in layer(384).diff(layer(256)).ops}
    for before, after in pairs["dot_general"], pairs["tanh"]:
        assert before.scope != after.scope and before.cycles < after.cycles


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_source_is_saved_unless_it_is_left_out(tmp_path, encoding):
    profile = run(tmp_path / "a.py", SCRIPT.replace("\n", "\r\n"), encoding)
    (source,) = json.loads(profile.to_json())["sources"]
    assert source["lines"] == [[*it] for it in enumerate(SCRIPT.splitlines(), 1)]

    without = profile.to_json(source=False)
    assert "# private" in profile.to_html() and "# private" in profile.diff(profile).to_html()
    for page in without, profile.to_html(source=False), profile.diff(profile).to_html(source=False):
        assert "# private" not in page
    # The file is still there, and a loaded profile doesn't go looking for it.
    assert "# private" not in tl.Profile.from_json(without).to_html()


@pytest.mark.parametrize("topology", ["crossbar", "mesh"])
def test_the_path_of_a_run_that_outgrows_its_timeline_adds_up(topology):
    rng = np.random.default_rng(5)
    with tl.Device(tl.Spec("mk2", tiles=16, tile_topology=topology)) as device:
        x, slow = zeros(range(16)), 0
        with device.profile() as profile:
            for _ in range(6000):
                first, cycles = rng.integers(15), int(rng.integers(200, 900))
                tl.scope("slow")(busy)(x[first : first + 2], cycles)
                tl.scope("hidden")(busy)(x[:first] if first else x[2:], 100)
                rotate(x)
                slow += cycles
    path = {it.op.scope: it for it in profile.critical_path()}
    assert "hidden" not in path and (path["slow"].cycles, path["slow"].tiles) == (slow, 2)
    assert sum(it.cycles for it in path.values()) == profile.cycles
