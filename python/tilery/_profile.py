"""What a stretch of work cost."""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt

from . import _checks, _native
from ._checks import FilePath
from ._errors import KindError, failure

if TYPE_CHECKING:
    from typing_extensions import disjoint_base as _disjoint_base
else:
    # Only type checkers read the mark, so it isn't worth a dependency.
    def _disjoint_base(cls: type) -> type:
        return cls


class _OpFields(NamedTuple):
    operation: str
    scope: str | None
    file: str
    line: int
    calls: int
    cycles: int
    """On its busiest tile, as if nothing overlapped it."""
    guessed: bool
    """Whether any of its computing has an assumed cost, or none but a guess from its sizes."""
    exchange_bytes: int
    host_bytes: int
    copied_bytes: int
    forced_bytes: int
    """The part of ``copied_bytes`` that was copied only because an array was still in use."""


@_disjoint_base
class OpCost(_OpFields):
    """The total cost of one call in the user's program, over all the times that it ran.

    It is a named tuple, with two attributes that are no part of the tuple.
    """

    bound: str = "compute"
    """What takes most of its cycles: ``compute``, ``exchange``, ``links`` or ``host``."""
    utilisation: float = 0.0
    """Its useful operations, as a share of what the whole device could do in its cycles."""


def _op_cost(native: tuple[Any, str, float]) -> OpCost:
    op = OpCost(*native[0])
    op.bound, op.utilisation = native[1:]
    return op


class CriticalOp(NamedTuple):
    """A call that a run had to wait for, from ``Profile.critical_path()``."""

    op: OpCost
    cycles: int
    """Its cycles on the critical path."""
    tiles: int
    """The tiles that it ran on there, on average over those cycles."""


class Split(NamedTuple):
    """How the tiles that took part spent a profile's cycles, as fractions that add up to 1."""

    compute: float
    exchange: float
    host: float
    waiting: float


class Basis(NamedTuple):
    """What the cycles of a profile's calls rest on, as fractions that add up to 1."""

    measured: float
    """Costs that are held against measurements of the hardware."""
    estimated: float
    """A vendor's figures, those measured on a related chip, and vertices' own estimates."""
    assumed: float
    """Tilery's choices where nothing is published, and guesses for vertices with no estimate."""


class _FindingFields(NamedTuple):
    topic: str
    """One word for its kind, such as ``imbalance``. ``docs/report.md`` lists them."""
    text: str


@_disjoint_base
class Finding(_FindingFields):
    """Something that stands out in a profile. ``str`` gives its text.

    It is the named tuple ``(topic, text)``, with two attributes that are no part of the tuple.
    """

    remedy: str = ""
    """What to change."""
    cycles: int = 0
    """The cycles at stake: about the most that the remedy could save."""

    def __str__(self) -> str:
        return self.text


_Saved = TypeVar("_Saved", _native.Profile, _native.ProfileDiff)


def _shared(native: _Saved, source: bool) -> _Saved:
    return native if source else native.without_source()


