"""How a result differs from its reference."""

import dataclasses
import pathlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, overload

import numpy.typing as npt

from . import _checks, _native
from ._array import TileShardedArray, as_tensor
from ._checks import FilePath
from ._errors import KindError, failure
from ._stats import Stats

T = TypeVar("T")
Outputs: TypeAlias = Mapping[str, npt.ArrayLike]
PerOutput: TypeAlias = T | Mapping[str, T]

_BOUND = 1e-5
_QUANTILE = 0.99
_NAMES = ("actual", "reference")
# In a mapping of settings, the key for the outputs that it doesn't name.
_OTHERS = ""


@dataclasses.dataclass(frozen=True)
class Difference:
    """An element that is not equal to its reference."""

    index: tuple[int, ...]
    tile: int | None
    """``None`` unless a side is a tile array."""
    actual: float
    reference: float
    abs: float
    rel: float


class Outcome:
    """What the comparison of one array and that of several have alike."""

    _source: _native.Comparison | _native.Comparisons

    @property
    def passed(self) -> bool:
        """Whether the shapes agree and the errors are within the tolerance."""
        return self._source.passed

    @property
    def mismatches(self) -> int:
        """The elements beyond both bounds, or with a NaN or an infinity that has no match.

        If the shapes differ or a side is missing, that is all of the larger side.
        """
        return self._source.mismatches

    @property
    def max_abs(self) -> float:
        """The greatest absolute error. It is NaN if a NaN has no match, or the shapes differ."""
        return self._source.max_abs

    @property
    def max_rel(self) -> float:
        """The greatest relative error, which is infinite where only the reference is zero."""
        return self._source.max_rel

    @property
    def verdict(self) -> str:
        """Whether it passed and why, in a line for each output."""
        return self._source.verdict

    def save_heatmaps(
        self, folder: FilePath, log: bool = False, format: str = "png"
    ) -> list[pathlib.Path]:
        """Writes heatmaps of both errors into ``folder``, as png or svg, and returns their paths.

        The last two axes are the image, and the others count images, up to 98 on a page. Raises
        ``ValueError`` if no shapes agree, or if a file can't be written.
        """
        format = _checks.text(format, "format")
        return self._source.save_heatmaps(_checks.path(folder), bool(log), format)

    def save_error_plot(self, path: FilePath) -> None:
        """Plots both errors against the reference's magnitude, in a ``.png`` or ``.svg`` file."""
        self._source.save_error_plot(_checks.path(path))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._source.report()

    def _repr_html_(self) -> str:
        return self._source.html()


class Comparison(Outcome):
    """How an array differs from its reference. It is true if it passed.

    It prints as the report, and a notebook adds the pictures.
    """

    _source: _native.Comparison

    def __init__(self, source: _native.Comparison) -> None:
        self._source = source

    @property
    def wrong_tiles(self) -> dict[int, int]:
        """The mismatches on each tile that has any. Empty unless a side is a tile array."""
        return dict(self._source.wrong_tiles)

    @property
    def worst(self) -> list[Difference]:
        """Up to ten unequal elements: mismatches first, and then by absolute error."""
        return [Difference(tuple(fields[0]), *fields[1:]) for fields in self._source.worst]

    @property
    def smallest_tolerances(self) -> tuple[float, float] | None:
        """The least ``atol`` that passes with this ``rtol``, and the reverse, if any would."""
        return self._source.smallest_tolerances

    @property
    def side_stats(self) -> tuple[Stats | None, Stats | None]:
        """The statistics of the actual and the reference array, where that side exists."""
        actual, reference = (it and Stats._wrap(it) for it in self._source.side_stats())
        return actual, reference

    @property
    def error_stats(self) -> tuple[Stats, Stats] | None:
        """The statistics of the absolute and the relative error, if the shapes agree."""
        both = self._source.error_stats()
        return both and (Stats._wrap(both[0]), Stats._wrap(both[1]))


