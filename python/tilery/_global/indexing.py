"""Blocks whose starts are computed, as in ``jax.lax``."""

from collections.abc import Sequence

from .. import _checks
from .._array import Term, Value, as_term
from .._native import Global
from .array import GlobalArray, lift


def dynamic_slice(x: object, starts: object, sizes: _checks.Shape) -> GlobalArray:
    """The block of shape ``sizes`` that begins at ``starts``.

    A start is an integer, a loop index or a 0-d array. A negative one has its axis's length added,
    and then each is clamped so that the block lies inside ``x``.
    """
    given = _checks.items(starts, "starts")
    array = lift(x, *(it for it in given if isinstance(it, Value)))[0]
    return array._call(Global.dynamic_slice, _terms(array, given), _checks.shape(sizes))


def dynamic_update_slice(x: object, update: object, starts: object) -> GlobalArray:
    """``x`` with ``update`` written at ``starts``, which work as in ``dynamic_slice``."""
    given = _checks.items(starts, "starts")
    array, block, *_ = lift(x, update, *(it for it in given if isinstance(it, Value)))
    return array._call(Global.dynamic_update_slice, block._native, _terms(array, given))


def _terms(array: GlobalArray, starts: Sequence[object]) -> list[Term]:
    return [as_term(array.device, start) for start in starts]