class Profile:
    """The model's figures, from ``with device.profile()`` or ``program.estimate()``.

    Every tile's clock starts at 0 when the recording does. No figure depends on the host.
    A notebook shows the report.
    """

    def __init__(self, source: _native.Profile | _native.Recording) -> None:
        self._source = source

    @property
    def _figures(self) -> _native.Profile:
        source = self._source
        return source.profile() if isinstance(source, _native.Recording) else source

    def _stop(self) -> None:
        self._source = self._figures

    @property
    def cycles(self) -> int:
        """The cycles until the last tile finishes."""
        return self._figures.cycles

    @property
    def device_cycles(self) -> int:
        """The cycles if transfers to and from the host took no time."""
        return self._figures.device_cycles

    @property
    def seconds(self) -> float:
        """``cycles`` at the device's clock rate."""
        return self._figures.seconds

    @property
    def tile_cycles(self) -> npt.NDArray[np.uint64]:
        """When each tile finishes."""
        return np.array(self._figures.tile_cycles, np.uint64)

    @property
    def supersteps(self) -> int:
        """The number of syncs, plus one if there is computing before the first."""
        return self._figures.supersteps

    @property
    def exchange_bytes(self) -> int:
        """The bytes delivered from one tile to another. A multicast counts for each receiver."""
        return self._figures.exchange_bytes

    @property
    def link_bytes(self) -> int:
        """The bytes delivered from one chip to another. A multicast counts once for each chip."""
        return self._figures.link_bytes

    @property
    def flops(self) -> int:
        """The useful arithmetic operations of built-in ops. A multiply-add is two.

        An op on global arrays counts what its shapes ask for, without padding or repeats on copies.
        An op on tile arrays counts every shard. A custom vertex counts none.
        """
        return self._figures.flops

    @property
    def utilisation(self) -> float:
        """``flops`` as a share of what all the device's matrix units could do in ``cycles``."""
        return self._figures.utilisation

    @property
    def basis(self) -> Basis:
        """How well the costs are known."""
        return Basis(*self._figures.basis)

    @property
    def assumed_ops(self) -> list[tuple[OpCost, int]]:
        """Each call that has assumed cycles, with their number. The most come first."""
        calls = zip(self.ops, self._figures.assumed_cycles, strict=True)
        return sorted((call for call in calls if call[1]), key=lambda call: -call[1])

    @property
    def host_bytes(self) -> int:
        """The bytes that crossed the link to the host. A replicated value crosses once."""
        return self._figures.host_bytes

    @property
    def copied_bytes(self) -> int:
        """The bytes that tiles copied within their own memory, such as shared in-place operands."""
        return self._figures.copied_bytes

    @property
    def peak_bytes(self) -> npt.NDArray[np.int64]:
        """The most memory in use on each tile, arrays from before the recording included."""
        return np.array(self._figures.peak_bytes, np.int64)

    @property
    def fullest_tile(self) -> tuple[int, int]:
        """The tile with the highest peak (the lowest of them in a tie), and that peak."""
        peaks = self.peak_bytes
        return int(peaks.argmax()), int(peaks.max())

    @property
    def excess_bytes(self) -> int:
        """How far the fullest tile went beyond its capacity, which takes ``allow_overflow``."""
        return self._figures.excess_bytes

    @property
    def ops(self) -> list[OpCost]:
        """What each call cost, in order of first use."""
        return list(map(_op_cost, self._figures.ops))

    def by_scope(self, depth: int | None = None) -> dict[str, OpCost]:
        """The total of each scope, the costliest first. Each call counts in one.

        With a ``depth``, only that many names of a scope count, so 1 gives the outermost scopes.
        Calls outside any scope are under ``""``. A total has the line of its costliest call.
        """
        totals = self._figures.by_scope(None if depth is None else _checks.count(depth, "depth"))
        return {name: _op_cost(total) for name, total in totals}

    def by_operation(self) -> dict[str, OpCost]:
        """The total of each kind of op, such as ``dot_general``, the costliest first."""
        return {name: _op_cost(total) for name, total in self._figures.by_operation()}

    def critical_path(self) -> list[CriticalOp]:
        """The calls that the end of the run waited for, with the most cycles first.

        Making any other call faster gains nothing. Their cycles add up to ``cycles``. A profile
        that was saved before Tilery recorded the path has none.
        """
        return [CriticalOp(_op_cost(it[0]), *it[1:]) for it in self._figures.critical_path()]

    @property
    def assumptions(self) -> list[str]:
        """What an estimate assumed about loops and branches that depend on data."""
        return self._figures.assumptions

    @property
    def split(self) -> Split:
        """The split into compute, exchange and waiting."""
        return Split(*self._figures.split)

    @property
    def findings(self) -> list[Finding]:
        """What stands out, such as imbalance or padding, with the most cycles at stake first."""
        findings = []
        for topic, text, remedy, cycles in self._figures.findings:
            findings.append(finding := Finding(topic, text))
            finding.remedy, finding.cycles = remedy, cycles
        return findings

    def summary(self) -> str:
        """The totals, a small chip map, the findings, and the costliest scopes, ops and calls."""
        return self._figures.summary

    def save(self, path: FilePath, *, source: bool = True) -> None:
        """Writes the report to a ``.html`` file, or the form that loads back to a ``.json`` file.

        Both hold the text of the files that made the calls, unless ``source`` is false.
        Raises ``ValueError`` for any other extension, or if the file can't be written.
        """
        _shared(self._figures, source).save(_checks.path(path))

    def save_trace(self, path: FilePath) -> None:
        """Writes the timeline in the JSON trace format that Perfetto opens."""
        self._figures.save_trace(_checks.path(path))

    @classmethod
    def load(cls, path: FilePath) -> "Profile":
        """Reads a ``.json`` file that this or any earlier Tilery saved.

        Raises ``ValueError`` if the file is missing, damaged or of a later version.
        """
        return cls(_native.Profile.load(_checks.path(path)))

    def to_html(self, *, source: bool = True) -> str:
        """One self-contained page with every view, which works offline."""
        return _shared(self._figures, source).to_html(False)

    def to_json(self, *, source: bool = True) -> str:
        """The text of a ``.json`` file."""
        return _shared(self._figures, source).to_json()

    @classmethod
    def from_json(cls, json: str) -> "Profile":
        """Reads such text. Raises ``ValueError`` if it is damaged or of a later version."""
        return cls(_native.Profile.from_json(_checks.text(json, "the JSON")))

    def diff(self, baseline: "Profile") -> "ProfileDiff":
        """What has changed since ``baseline``, in total and call by call."""
        if not isinstance(baseline, Profile):
            message = f"the baseline must be a profile, not {type(baseline).__name__}"
            raise failure(KindError, message, "read a saved one with Profile.load")
        return ProfileDiff(self._figures.diff(baseline._figures))

    def _repr_html_(self) -> str:
        return self._figures.to_html(True)

    def __reduce__(self) -> tuple[object, ...]:
        return Profile.from_json, (self.to_json(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Profile) and self._figures == other._figures

    def __repr__(self) -> str:
        return self.summary()


class ProfileDiff:
    """What has changed from a baseline to another profile, from ``profile.diff(baseline)``.

    Calls with one scope and name are paired in the order of their first use, so a call is still
    recognised after it has moved or grown. A notebook shows the page.
    """

    def __init__(self, native: _native.ProfileDiff) -> None:
        self._native = native

    @property
    def totals(self) -> dict[str, tuple[int, int]]:
        """Each total before and after, by name. ``peak_bytes`` is the fullest tile's."""
        return {name: (before, after) for name, (before, after) in self._native.totals}

    @property
    def ops(self) -> list[tuple[OpCost | None, OpCost | None]]:
        """Each call before and after, the largest change in cycles first. One side may lack it."""
        return [(a and _op_cost(a), b and _op_cost(b)) for a, b in self._native.ops]

    def to_html(self, *, source: bool = True) -> str:
        """The later profile's page, which opens on the difference."""
        return _shared(self._native, source).to_html(False)

    def save(self, path: FilePath, *, source: bool = True) -> None:
        """Writes that page. Raises ``ValueError`` unless the extension is ``.html``."""
        _shared(self._native, source).save(_checks.path(path))

    def _repr_html_(self) -> str:
        return self._native.to_html(True)

    def __repr__(self) -> str:
        return self._native.summary
