"""What defines a puzzle."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import TensorType, tile_put_sharded
from .._host import NDArray


class Limit(NamedTuple):
    """One line of a budget, and what to tell someone who goes over it."""

    most: int
    hint: str


@dataclass(frozen=True)
class Case:
    """The types that an answer takes and returns.

    An argument with no tiles is host data. A result with no tiles may have any tiles and any shape.
    """

    arguments: Mapping[str, TensorType]
    results: Sequence[TensorType]
    values: range = range(-9, 10)
    """Small whole numbers add up exactly in any order, and are easy to follow by eye."""

    def draw(self, rng: np.random.Generator) -> list[NDArray]:
        """Random host data for each argument."""
        types = self.arguments.values()
        return [rng.choice(self.values, it.shape).astype(it.dtype) for it in types]

    def place(self, data: Sequence[NDArray]) -> tuple[Any, ...]:
        """The arguments that hold this data, on the current device."""
        pairs = zip(data, self.arguments.values(), strict=True)
        return tuple(a if it.tiles is None else tile_put_sharded(a, it.tiles) for a, it in pairs)


@dataclass(frozen=True)
class Rules:
    """A puzzle. The keys of ``limits`` are the keywords of ``assert_within_budget``."""

    name: str
    chapter: int
    task: str
    tiles: int
    case: Case
    reference: Callable[..., Any]
    """The results as NumPy computes them, in row-major order. Several come as a tuple."""
    hint: str
    """For an answer with wrong values."""
    limits: Mapping[str, Limit]
    chips: int = 1
    """How many chips the tiles are divided between."""
    must_exchange: bool = False
    """Whether some result depends on data that starts on another tile."""
    allows_vertices: bool = True
    """False where a vertex could win just by claiming that slow work is quick."""
    corners: Sequence[Case] = ()
    """More cases in which an answer must be right, at any cost."""


def describe(type_: TensorType) -> str:
    """A type, in the words of a task."""
    tiles = type_.tiles
    if tiles is None:
        place = "the host"
    elif len(tiles) == 1:
        place = f"tile {tiles[0]}"
    elif tiles == tuple(range(tiles[0], tiles[0] + len(tiles))):
        place = f"tiles {tiles[0]} to {tiles[-1]}"
    else:
        place = f"tiles {tiles}"
    return f"{type_.dtype} of shape {type_.shape} on {place}"


def describe_result(type_: TensorType) -> str:
    """The same for a result, which is never on the host."""
    return describe(type_) if type_.tiles else f"{type_.size} {type_.dtype} in all, on any tiles"
