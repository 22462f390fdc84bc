"""Runs an answer, and finds what is wrong with it.

An answer is compiled from types alone, before its inputs are drawn. So nothing that it computes on
the host, or keeps as a constant, can depend on them.
"""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import Device, Profile, Program, TileShardedArray, compare, jit
from .._host import NDArray
from ..testing import assert_within_budget
from . import _mistakes
from ._mistakes import Mistake
from ._rules import Case, Rules

Answer = Callable[..., Any]

_TRIALS = 3
_TOLERANCE = 1e-4
_LAUNCH_CYCLES = 122


def judge(rules: Rules, answer: Answer, rng: np.random.Generator) -> tuple[dict[str, str], Profile]:
    """The faults by topic, and the run that shows them."""
    main = _Trial(rules, rules.case, answer, rng)
    for trial in [main, *(_Trial(rules, case, answer, rng) for case in rules.corners)]:
        mistake = trial.first_mistake()
        if mistake is not None:
            where = "" if trial is main else _mistakes.in_a_corner(trial.case)
            return {mistake.topic: where + mistake.text}, trial.profile
    return _overruns(rules, main.profile), main.profile


class _Trial:
    """An answer in one case, on a device of its own."""

    profile: Profile
    """The last run."""

    def __init__(self, rules: Rules, case: Case, answer: Answer, rng: np.random.Generator) -> None:
        self._rules, self.case, self._answer, self._rng = rules, case, answer, rng
        # With the budget as its capacity, the compiler picks an order that fits if there is one.
        capacity = rules.limits["tile_bytes"].most
        self._device = Device(
            tiles=rules.tiles // rules.chips,
            chips=rules.chips,
            tile_bytes=capacity,
            allow_overflow=True,
            check=True,
        )

    def first_mistake(self) -> Mistake | None:
        with self._device:
            try:
                program = self._compile()
            except Exception as error:
                self._rehearse()
                return _mistakes.from_exception(error, self.case)
            try:
                for _ in range(_TRIALS):
                    self._check_values(program)
                if self.case is self._rules.case:
                    self._check_costs_are_real(program)
            except Exception as error:
                return _mistakes.from_exception(error, self.case)
        return None

    def _compile(self) -> Program:
        def checked(*arguments: Any) -> Sequence[TileShardedArray]:
            return _mistakes.check_results(self._answer(*arguments), self.case.results)

        _mistakes.check_signature(self._answer, list(self.case.arguments))
        return jit(checked).compile(*self.case.arguments.values())

    def _rehearse(self) -> None:
        """Runs what doesn't compile eagerly, so that there are still steps to show."""
        with contextlib.suppress(Exception):
            self._record(self._answer, self.case.draw(self._rng))

    def _record(self, function: Answer, data: Sequence[NDArray]) -> Any:
        arguments = self.case.place(data)
        with self._device.profile(values=True) as self.profile:
            return function(*arguments)

    def _check_values(self, program: Program) -> None:
        data = self.case.draw(self._rng)
        results = self._record(program.run, data)
        expected = self._rules.reference(*data)
        references = expected if isinstance(expected, tuple) else (expected,)
        for at, (result, reference) in enumerate(zip(results, references, strict=True)):
            shaped = np.reshape(reference, result.shape).astype(result.dtype)
            comparison = compare(result, shaped, atol=_TOLERANCE, rtol=_TOLERANCE)
            if not comparison:
                other = program.run(*self.case.place(self.case.draw(self._rng)))[at]
                is_fixed = np.array_equal(np.asarray(result), np.asarray(other))
                name = _mistakes.result_name(at, len(results))
                raise _mistakes.wrong_values(name, result, comparison, is_fixed, self._rules.hint)

    def _check_costs_are_real(self, program: Program) -> None:
        """A vertex is Python that names its own price, so it could do unpaid work."""
        vertices = set(re.findall(r'map vertex "(.*?)"', program.lowered()))
        if vertices and not self._rules.allows_vertices:
            raise _mistakes.unwanted_vertex(min(vertices))
        if vertices and self._rules.must_exchange and not self.profile.exchange_bytes:
            raise _mistakes.unpaid_exchange()
        for op in self.profile.ops:
            if op.operation in vertices and op.cycles < _LAUNCH_CYCLES * op.calls:
                raise _mistakes.underpriced(op, _LAUNCH_CYCLES)


def _overruns(rules: Rules, profile: Profile) -> dict[str, str]:
    faults = {}
    for figure, limit in rules.limits.items():
        try:
            assert_within_budget(profile, **{figure: limit.most})
        except AssertionError as error:
            headline = str(error).splitlines()[0]
            faults[figure] = f"{headline[0].upper()}{headline[1:]}.\nHint: {limit.hint}"
    return faults
