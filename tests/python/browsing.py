"""Fixtures that open a report in headless Chromium, and fail on a console error or a request."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("TILERY_REQUIRE_BROWSER") else pytest.skip
        give_up("the report was NOT tested in a browser: install Chromium, or set CHROMIUM to it")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


class Reader:
    """Someone with a report open."""

    def __init__(self, page, path):
        self.page, self.path, self.problems = page, path, []
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("pageerror", self.problems.append)
        page.on("request", lambda it: it.url == path.as_uri() or self.problems.append(it.url))
        self.view, self.tooltip = page.locator("main"), page.locator("#tooltip")

    def open(self, report, view=None):
        report.save(self.path)
        self.page.goto("about:blank")
        self.page.goto(self.path.as_uri())
        if view:
            self.show(view)

    def show(self, view):
        self.page.get_by_role("tab", name=view).click()

    def press(self, label):
        self.view.get_by_role("button", name=label, exact=True).first.click()
        self.drawn()

    def drawn(self):
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def point(self, picture, across, down):
        """Moves the pointer to a place in a picture, given in fractions of its size."""
        canvas = self.page.get_by_role("img", name=picture)
        canvas.scroll_into_view_if_needed()
        box = canvas.bounding_box()
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def hover(self, picture, across, down):
        self.point(picture, across, down)
        return self.tooltip.inner_text() if self.tooltip.is_visible() else ""

    def click(self, picture, across, down):
        self.point(picture, across, down)
        self.page.mouse.down()
        self.page.mouse.up()

    def colour(self, picture, across, down):
        """The name of the style sheet's colour at a place in a picture."""
        return self.page.get_by_role("img", name=picture).evaluate(
            """(canvas, [x, y]) => {
                const copy = new OffscreenCanvas(1, 1).getContext("2d");
                const { width, height } = canvas;
                copy.drawImage(canvas, -Math.round(x * width), -Math.round(y * height));
                const found = `rgb(${copy.getImageData(0, 0, 1, 1).data.slice(0, 3).join(", ")})`;
                return ["compute", "exchange", "wait", "empty", "high", "bad"].find((name) => {
                    canvas.style.color = `var(--${name})`;
                    return getComputedStyle(canvas).color === found;
                });
            }""",
            [across, down],
        )

    def keys(self, picture, *keys):
        """Tabs to a picture and presses keys. Gives what the tooltip says after each."""
        canvas = self.page.get_by_role("img", name=picture).first
        for _ in range(60):
            if canvas.evaluate("(it) => it === document.activeElement"):
                break
            self.page.keyboard.press("Tab")
        self.drawn()
        return [self.page.keyboard.press(key) or self.tooltip.inner_text() for key in keys]

    def rows(self, table=0):
        rows = self.view.locator("table").nth(table).locator("tbody tr").all()
        return [row.locator("td").all_inner_texts() for row in rows]


@pytest.fixture
def reader(browser, tmp_path):
    size = {"width": 1200, "height": 900}
    with browser.new_context(viewport=size, offline=True, has_touch=True) as context:
        reader = Reader(context.new_page(), tmp_path / "report.html")
        yield reader
    assert reader.problems == []
