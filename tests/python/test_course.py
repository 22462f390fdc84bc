"""The chapters print what they quote, their links lead somewhere, and the notebook runs."""

import doctest
import pathlib
import re
import runpy

import nbclient
import nbformat
import pytest
import tilery as tl

COURSE = pathlib.Path(__file__).parents[2] / "docs" / "course"
CHAPTERS = sorted(COURSE.glob("[1-9]-*.md"))
PAGES = [COURSE / "README.md", *CHAPTERS]
TOUR = COURSE / "tour.ipynb"
CODE_AND_OUTPUT = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PICTURES = runpy.run_path(COURSE / "images" / "draw.py")["PICTURES"]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(page, capsys):
    """Runs the code of a page, checks the output of each block, and returns the variables."""
    variables = {}
    for code, quoted in CODE_AND_OUTPUT.findall(text(page)):
        exec(compile(code, page.name, "exec"), variables)
        printed = capsys.readouterr().out
        assert doctest.OutputChecker().check_output(quoted, printed, doctest.ELLIPSIS), printed
    return variables


@each(PAGES)
def test_a_page_prints_what_it_quotes_and_saves_its_pictures_reports(page, capsys, tmp_path):
    assert "tl" in run(page, capsys)
    for name in PICTURES.get(page.name, ()):
        assert (tmp_path / f"{name}.html").exists()


def test_the_bugs_of_chapter_8_hide_from_the_plain_case_but_not_a_property(capsys):
    variables, solutions = run(CHAPTERS[7], capsys), runpy.run_path(str(COURSE / "solutions.py"))
    for name, holds in ("running_total", "holds_on_any_tiles"), ("largest", "holds_for_any_count"):
        solutions[holds](solutions[name])
        with pytest.raises(AssertionError, match="differs"):
            solutions[holds](variables[name])
        faults = tl.puzzles.Puzzle(name).check(variables[name], seed=0).faults
        assert "passes the plain case, but not this one" in faults["values"]


@pytest.mark.parametrize("number", range(1, 10))
def test_a_chapter_states_its_puzzles_as_the_checker_does(number):
    chapter = CHAPTERS[number - 1]
    puzzles = [it for it in map(tl.puzzles.Puzzle, tl.puzzles.names()) if it.chapter == number]
    stated = re.findall(r"### `(\w+)`\n\n```text\n(.*?)\n```", text(chapter), re.DOTALL)
    assert stated == [(it.name, str(it)) for it in puzzles] != []

    row = next(line for line in text(PAGES[0]).splitlines() if f"({chapter.name})" in line)
    assert re.findall(r"`(\w+)`", row) == [it.name for it in puzzles]


@each(CHAPTERS)
def test_a_chapter_shows_the_small_pictures_that_the_script_draws(page):
    shown = re.findall(r"!\[.+\]\(images/(\w+)\.png\)", text(page))
    assert shown == list(PICTURES[page.name]) != []
    for name in shown:
        png = (COURSE / "images" / f"{name}.png").read_bytes()
        assert png.startswith(b"\x89PNG") and len(png) < 30_000


@each([*PAGES, TOUR])
def test_links_resolve(page):
    prose = re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)
    links = [it for it in re.findall(r"\]\(([^)\s]+)\)", prose) if not it.startswith("https://")]
    assert links
    for link in links:
        path, _, anchor = link.partition("#")
        target = COURSE / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]
            assert anchor in anchors, link


def test_the_tour_runs_in_a_kernel(tmp_path, monkeypatch):
    tour = nbformat.read(TOUR, as_version=4)
    nbformat.validate(tour)
    assert not any(cell.get("outputs") for cell in tour.cells), "commit it without outputs"

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setenv("PYTHONPATH", str(pathlib.Path(tl.__file__).parents[1]))
    nbclient.execute(tour, timeout=300)

    outputs = [output for cell in tour.cells for output in cell.get("outputs", ())]
    pages = [it.data["text/html"] for it in outputs if "text/html" in it.get("data", ())]
    report, naive, tree = [it for it in pages if "<iframe" in it]
    assert "Tilery report" in report
    assert "over budget" in naive and "Hint: Tile 0" in naive
    assert "total: passed" in tree
    assert not list(tmp_path.glob("*.html")), "a notebook shows its pages, and saves none"
