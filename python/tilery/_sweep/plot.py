"""Line plots of a sweep, as SVG that takes the notebook's own ink."""

import html
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

_COLOURS = "#2f6fce", "#ee8a2b", "#2a9d6a", "#c92f3b", "#8f63c2", "#8a6d3b", "#d45fae", "#17a2b8"
_DASHES = "", "5 3", "1 3"
_MOST_PLOTS, _MOST_TICKS = 4, 7
_LEFT, _TOP, _WIDTH, _HEIGHT, _LEGEND, _LINE = 70, 26, 330, 190, 270, 16

Line = list[tuple[Any, float]]


def plots(points: Sequence[dict[str, Any]], results: Sequence[dict[str, Any]]) -> str:
    """One for each numeric column, against the key with most values, with a line for the rest."""
    if not points or not points[0]:
        return ""

    def spread(name: str) -> tuple[bool, int]:
        count = len({str(it[name]) for it in points})
        return count > 1 and all(_is_number(it[name]) for it in points), count

    across = max(points[0], key=spread)
    others = [it for it in points[0] if it != across and spread(it)[1] > 1]
    columns: dict[str, dict[str, Line]] = {}
    for point, result in zip(points, results, strict=True):
        label = ", ".join(f"{it}={point[it]}" for it in others)
        for name in (name for name, value in result.items() if _is_number(value)):
            line = columns.setdefault(name, {}).setdefault(label, [])
            line.append((point[across], float(result[name])))
    return "".join(_plot(across, *it) for it in list(columns.items())[:_MOST_PLOTS])


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _scale(values: Sequence[Any], from_zero: bool) -> tuple[Callable[[Any], float], list[Any]]:
    """Where a value lies from 0 to 1, and some values to label. Wide ranges are logarithmic."""
    if not all(map(_is_number, values)):
        names = list(dict.fromkeys(map(str, values)))
        return lambda it: (names.index(str(it)) + 0.5) / len(names), names
    low, high = min(values), max(values)
    if low > 0 and high >= (100 if from_zero else 8) * low:
        ticks = [low * (high / low) ** (it / 4) for it in range(5)]
        return lambda it: math.log(it / low, high / low), ticks
    low = min(low, 0) if from_zero else low
    span = (high - low) or 1
    return lambda it: (it - low) / span, [low + span * it / 4 for it in range(5)]


def _plot(across: str, title: str, all_lines: dict[str, Line]) -> str:
    lines = list(all_lines.items())[: len(_COLOURS) * len(_DASHES)]
    xs, ys = zip(*(pair for _, line in lines for pair in line), strict=True)
    (x_share, x_ticks), (y_share, y_ticks) = _scale(xs, False), _scale(ys, True)
    if len(given := {str(it): it for it in xs}) <= _MOST_TICKS:
        x_ticks = list(given.values())

    def x(value: Any) -> float:
        return round(_LEFT + _WIDTH * x_share(value), 1)

    def y(value: float) -> float:
        return round(_TOP + _HEIGHT * (1 - y_share(value)), 1)

    bottom, right = _TOP + _HEIGHT, _LEFT + _WIDTH
    parts = [_text(title, _LEFT, 14), _text(across, _LEFT + _WIDTH / 2, bottom + 36, "middle")]
    for tick in x_ticks[:: math.ceil(len(x_ticks) / _MOST_TICKS)]:
        parts.append(_text(tick, x(tick), bottom + 18, "middle"))
    for tick in y_ticks:
        parts.append(f'<path d="M{_LEFT} {y(tick)}H{right}" stroke="currentColor" opacity=".2"/>')
        parts.append(_text(tick, _LEFT - 8, y(tick) + 4, "end"))
    for number, (label, line) in enumerate(lines):
        dash, colour = _DASHES[number // len(_COLOURS)], _COLOURS[number % len(_COLOURS)]
        ink = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}"'
        places, level = sorted((x(a), y(b)) for a, b in line), _TOP + number * _LINE
        parts.append(f'<polyline points="{" ".join(f"{a},{b}" for a, b in places)}" {ink}/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in places]
        if label:
            parts.append(f'<path d="M{right + 20} {level}h18" {ink}/>')
            parts.append(_text(label, right + 44, level + 4))
    if len(all_lines) > len(lines):
        parts.append(_text(f"{len(lines)} of {len(all_lines)} lines", right + 20, 14))
    width, height = right + _LEGEND, max(bottom + 44, _TOP + len(lines) * _LINE)
    size = f'width="{width}" viewBox="0 0 {width} {height}" style="max-width: 100%"'
    name = html.escape(f"{title} against {across}")
    return f'<svg {size} role="img" aria-label="{name}" font-size="12">{"".join(parts)}</svg>'


def _text(value: Any, x: float, y: float, anchor: str = "start") -> str:
    if _is_number(value):
        value = f"{value:,.0f}" if 100 <= abs(value) < 1e8 else f"{value:.3g}"
    place = f'x="{x}" y="{y}" text-anchor="{anchor}"'
    return f'<text {place} fill="currentColor">{html.escape(str(value))}</text>'
