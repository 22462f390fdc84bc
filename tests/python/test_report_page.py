"""The report in headless Chromium. Every test also fails on a console error or a request."""

import inspect
import pathlib

import numpy as np
import pytest
import tilery as tl
from playwright.sync_api import expect
from tilery import ops

VIEWS = ["Summary", "Timeline", "Chip map", "Memory", "Exchange", "Step-through", "Ops"]
VIEWS += ["Totals", "Critical path"]
# It grows with the source file, and not with the run.
ALL_VIEWS = [*VIEWS, "Source"]
MARKUP = "</script><b>"


def rotate(x):
    return tl.tile_gather(x, np.roll(range(len(x.tiles)), 1), x.tiles)


@tl.vertex(cycles=lambda x: 1000)
def slow(x):
    return x


def lopsided(tiles, length=187):
    """Tile 0 computes for 1,000 cycles while the others wait. Then all exchange for 440."""
    with tl.Device(tiles=tiles) as device:
        x = tl.tile_put_replicated(np.zeros(length, np.int32), range(tiles))
        with device.profile(values=True) as profile:
            kept = slow(x[:1])
            with tl.scope("ring"):
                rotate(x)
            del kept
    return profile


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(at for at, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize("tiles", [4, 1472])
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_view_at_any_size_and_in_both_themes(reader, tiles, theme):
    reader.page.emulate_media(color_scheme=theme)
    reader.open(lopsided(tiles))
    for text in "1,440", "The work is uneven. Tile 0", "ring/tile_gather", "Exchange 31%":
        expect(reader.view).to_contain_text(text)
    for width in 1200, 420:
        reader.page.set_viewport_size({"width": width, "height": 900})
        for view in ALL_VIEWS:
            reader.show(view)
            assert reader.view.locator("canvas, table").count() > 0
            assert reader.page.evaluate("document.documentElement.scrollWidth") <= width, view

    def is_dark():
        ground = reader.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(ground[4:].split(",")[0]) < 128

    assert is_dark() == (theme == "dark")
    reader.page.get_by_label("Switch between light and dark").click()
    assert is_dark() != (theme == "dark")


def test_an_empty_profile_and_a_version_1_file_have_every_view(reader):
    with tl.Device().profile() as empty:
        pass
    saved = tl.Profile.load(pathlib.Path(__file__).parents[1] / "report" / "profile-v1.json")
    for report in empty, saved, saved.diff(empty), empty.diff(saved):
        reader.open(report)
        for view in ALL_VIEWS:
            reader.show(view)
            expect(reader.view.locator("section").first).to_be_visible()


def test_the_timeline_has_colours_tooltips_and_zoom(reader):
    reader.open(lopsided(4), "Timeline")
    places = [(0.5, 0.25), (0.5, 0.9), (0.95, 0.9)]
    assert [reader.colour("Timeline", *it) for it in places] == ["compute", "wait", "exchange"]
    computing, waiting, exchanging = (reader.hover("Timeline", *it) for it in places)
    assert "Compute: 1,000 cycles" in computing and line_of(lopsided, "slow(") in computing
    assert "Waiting for 1,000 cycles" in waiting and "Tile 3" in waiting
    assert "Exchange: 440 cycles" in exchanging and line_of(rotate, "tile_gather") in exchanging
    assert reader.hover("Timeline", 0.9, 0.13).startswith("ring\nScope, cycles 1,000 to 1,440")

    status = reader.view.get_by_role("status")
    reader.press("Zoom in")
    expect(status).to_have_text("Cycles 540 to 900, tiles 0–3")  # noqa: RUF001
    assert reader.colour("Timeline", 0.95, 0.9) == "wait"
    reader.press("Reset")

    reader.point("Timeline", 0.95, 0.9)
    reader.page.mouse.wheel(0, -800)
    expect(status).to_contain_text("Cycles 1,2")
    reader.drawn()
    assert reader.colour("Timeline", 0.5, 0.25) == "exchange"
    reader.press("Reset")

    reader.point("Timeline", 0.2, 0.22)
    reader.page.mouse.down()
    reader.point("Timeline", 0.4, 0.33)
    reader.page.mouse.up()
    expect(status).to_contain_text(", tile 0")
    reader.drawn()
    assert reader.colour("Timeline", 0.5, 0.9) == "compute"


def test_clicking_a_tile_shows_its_allocations(reader):
    reader.open(lopsided(1472), "Chip map")
    assert reader.hover("Allocations by address", 0.6, 0.5).startswith("slow i32[187]")
    # The map is 64 tiles across and 23 down.
    reader.click("Chip map", 0.503, 0.5)
    expect(reader.view).to_contain_text(f"Tile {11 * 64 + 32}: allocations by address")
    assert "752 bytes at address 0" in reader.hover("Allocations by address", 0.3, 0.8)
    assert "slow" not in reader.hover("Allocations by address", 0.6, 0.5)

    for metric, colour in ("Busy time", "empty"), ("Traffic", "high"):
        reader.press(metric)
        assert reader.colour("Chip map", 0.507, 0.5) == colour


def test_memory_of_a_program_that_does_not_fit(reader):
    def greedy(x):
        return ops.exp(x) + ops.sin(x)

    with tl.Device(tiles=4, tile_bytes=1000, allow_overflow=True):
        x = tl.tile_put_replicated(np.zeros(100, np.float32), range(4))
        reader.open(tl.jit(greedy).compile(x).estimate(), "Memory")
    expect(reader.view).to_contain_text("200 bytes too many")
    alive = {row[0]: (row[3], row[4]) for row in reader.rows()}
    assert alive == {"argument 0": ("0", "400"), "exp": ("400", "400"), "sin": ("800", "400")}
    assert reader.colour("Live bytes", 0.65, 0.14) == "bad"
    assert reader.hover("Live bytes", 0.65, 0.5).startswith("1,200 live bytes")


def test_who_sends_to_whom(reader):
    with tl.Device(tiles=4) as device, device.profile() as profile:
        x = rotate(tl.tile_put_replicated(np.zeros(5, np.int32), range(4)))
        tl.tile_gather(x, (3,), (1,))
    reader.open(profile, "Exchange")
    matrix = "Senders against receivers"
    assert reader.hover(matrix, 0.42, 0.2) == "From tile 0 to tile 1\n20 bytes"
    reader.press("Next →")
    expect(reader.view.get_by_role("status")).to_have_text("Superstep 3 of 3")
    assert reader.hover(matrix, 0.42, 0.2) == ""
    assert reader.hover(matrix, 0.42, 0.9) == "From tile 3 to tile 1\n20 bytes"

    reader.open(lopsided(1472), "Exchange")
    for _ in range(3):
        reader.click(matrix, 0.11, 0.085)
    assert reader.hover(matrix, 0.2, 0.11) == "From tile 0 to tile 1\n748 bytes"


def test_stepping_through_values(reader):
    def ring_sum(x):
        return tl.fori_loop(0, 2, lambda _, total: rotate(total) + x, x)

    with tl.Device(tiles=3) as device, device.profile(values=True) as profile:
        tl.jit(ring_sum)(tl.tile_put_sharded(np.int32([1, 10, 100]), range(3)))
    reader.open(profile, "Step-through")

    def shards():
        return [" ".join(it.split()) for it in reader.view.locator(".shard").all_inner_texts()]

    assert shards() == ["1 10 100", "1", "10", "100"]
    reader.press("Next →")
    assert shards() == ["1", "10", "100", "100", "1", "10", "101", "11", "110"]
    expect(reader.view.get_by_role("img", name="3 arrows")).to_be_visible()
    expect(reader.view).to_contain_text("D = add(C, B)")
    reader.press("Play")
    expect(reader.view.get_by_role("status")).to_have_text("Superstep 3 of 3")
    assert shards()[-3:] == ["111"] * 3
    expect(reader.view.get_by_role("button", name="Next")).to_be_disabled()


def test_the_ops_sort_and_filter_and_a_difference_comes_first(reader):
    reader.open(lopsided(4, length=387).diff(lopsided(4)))
    assert reader.rows()[0] == ["Cycles", "1,440", "1,640", "+200 (+14%)"]
    assert [row[4] for row in reader.rows(1)] == ["+200 (+45%)", "same"]

    reader.show("Ops")
    assert [row[3] for row in reader.rows()] == ["1,000", "640"]
    for heading, first in ("Cycles", "ring/tile_gather"), ("Exchanged", "ring/tile_gather"):
        reader.view.get_by_role("button", name=heading).click()
        assert reader.rows()[0][0] == first
    reader.view.get_by_label("Filter").fill("SLOW")
    assert [row[0] for row in reader.rows()] == ["slow"]


def test_100_000_supersteps_on_a_whole_chip(reader):
    with tl.Device() as device:
        x = tl.tile_put_replicated(np.zeros(47, np.int32), range(1472))
        with device.profile() as profile:
            tl.jit(lambda x: tl.fori_loop(0, 100_000, lambda _, x: rotate(x), x))(x)
    reader.open(profile, "Timeline")
    assert profile.supersteps == 100_000 and reader.path.stat().st_size < 10e6
    assert "more trips of a loop" in reader.hover("Timeline", 0.5, 0.5)
    for _ in range(9):
        reader.press("Zoom in")
    # The run's middle is where superstep 50,000 ends, and the window is under half a trip.
    assert "superstep 50,000" in reader.hover("Timeline", 0.3, 0.5)
    assert "superstep 50,001" in reader.hover("Timeline", 0.8, 0.5)
    for view in VIEWS:
        reader.show(view)
        assert reader.page.locator("*").count() < 1000


def marked_up():
    def same(x):
        return x

    same.__name__ = same.__qualname__ = MARKUP
    with tl.Device(tiles=2) as device:
        x = tl.tile_put_replicated(np.zeros(9000, np.int32), range(2))
        with device.profile(values=True) as profile, tl.scope(MARKUP):
            rotate(tl.vertex()(same)(x))
    return profile


def test_names_that_look_like_markup_stay_text(reader):
    profile = marked_up()
    reader.open(profile.diff(profile))
    for view in "Difference", "Summary", "Memory", "Step-through", "Ops":
        reader.show(view)
        expect(reader.view).to_contain_text(f"{MARKUP}/{MARKUP}")
        assert reader.page.locator("script").count() == 2
    assert reader.view.locator("b").count() == 0 and reader.rows()[0][3].endswith("(guessed)")
    reader.show("Timeline")
    assert f"(guessed)\n{MARKUP}/{MARKUP}\n" in reader.hover("Timeline", 0.3, 0.9)
    assert reader.hover("Timeline", 0.3, 0.22).startswith(f"{MARKUP}\nScope")


def test_a_notebook_shows_reports_side_by_side(reader):
    cells = [it._repr_html_() for it in (marked_up(), lopsided(4).diff(lopsided(2)))]
    reader.path.write_text(f"<!doctype html><meta charset=utf-8>{''.join(cells)}", "utf-8")
    reader.page.goto(reader.path.as_uri())
    first, second = (it.content_frame for it in reader.page.locator("iframe").all())
    second.get_by_role("tab", name="Timeline").click()
    expect(second.get_by_role("img", name="Timeline")).to_be_visible()
    expect(first.locator("main")).to_contain_text(MARKUP)
    assert reader.page.locator("b, script").count() == 0
