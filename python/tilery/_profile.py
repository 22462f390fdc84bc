"""What a stretch of work cost."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from . import _native


class OpCost(NamedTuple):
    """The total cost of one call in the user's program, over all the times that it ran."""

    operation: str
    scope: str | None
    file: str
    line: int
    calls: int
    cycles: int
    """On its busiest tile, as if nothing overlapped it."""
    guessed: bool
    """Whether the cycles are a guess, because a vertex gave no estimate."""
    exchange_bytes: int
    host_bytes: int
    copied_bytes: int


class Profile:
    """The model's figures, from ``with device.profile()`` or ``program.estimate()``.

    Every tile's clock starts at 0 when the recording does. No figure depends on the host.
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
    def excess_bytes(self) -> int:
        """How far the fullest tile went beyond its capacity, which takes ``allow_overflow``."""
        return self._figures.excess_bytes

    @property
    def ops(self) -> list[OpCost]:
        """What each call cost, in order of first use."""
        return [OpCost(*fields) for fields in self._figures.ops]

    @property
    def assumptions(self) -> list[str]:
        """What an estimate assumed about loops and branches that depend on data."""
        return self._figures.assumptions

    def summary(self) -> str:
        """The totals and the costliest calls, as text."""
        return self._figures.summary

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Profile) and self._figures == other._figures

    def __repr__(self) -> str:
        return self.summary()
