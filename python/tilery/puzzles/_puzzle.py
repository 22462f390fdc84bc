"""A puzzle, as a student sees it."""

import secrets
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _checks
from .._errors import ArgumentError, failure
from ._attempt import FIGURES, WIDTH, Attempt
from ._catalog import CATALOG
from ._judge import judge
from ._rules import describe, describe_result


def names() -> list[str]:
    """The name of each puzzle, in the order of the course."""
    return list(CATALOG)


class Puzzle:
    """The puzzle of this name. ``print`` it for its task, its types and its budget.

    Raises ``ValueError`` for a name that isn't among ``names()``.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or name not in CATALOG:
            remedy = f"choose from {', '.join(CATALOG)}"
            raise failure(ArgumentError, f"there is no puzzle {name!r}", remedy)
        self._rules = CATALOG[name]

    @property
    def name(self) -> str:
        """Its name."""
        return self._rules.name

    @property
    def chapter(self) -> int:
        """The chapter of the course that sets it."""
        return self._rules.chapter

    @property
    def budget(self) -> dict[str, int]:
        """The most that an answer may spend, as keywords for ``tl.testing.budget``."""
        return {figure: limit.most for figure, limit in self._rules.limits.items()}

    def inputs(self, seed: int | None = None) -> tuple[Any, ...]:
        """Random arguments on the current device, to try an answer by hand."""
        case = self._rules.case
        return case.place(case.draw(np.random.default_rng(_seed(seed))))

    def check(self, answer: Callable[..., Any], *, seed: int | None = None) -> Attempt:
        """Compiles ``answer``, runs it on fresh random inputs, and holds it to the budget.

        The inputs are drawn after it is compiled, so only the tiles ever see them. Whatever goes
        wrong in ``answer``, an exception included, is reported in the attempt. ``seed`` repeats
        the inputs of an earlier one.
        """
        _checks.function(answer, "an answer")
        chosen = _seed(seed)
        faults, profile = judge(self._rules, answer, np.random.default_rng(chosen))
        return Attempt(self.name, self.budget, chosen, faults, profile)

    def __repr__(self) -> str:
        rules, case = self._rules, self._rules.case
        limits = [f"{most:,} {FIGURES[figure]}" for figure, most in self.budget.items()]
        results = enumerate(case.results)
        rows = [
            *((name, describe(type_)) for name, type_ in case.arguments.items()),
            *(("and" if at else "returns", describe_result(it)) for at, it in results),
            ("budget", "; ".join(limits)),
        ]
        indent = " " * 11
        return "\n".join(
            [
                f"{rules.name}({', '.join(case.arguments)}), on a device of {rules.tiles} tiles",
                textwrap.fill(rules.task, WIDTH),
                *(textwrap.fill(f"  {a:9}{b}", WIDTH, subsequent_indent=indent) for a, b in rows),
            ]
        )


def _seed(given: int | None) -> int:
    return secrets.randbits(32) if given is None else _checks.count(given, "seed")
