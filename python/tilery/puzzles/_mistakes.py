"""The ways in which an answer goes wrong, in words that teach."""

import difflib
import inspect
import os
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import (
    Comparison,
    GlobalArray,
    Op,
    OpCost,
    TensorType,
    TileryError,
    TileShardedArray,
    Vertex,
    ops,
)
from .._errors import TraceError
from ._rules import Case, describe, describe_result

_LIBRARIES = tuple(os.path.dirname(it) + os.sep for it in (os.path.dirname(__file__), np.__file__))
_MOST_FRAMES = 4
_NUMPY_NAMES = {"T": "transpose", "flip": "rev", "mean": "sum", "reduce_mean": "sum"}
_ON_THE_TILES = (
    "np.asarray(x), float(x), `if x` and NumPy's functions all read a tile array back to the host. "
    "Leave it on the tiles: use operators, tl.ops or a vertex to compute, and exchanges to move."
)
_STILL_HIDDEN = (
    "The checker hides the values, so np.array and lists of slices can't read them. "
    "Reshape or slice the argument, and pass that straight to a put."
)


class Mistake(Exception):
    """What is wrong with an answer, and a hint. ``topic`` is one of ``Attempt.faults``."""

    def __init__(self, topic: str, problem: str, hint: str) -> None:
        self.topic, self.text = topic, f"{problem}\nHint: {hint}"


def from_exception(error: Exception, case: Case) -> Mistake:
    """Explains an exception, with the student's own lines of its traceback."""
    if isinstance(error, Mistake):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    own = [it for it in frames if not it.filename.startswith(_LIBRARIES)][-_MOST_FRAMES:]
    lines = "".join(traceback.format_list(own)).rstrip()
    if isinstance(error, TraceError):
        problem = f"Your function asks for its data on the host.\n{lines}"
        is_placed = any(it.tiles for it in case.arguments.values())
        return Mistake("host", problem, _ON_THE_TILES if is_placed else _STILL_HIDDEN)

    name = "TileryError" if isinstance(error, TileryError) else type(error).__name__
    said = "\n".join([f"{name}: {error}", *getattr(error, "__notes__", ())])
    parts = ["Your function raised an exception.", lines, said]
    return Mistake("error", "\n".join(filter(None, parts)), _remedy(error))


def _remedy(error: Exception) -> str:
    if isinstance(error, TileryError):
        return "The line that starts with `help` says what to change."
    if isinstance(error, AttributeError) and isinstance(error.obj, TileShardedArray):
        return f"A tile array has few of NumPy's methods. {_ops_like(error.name)}"
    if isinstance(error, AttributeError) and error.obj is ops:
        return f"The ops have the names of jax.lax. {_ops_like(error.name)}"
    if isinstance(error, ValueError) and "read-only" in str(error):
        return "A vertex can't write to its inputs. Write to a copy, x.copy(), and return that."
    return "To debug it, call your function yourself: answer(*puzzle.inputs())."


def _ops_like(missing: str | None) -> str:
    """Points at the ops that someone who tried this name may have wanted."""
    name = _NUMPY_NAMES.get(missing or "", missing or "")
    known = [it for it in dir(ops) if isinstance(getattr(ops, it), Op)]
    exact = [it for it in (f"reduce_{name}", name) if it in known]
    similar = exact or difflib.get_close_matches(name, known, cutoff=0.75)
    if not similar:
        return "See dir(tl.ops), or write NumPy in a @tl.vertex, which gets one shard."
    return f"Try {' or '.join(f'tl.ops.{it}' for it in similar)}."


def check_signature(answer: Callable[..., Any], names: Sequence[str]) -> None:
    try:
        signature = inspect.signature(answer)
    except ValueError:  # Some built-in functions have none.
        return
    supplied = {"ctx": None} if isinstance(answer, Vertex) and "ctx" in signature.parameters else {}
    try:
        signature.bind(*names, **supplied)
    except TypeError:
        wanted = f"({', '.join(names)})"
        problem = f"Your function takes {signature}, and this puzzle passes {wanted}."
        raise Mistake("error", problem, f"Start with `def answer{wanted}:`.") from None


