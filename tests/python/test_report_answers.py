"""The page's numbers, held against the profile, and the ways to reach them."""

import itertools
import re

import numpy as np
import pytest
import tilery as tl
from playwright.sync_api import expect
from test_report_page import ALL_VIEWS, MARKUP, line_of, lopsided, marked_up, rotate, slow


def zeros(tiles, length):
    return tl.tile_put_replicated(np.zeros(length, np.int32), tiles)


def model(x):
    for layer in range(12):
        with tl.scope(f"/encoder/layer.{layer}/dense"):
            x = np.tanh(x @ np.eye(96, dtype=np.float32))
        with tl.scope(f"/encoder/layer.{layer}/norm"):
            x = x - x.mean(axis=layer % 2, keepdims=True)
    return x


@pytest.fixture(scope="module")
def layers():
    with tl.Device(tiles=64):
        return tl.jit(model, plan="program").compile(tl.shard(np.ones((96, 96), "f4"))).estimate()


def number(text):
    return int(text.replace(",", ""))


def test_the_tree_of_scopes_opens_and_has_the_totals(reader, layers):
    reader.open(layers, "Totals")
    whole, expected = sum(op.cycles for op in layers.ops), layers.by_scope(2)
    top, *rows = reader.rows()
    assert top[:3] == ["/encoder", f"{whole:,}", "100%"]
    assert {f"/encoder/{it[0]}": number(it[1]) for it in rows} == {
        name: total.cycles for name, total in expected.items()
    }
    assert (
        rows[0][2] == f"{100 * number(rows[0][1]) / whole:.{number(rows[0][1]) < whole / 10:d}f}%"
    )
    reader.press("layer.3")
    opened = {it[0]: number(it[1]) for it in reader.rows()}
    assert opened["norm"] == layers.by_scope(3)["/encoder/layer.3/norm"].cycles

    kinds = [(it[0], number(it[1]), it[6]) for it in reader.rows(1)]
    assert kinds == [(name, it.cycles, it.bound) for name, it in layers.by_operation().items()]
    reader.show("Summary")
    assert reader.rows()[0][0] == next(iter(expected))


def test_a_filter_shows_the_sum_of_what_it_matches(reader, layers):
    reader.open(layers, "Ops")
    reader.view.get_by_label("Filter").fill("layer.3/")
    total = layers.by_scope(2)["/encoder/layer.3"]
    expect(reader.view.get_by_role("status")).to_contain_text(f": {total.cycles:,} cycles")
    expect(reader.view.get_by_role("status")).to_contain_text(f"{total.exchange_bytes:,} bytes")


def test_every_layer_has_a_bar_with_its_own_name(reader, layers):
    reader.open(layers, "Timeline")
    box = reader.page.get_by_role("img", name="Timeline").bounding_box()
    lanes = [
        {
            reader.hover("Timeline", at, y / box["height"]).split("\n")[0]
            for at in np.arange(0.1, 1, 0.02)
        }
        for y in (40, 62)
    ]
    assert lanes[0] == {"/encoder"} and lanes[1] >= {f"/encoder/layer.{it}" for it in range(1, 12)}


def test_scopes_and_addresses_last_to_the_end_of_a_long_run(reader):
    def long(x):
        with tl.scope("all"):
            for _ in range(6000):
                x = rotate(x) + 1
        return x

    with tl.Device(tiles=2):
        reader.open(tl.jit(long).compile(zeros(range(2), 100)).estimate(), "Timeline")
    assert reader.hover("Timeline", 0.98, 0.22).startswith("all\nScope")
    reader.show("Memory")
    for across in 0.2, 0.5, 0.9:
        assert "400 bytes at address" in reader.hover("Allocations by address", across, 0.8)


def test_findings_the_critical_path_and_the_source(reader):
    profile = lopsided(4)
    reader.open(profile)
    for finding, shown in zip(profile.findings, reader.view.locator("dd").all(), strict=True):
        stake = f"Up to {finding.cycles:,} cycles at stake."
        assert shown.inner_text() == f"{finding.text}\n{stake} {finding.remedy}"

    reader.show("Critical path")
    assert [(it[0], it[2], it[3], it[5]) for it in reader.rows()] == [
        ("slow", "1,000", "69%", "1"),
        ("ring/tile_gather", "440", "31%", "4"),
    ]
    reader.show("Source")
    costly = reader.view.locator("tr", has=reader.page.locator("[data-title=Cycles]")).all()
    gather, vertex = (it.locator("td").all_inner_texts() for it in costly)
    assert gather[:4] == ["440", "31%", "2.92 KiB", "752 B"] and "tl.tile_gather(" in gather[4]
    assert (
        vertex[0] == "1,000" and vertex[4].split()[0] == line_of(lopsided, "slow(").split(":")[-1]
    )

    reader.open(tl.Profile.from_json(profile.to_json(source=False)), "Source")
    assert reader.rows()[0][:2] == [line_of(lopsided, "slow("), "1,000"]