class Comparisons(Outcome, Mapping[str, Comparison]):
    """A ``Comparison`` for each named output, and their totals. It is true if all passed."""

    def __init__(self, source: _native.Comparisons) -> None:
        self._source = source
        self._outputs = {name: Comparison(output) for name, output in source.outputs()}

    def __getitem__(self, name: str) -> Comparison:
        return self._outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)


@overload
def compare(
    actual: Outputs,
    reference: Outputs,
    *,
    atol: PerOutput[float] = ...,
    rtol: PerOutput[float] = ...,
    statistic: PerOutput[str] = ...,
    quantile: PerOutput[float] = ...,
    equal_nan: PerOutput[bool] = ...,
    names: tuple[str, str] = ...,
) -> Comparisons: ...
@overload
def compare(
    actual: npt.ArrayLike,
    reference: npt.ArrayLike,
    *,
    atol: float = ...,
    rtol: float = ...,
    statistic: str = ...,
    quantile: float = ...,
    equal_nan: bool = ...,
    names: tuple[str, str] = ...,
) -> Comparison: ...
def compare(
    actual: Outputs | npt.ArrayLike,
    reference: Outputs | npt.ArrayLike,
    *,
    atol: PerOutput[float] = _BOUND,
    rtol: PerOutput[float] = _BOUND,
    statistic: PerOutput[str] = "elemwise",
    quantile: PerOutput[float] = _QUANTILE,
    equal_nan: PerOutput[bool] = False,
    names: tuple[str, str] = _NAMES,
) -> Comparison | Comparisons:
    """Compares two arrays, or two mappings of named outputs. Either may hold tile arrays.

    An element fails if ``|actual - reference|`` exceeds ``atol`` and that over ``|reference|``
    exceeds ``rtol`` too. With ``statistic`` as max, mean, median or quantile, that statistic of
    each error is held against its bound instead. Different shapes fail, and so does an output on
    one side only. ``names`` labels the two sides.

    For named outputs, a setting may be a mapping by name, in which ``""`` stands for the others.

    >>> result = compare([1.0, 2.5], [1, 2])
    >>> result.passed, result.mismatches, result.max_rel
    (False, 1, 0.25)
    >>> compare({"y": 2.5, "n": 7}, {"y": 2, "n": 7}, atol={"y": 0.5, "": 0}).passed
    True
    """
    settings = (atol, rtol, statistic, quantile, equal_nan)
    by_name = [setting for setting in settings if isinstance(setting, Mapping)]
    first, second = (_checks.text(it, "a name") for it in _checks.pair(names, "names"))
    others = _tolerance(settings, _OTHERS)
    if isinstance(actual, Mapping) and isinstance(reference, Mapping):
        outputs = {_checks.text(name, "a name") for setting in by_name for name in setting}
        named = [(name, _tolerance(settings, name)) for name in outputs - {_OTHERS}]
        return Comparisons(
            _native.Comparisons(_sides(actual), _sides(reference), others, named, (first, second))
        )
    if by_name or isinstance(actual, Mapping) or isinstance(reference, Mapping):
        message = "a mapping by name needs named outputs on both sides"
        raise failure(KindError, message, "give two dicts of arrays, or two arrays and no dict")
    return Comparison(_native.Comparison(_side(actual), _side(reference), others, (first, second)))


def _tolerance(settings: Sequence[Any], output: str) -> "_native._Tolerance":
    usual = (_BOUND, _BOUND, "elemwise", _QUANTILE, False)
    atol, rtol, statistic, quantile, equal_nan = (
        given.get(output, given.get(_OTHERS, default)) if isinstance(given, Mapping) else given
        for given, default in zip(settings, usual, strict=True)
    )
    return (
        _checks.real(atol, "atol"),
        _checks.real(rtol, "rtol"),
        _checks.text(statistic, "statistic"),
        _checks.real(quantile, "quantile"),
        bool(equal_nan),
    )


def _side(array: object) -> "_native._Side":
    return as_tensor(array), array.tiles if isinstance(array, TileShardedArray) else None


def _sides(outputs: Mapping[Any, Any]) -> list[tuple[str, "_native._Side"]]:
    return [(_checks.text(name, "a name"), _side(array)) for name, array in outputs.items()]
