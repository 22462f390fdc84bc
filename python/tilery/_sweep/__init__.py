"""Running a function over a grid of arguments, in this process or in many."""

import concurrent.futures
import itertools
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from .. import _checks
from .._device import current_device
from .._errors import ArgumentError, KindError, failure
from .job import Job, Outcome
from .rows import Sweep

_MOST_POINTS = 10**6
# Enough to keep a large cluster busy, and few enough that none holds many copies of the function.
_MOST_PENDING = 2000


def sweep(f: Callable[..., Any], grid: Mapping[str, Any], executor: Any = None) -> Sweep:
    """Calls ``f(**point)`` for each point of ``grid``, a dict of lists, and gives a row for each.

    The rows are in the grid's order, in which the last key changes fastest. A row is a dict of the
    point, its ``"result"`` and its ``"error"``. If ``f`` raises, the error is the exception and the
    result is ``None``, and the other points go on.

    ``executor`` is a ``concurrent.futures.Executor`` or a Dask ``Client``. Wherever it runs, a
    point gets a new current device that is like the caller's, so no point affects another.

    >>> import numpy as np, tilery as tl
    >>> def fullest(tiles):
    ...     with tl.Device(tiles=tiles, tile_bytes=1000) as device:
    ...         x = tl.tile_put_sharded(np.ones((tiles, 2400 // tiles), np.uint8), range(tiles))
    ...         return int(device.memory_used().max())
    >>> rows = tl.sweep(fullest, {"tiles": [2, 4]})
    >>> [(row["result"], type(row["error"]).__name__) for row in rows]
    [(None, 'TileMemoryError'), (600, 'NoneType')]
    """
    _checks.function(f, "what sweep calls")
    points, (pool, threads) = _points(grid), _workers(executor)
    job, rows = Job(f, current_device(), threads), Sweep(points)
    outcomes = enumerate(map(job, points)) if pool is None else _dealt(job, points, pool)
    with _Progress(len(points)) as progress:
        for position, outcome in outcomes:
            result, error = outcome.open()
            rows[position] = {**points[position], "result": result, "error": error}
            progress.count(error is not None)
    return rows


def _points(grid: object) -> list[dict[str, Any]]:
    remedy = 'give a dict of lists, as in {"tiles": [64, 256], "chips": [1, 2]}'
    if not isinstance(grid, Mapping):
        raise failure(KindError, f"sweep: the grid is a {type(grid).__name__}", remedy)
    for name, values in grid.items():
        is_list = hasattr(values, "__iter__") and not isinstance(values, str | bytes | Mapping)
        if not isinstance(name, str) or not is_list:
            raise failure(KindError, f"sweep: the grid has {name!r}: {values!r}", remedy)
        if name in ("result", "error"):
            message = f"sweep: the grid has the key {name!r}, which a row needs for itself"
            raise failure(ArgumentError, message, "rename that parameter")
    axes = [list(itertools.islice(values, _MOST_POINTS + 1)) for values in grid.values()]
    if math.prod(map(len, axes)) > _MOST_POINTS:
        message = f"sweep: the grid has more than {_MOST_POINTS:,} points"
        raise failure(ArgumentError, message, "let each point do a batch of the work")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]


def _workers(executor: Any) -> tuple[concurrent.futures.Executor | None, int | None]:
    """An executor of the standard kind, and the threads that each of its tasks may use."""
    if executor is None:
        return None, None
    if hasattr(executor, "get_executor"):
        # Dask runs a task for each thread that a worker was given.
        return executor.get_executor(pure=False), 1
    if not isinstance(executor, concurrent.futures.Executor):
        message = f"sweep: the executor is a {type(executor).__name__}"
        raise failure(KindError, message, "give a concurrent.futures.Executor or a Dask Client")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return executor, max(1, cores // getattr(executor, "_max_workers", cores))


def _dealt(
    job: Job, points: Sequence[dict[str, Any]], pool: concurrent.futures.Executor
) -> Iterator[tuple[int, Outcome]]:
    """Each point's position and outcome, as it ends. An executor's failure is the point's."""
    waiting, pending = enumerate(points), dict[concurrent.futures.Future[Outcome], int]()
    try:
        while True:
            for position, point in waiting:
                try:
                    pending[pool.submit(job, point)] = position
                except concurrent.futures.BrokenExecutor as error:
                    yield position, Outcome(None, error)
                if len(pending) == _MOST_PENDING:
                    break
            if not pending:
                return
            for future in concurrent.futures.wait(pending, return_when="FIRST_COMPLETED").done:
                try:
                    outcome = future.result()
                except Exception as error:
                    outcome = Outcome(None, error)
                yield pending.pop(future), outcome
    finally:
        for future in pending:
            future.cancel()


class _Progress:
    """One line on a terminal, which is gone at the end."""

    def __init__(self, points: int) -> None:
        self._points, self._done, self._failed = points, 0, 0
        self._is_shown = sys.stderr is not None and sys.stderr.isatty()

    def count(self, has_failed: bool) -> None:
        self._done, self._failed = self._done + 1, self._failed + has_failed
        self.__enter__()

    def __enter__(self) -> Self:
        failed = f", {self._failed:,} failed" if self._failed else ""
        self._show(f"sweep: {self._done:,} of {self._points:,} points{failed}")
        return self

    def __exit__(self, *exception: object) -> None:
        self._show("")

    def _show(self, text: str) -> None:
        if self._is_shown:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