def test_a_span_says_what_it_is_made_of_and_what_it_waits_for(reader):
    reader.open(lopsided(4), "Timeline")
    exchanging, waiting = (reader.hover("Timeline", across, 0.9) for across in (0.95, 0.5))
    assert "Sync 253, transfer 187\nThis tile sends 748 bytes and receives 748\n" in exchanging
    assert f"until tile 0 has finished\nslow\n{line_of(lopsided, 'slow(')}" in waiting


def test_live_bytes_are_those_of_one_named_tile(reader):
    with (
        tl.Device(tiles=8, tile_bytes=1000, allow_overflow=True) as device,
        device.profile() as run,
    ):
        zeros([0], 300)
        zeros([6], 400)
    reader.open(run, "Memory")
    expect(reader.view).to_contain_text("Live bytes on tile 6, the fullest")
    points = reader.keys("Live bytes", "Shift+ArrowLeft", *["ArrowRight"] * 4)
    assert [number(it.split()[0]) for it in points] == [0, 0, 0, 1600, 0]


def test_pairs_and_bands_of_one_superstep_are_summed(reader):
    def both(x, y):
        transpose = tl.Piece(x, over=(256, 256), route=lambda i, j: ((j, i), (i, j)))
        return tl.tile_exchange(transpose, x.tiles, 256), tl.tile_gather(y, [0], [9])

    with tl.Device(tiles=256):
        profile = tl.jit(both).compile(zeros(range(256), 256), zeros([0], 8)).estimate()
    reader.open(profile, "Exchange")
    assert reader.rows(1)[0] == ["tiles 0–3", "tiles 8–11", "96"]  # noqa: RUF001
    expect(reader.view).to_contain_text(f"with {profile.exchange_bytes:,} bytes")


def test_every_exchange_has_its_pairs_or_its_bands(reader):
    random = np.random.default_rng(0)
    with tl.Device() as device:
        x = zeros(range(1472), 1)
        with device.profile() as profile:
            for _ in range(150):
                tl.tile_gather(x, random.permutation(1472), x.tiles)
    reader.open(profile, "Exchange")
    reader.view.get_by_label("Superstep").fill("149")
    expect(reader.view.get_by_role("img", name="Senders against receivers")).to_be_visible()
    assert "no room" not in reader.view.inner_text() and reader.path.stat().st_size < 5e6


def test_one_tile_can_be_found_among_the_pairs(reader):
    reader.open(lopsided(1472), "Exchange")
    reader.view.get_by_label("Find a tile").fill("1000")
    assert reader.rows(1) == [["tile 999", "tile 1000", "748"], ["tile 1000", "tile 1001", "748"]]


@pytest.mark.parametrize(
    ("keys", "tiles", "route"),
    [
        ({"tiles": 6, "tile_topology": "mesh", "tile_columns": 3}, [0, 5], "tile 0 1 2 5"),
        ({"tiles": 6, "tile_topology": "mesh", "tile_columns": 3}, [5, 0], "tile 5 4 3 0"),
        ({"tiles": 2, "chips": 5, "chip_topology": "ring"}, [0, 6], "chip 0 4 3"),
    ],
)
def test_the_map_of_links_follows_the_route(reader, keys, tiles, route):
    with tl.Device(tl.Spec("mk2", **keys)) as device:
        x = zeros(tiles[:1], 25)
        with device.profile() as profile:
            for _ in range(3):
                tl.tile_put_sharded(x, tiles[1:])
    reader.open(tl.Profile.from_json(profile.to_json()), "Links")
    kind, *stops = route.split()
    hops = sorted([f"{kind} {a}", f"{kind} {b}", "300"] for a, b in itertools.pairwise(stops))
    assert sorted(reader.rows()) == hops
    assert reader.keys("Links by load", "ArrowLeft") == ["From {} to {}\n{} bytes".format(*hops[0])]


