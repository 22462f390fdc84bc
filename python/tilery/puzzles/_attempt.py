"""The verdict on an answer, as text and as a page."""

import html
import pathlib
import sys
import textwrap

from .. import Profile, _checks
from .._errors import ArgumentError, failure

WIDTH = 96
FIGURES = {
    "tile_bytes": "bytes on a tile",
    "exchange_bytes": "bytes exchanged",
    "link_bytes": "link bytes",
    "host_bytes": "host bytes",
    "supersteps": "supersteps",
    "cycles": "cycles",
}

# It runs after the report's own script, which opens on the summary.
_OPEN_STEP_THROUGH = """<script type="module">
[...document.querySelectorAll("[role=tab]")].find((tab) => tab.textContent === "Step-through").click();
</script>
"""  # noqa: E501
_FRAME = 'sandbox="allow-scripts" style="width: 100%; height: 600px; border: 0; resize: vertical"'


class Attempt:
    """How an answer did, from ``puzzle.check``. It is true if it passed.

    It prints as the verdict with its hints, and a notebook adds the step-through.
    """

    def __init__(
        self, name: str, budget: dict[str, int], seed: int, faults: dict[str, str], profile: Profile
    ) -> None:
        self._name, self._budget, self._seed = name, budget, seed
        self._faults, self._profile = faults, profile

    @property
    def passed(self) -> bool:
        """Whether the answer was right, and within the budget."""
        return not self._faults

    @property
    def faults(self) -> dict[str, str]:
        """What is wrong and a hint, by topic.

        A topic is a figure of the budget, or one of ``error`` (it raised), ``host`` (it bypassed
        the tiles), ``result`` (it returned the wrong type), ``values``, and ``price`` (a vertex's
        cycles can't be trusted).
        """
        return dict(self._faults)

    @property
    def profile(self) -> Profile:
        """The run that the verdict is about, with its values, as far as it got."""
        return self._profile

    @property
    def seed(self) -> int:
        """Pass it to ``check`` for the same inputs."""
        return self._seed

    def show(self) -> None:
        """Displays the verdict and the step-through in a notebook.

        Elsewhere it prints the verdict, and saves the step-through as ``NAME-attempt.html`` in the
        current folder.
        """
        ipython = sys.modules.get("IPython")
        if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
            ipython.display.display(self)
            return
        print(self)
        if self._profile.ops:
            path = pathlib.Path(f"{self._name}-attempt.html").absolute()
            self.save(path)
            print(f"Step through it: {path.as_uri()}")

    def save(self, path: _checks.FilePath) -> None:
        """Writes the report of the run, which opens on the step-through.

        Raises ``ValueError`` unless the extension is ``.html``, or if the file can't be written.
        """
        file = pathlib.Path(_checks.path(path))
        if file.suffix.lower() != ".html":
            raise failure(ArgumentError, f"save: {file} isn't a page", "end its name with .html")
        try:
            file.write_text(self._page(), encoding="utf-8")
        except OSError as error:
            message = f"save: can't write {file}: {error.strerror}"
            raise failure(ArgumentError, message, "choose a folder that you can write to") from None

    def _page(self) -> str:
        start, end_of_body, end = self._profile.to_html().rpartition("</body>")
        return start + _OPEN_STEP_THROUGH + end_of_body + end

    def _spending(self) -> list[str]:
        profile, lines = self._profile, []
        for figure, most in self._budget.items():
            spent = profile.peak_bytes.max() if figure == "tile_bytes" else getattr(profile, figure)
            mark = "  <- over" if figure in self._faults else ""
            lines.append(f"  {FIGURES[figure]:16}{spent:>9,} of {most:>7,}{mark}")
        return lines

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        if self._faults.keys() <= self._budget.keys():
            verdict = "passed." if self.passed else "the values are right, but it is over budget."
            lines = [f"{self._name}: {verdict}", *self._spending()]
        else:
            lines = [f"{self._name}: not yet (seed={self._seed})."]
        for line in "\n".join(self._faults.values()).splitlines():
            lines.append(textwrap.fill(line, WIDTH) if line.startswith("Hint:") else line)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        verdict = f"<pre>{html.escape(repr(self))}</pre>"
        if not self._profile.ops:
            return verdict
        page = html.escape(self._page())
        return f'{verdict}<iframe title="Step-through" {_FRAME} srcdoc="{page}"></iframe>'
