"""The examples in the docstrings and the manual run."""

import doctest
import importlib
import pathlib
import pkgutil
import re

import pytest
import tilery as tl

ROOT = pathlib.Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


def test_docstring_examples():
    names = ["tilery", *(it.name for it in pkgutil.walk_packages(tl.__path__, "tilery."))]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    results = [doctest.testmod(module) for module in modules]
    assert sum(it.attempted for it in results) > 0 and not any(it.failed for it in results)


def test_every_public_name_has_a_docstring():
    assert [name for name in tl.__all__ if not getattr(tl, name).__doc__] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_blocks_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    with tl.Device():
        exec("\n".join(blocks), {})


def test_links_lead_to_files_and_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}

    def exists(page, path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = [
        (page, *link)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for link in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert links and [link for link in links if not exists(*link)] == []