def test_stepping_tells_close_values_and_shards_apart_and_reaches_the_read(reader):
    with tl.Device(tiles=2) as device:
        x = tl.tile_put_sharded(np.float32([10_001, 10_002, 0.12341, 0.12342]), [0, 0, 1, 1])
        with device.profile(values=True) as profile:
            np.asarray(tl.tile_gather(x, [2, 3, 1, 0], x.tiles))
    reader.open(profile, "Step-through")
    targets = reader.view.locator(".shard[title]")
    assert targets.all_inner_texts() == ["0.12341", "0.12342", "10002", "10001"]
    assert [it.get_attribute("title") for it in targets.all()] == [
        f"From {it}" for it in targets.all_inner_texts()
    ]
    reader.press("Next →")
    expect(reader.view.get_by_role("status")).to_have_text("Superstep 2 of 2")


def test_the_plots_can_be_read_by_keyboard_alone_and_by_touch(reader):
    reader.open(lopsided(4), "Timeline")
    spans = reader.keys("Timeline", "ArrowLeft", "ArrowRight", "ArrowDown", "ArrowLeft")
    assert [(it.split(" (")[0], it.split("\n")[-1]) for it in spans] == [
        ("Compute: 1,000 cycles", "Tile 0, superstep 1"),
        ("Exchange: 440 cycles", "Tile 0, superstep 2"),
        ("Exchange: 440 cycles", "Tile 1, superstep 2"),
        ("Waiting for 1,000 cycles", "Tile 1, superstep 2"),
    ]
    reader.show("Chip map")
    assert reader.keys("Chip map", "ArrowRight")[0].startswith("Tile 1\nPeak memory 1.47 KiB")
    assert "752 bytes at address 752" in reader.keys("Allocations by address", "ArrowRight")[0]
    reader.show("Exchange")
    assert reader.keys("Senders against", "Shift+ArrowDown") == ["From tile 3 to tile 0\n748 bytes"]

    reader.show("Timeline")
    reader.page.get_by_role("img", name="Timeline").tap(position={"x": 500, "y": 80})
    expect(reader.tooltip).to_contain_text("Compute: 1,000 cycles")


@pytest.mark.parametrize("width", [700, 390])
def test_tables_are_readable_in_a_narrow_window(reader, layers, width):
    reader.page.set_viewport_size({"width": width, "height": 800})
    reader.open(layers.diff(lopsided(4)))
    for view in "Difference", *ALL_VIEWS:
        reader.show(view)
        cells = reader.view.locator("td:visible").evaluate_all(
            "(all) => all.map((it) => [it.className, it.getBoundingClientRect()])"
        )
        assert all(box["right"] <= width for _, box in cells), view
        assert all(box["width"] >= 100 for kind, box in cells if kind == "text"), view


def test_choices_outlast_a_resize_a_change_of_tab_and_a_reload(reader):
    reader.open(lopsided(4), "Ops")
    reader.view.get_by_label("Filter").fill("l")
    reader.press("Cycles ↓")
    reader.page.get_by_label("Switch between light and dark").click()
    reader.page.set_viewport_size({"width": 1100, "height": 900})
    reader.show("Memory")
    reader.show("Ops")
    reader.page.reload()
    assert reader.view.get_by_label("Filter").input_value() == "l"
    assert [row[3] for row in reader.rows()] == ["440", "1,000"]
    assert reader.page.evaluate("document.documentElement.style.colorScheme") == "dark"


def test_lines_sort_as_numbers(reader):
    with tl.Device(tiles=1) as device:
        x = zeros([0], 1)
        with device.profile() as profile:
            exec(
                compile("\n" * 3 + "slow(x)" + "\n" * 6 + "-x", "short", "exec"),
                {"slow": slow, "x": x},
            )
    reader.open(profile.diff(profile))
    reader.press("Line")
    assert [row[1] for row in reader.rows(1)] == ["short:4", "short:10"]


def test_zooming_out_brings_the_tiles_back(reader):
    reader.open(lopsided(4), "Timeline")
    reader.point("Timeline", 0.2, 0.22)
    reader.page.mouse.down()
    reader.point("Timeline", 0.4, 0.33)
    reader.page.mouse.up()
    reader.press("Zoom out")
    expect(reader.view.get_by_role("status")).to_have_text(re.compile("tiles 0.3$"))


def test_markup_stays_text_in_the_totals_and_the_source(reader):
    reader.open(marked_up())
    for view in "Totals", "Critical path", "Source":
        reader.show(view)
        expect(reader.view).to_contain_text(MARKUP)
        assert reader.page.locator("script").count() == 2 and reader.view.locator("b").count() == 0
