"""The puzzles of the course in ``docs/course``, and their checker.

>>> import tilery as tl
>>> puzzle = tl.puzzles.Puzzle("spread")
>>> attempt = puzzle.check(lambda a: tl.tile_put_replicated(a, tiles=[0]))
>>> attempt.passed, list(attempt.faults)
(False, ['tile_bytes'])

``print(puzzle)`` states the task, and ``attempt.show()`` gives the hints and the step-through.
"""

from ._attempt import Attempt
from ._puzzle import Puzzle, names

__all__ = ["Attempt", "Puzzle", "names"]
