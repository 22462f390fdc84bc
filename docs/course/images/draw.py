"""Redraws the pictures of the course.

It runs each chapter, and photographs the reports that the chapter saves: NAME.html gives NAME.png.
It needs tests/requirements.txt, and Chromium on the PATH or named by CHROMIUM.
"""

import contextlib
import io
import os
import pathlib
import re
import shutil
import sys
import tempfile

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

IMAGES = pathlib.Path(__file__).resolve().parent
WIDTH = 860
COLOURS = 64

STEPS, TIMELINE, MEMORY = "Step-through", "Timeline", "Memory"
# For each chapter, the tab that each of its pictures shows.
PICTURES = {
    "1-tiles.md": {"placing": STEPS},
    "2-maps.md": {"uneven": TIMELINE},
    "3-exchange.md": {"rotate": STEPS},
    "4-barriers.md": {"apart": TIMELINE, "together": TIMELINE},
    "5-reductions.md": {"tree": TIMELINE, "ring": TIMELINE},
    "6-stencils.md": {"halo": STEPS},
    "7-products.md": {"streamed": MEMORY},
    "8-properties.md": {"shrunk": STEPS},
    "9-training.md": {"backward": TIMELINE},
}


def run(chapter: pathlib.Path) -> None:
    """Runs the chapter's code. The reports then point at the lines of the page itself."""
    text, variables = chapter.read_text(encoding="utf-8"), {}
    for block in re.finditer(r"```python\n(.*?)```", text, re.DOTALL):
        lines_before = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_before + block[1], chapter.name, "exec"), variables)


def photograph(browser: Browser, report: pathlib.Path, tab: str) -> Image.Image:
    with browser.new_context(viewport={"width": WIDTH, "height": 900}, offline=True) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        page.get_by_role("tab", name=tab).click()
        page.mouse.move(0, 0)
        # A picture has no use for buttons, or for advice on where to point.
        png = page.locator("main section").first.screenshot(
            style=".controls, .note { display: none !important }"
        )
    return Image.open(io.BytesIO(png)).convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE)


def draw(browser: Browser, folder: pathlib.Path) -> None:
    """Writes every picture into ``folder``."""
    for chapter, pictures in PICTURES.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            with contextlib.redirect_stdout(io.StringIO()):
                run(IMAGES.parent / chapter)
            for name, tab in pictures.items():
                picture = photograph(browser, pathlib.Path(scratch, f"{name}.html"), tab)
                picture.save(folder / f"{name}.png", optimize=True)


if __name__ == "__main__":
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if chromium is None:
        sys.exit("install Chromium, or set CHROMIUM to it")
    with sync_playwright() as playwright:
        draw(playwright.chromium.launch(executable_path=chromium), IMAGES)
