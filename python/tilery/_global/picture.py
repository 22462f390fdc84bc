"""Pictures of where an array lives."""

from .. import _native
from .._array import TileShardedArray
from .._errors import KindError, failure
from .array import GlobalArray


class Picture:
    """A table of an array's blocks and their tiles. It prints as text; a notebook adds colour."""

    def __init__(self, text: str, html: str) -> None:
        self._text, self._html = text, html

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def visualize(x: GlobalArray | TileShardedArray) -> Picture:
    """Draws which tile holds which block of a global array, or which shard of a tile array."""
    if not isinstance(x, GlobalArray | TileShardedArray):
        message = f"visualize: expected an array of a device, and got {type(x).__name__}"
        raise failure(KindError, message, "place it with tl.shard first")
    return Picture(*_native.Global.picture(x._native))