def result_name(position: int, count: int) -> str:
    return "The result" if count == 1 else f"Result {position}"


def check_results(returned: Any, wanted: Sequence[TensorType]) -> Sequence[TileShardedArray]:
    """What was returned as a list of tile arrays, if they have the types wanted."""
    if returned is None:
        raise Mistake("result", "Your function returned None.", "End it with `return`.")
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    if len(results) != len(wanted):
        problem = f"This puzzle wants {len(wanted)} back, and your function gave {len(results)}."
        hint = "Return a tuple of tile arrays."
        if len(wanted) == 1:
            hint = "Return one tile array. tl.TileShardedArray.concatenate joins several for free."
        raise Mistake("result", problem, hint)
    for position, (result, type_) in enumerate(zip(results, wanted, strict=True)):
        _check_result(result_name(position, len(wanted)), result, type_)
    return results


def _check_result(name: str, result: object, wanted: TensorType) -> None:
    if not isinstance(result, TileShardedArray):
        hint = "Place it with tl.tile_put_sharded(array, tiles)."
        if not isinstance(result, GlobalArray):
            hint = "Compute it on the tiles from the arguments, and return it without reading it."
        raise Mistake("result", f"{name} is a {type(result).__name__}, not a tile array.", hint)

    if result.dtype != wanted.dtype:
        hint = "Dtypes never change by themselves. Use astype, and make constants with np.float32."
    elif wanted.tiles is None:
        if result.size == wanted.size:
            return
        hint = "Each element should be on just one tile."
    elif result.shape != wanted.shape:
        hint = (
            "Axis 0 counts the shards, and the other axes are those of one shard. "
            "A vertex's result has the shape of its first input, unless outputs= gives another."
        )
    elif result.tiles != wanted.tiles:
        hint = "tl.tile_put_sharded(x, tiles) moves shard i to tiles[i]."
    else:
        return
    problem = f"{name} is {describe(result.aval)}.\nIt should be {describe_result(wanted)}."
    raise Mistake("result", problem, hint)


def wrong_values(
    name: str, result: TileShardedArray, comparison: Comparison, is_fixed: bool, hint: str
) -> Mistake:
    worst, tiles = comparison.worst[0], ", ".join(map(str, comparison.wrong_tiles))
    problem = (
        f"{name} is wrong in {comparison.mismatches} of {result.size} elements. "
        f"Wrong tiles: {tiles}.\nElement {list(worst.index)}, on tile {worst.tile}, "
        f"is {worst.actual:g} and should be {worst.reference:g}."
    )
    if is_fixed:
        hint = (
            "It is the same for other inputs. Those are drawn afresh for every check, so a "
            "constant can't be right: compute the result from the arguments, on the tiles."
        )
    return Mistake("values", problem, hint)


def in_a_corner(case: Case) -> str:
    arguments = "; ".join(f"{name} is {describe(it)}" for name, it in case.arguments.items())
    values = f"values from {case.values[0]} to {case.values[-1]}"
    return f"It passes the plain case, but not this one:\n  {arguments}, with {values}.\n"


def unpaid_exchange() -> Mistake:
    problem = "The values are right, yet no byte went from tile to tile: they went by the host."
    hint = "A vertex may use only its operands, and no variable that another call has set."
    return Mistake("host", problem, hint)


def unwanted_vertex(name: str) -> Mistake:
    problem = f"The vertex {name} sets its own price, and this puzzle is about work that is slow."
    return Mistake("price", problem, "Use the built-in ops, and look at who waits for whom.")


def underpriced(op: OpCost, launch: int) -> Mistake:
    problem = f"The vertex {op.operation} claims {op.cycles // op.calls} cycles a call."
    hint = f"Starting a vertex takes {launch}. Give cycles= that, plus the work on its elements."
    return Mistake("price", problem, hint)
