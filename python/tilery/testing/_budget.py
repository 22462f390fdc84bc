"""Limits on what some work may cost."""

import contextlib
from collections.abc import Iterator

from .. import _checks, _native
from .._device import Device, current_device
from .._errors import ArgumentError, failure
from .._profile import Profile

_NO_LIMIT = 2**64 - 1


def assert_within_budget(
    profile: Profile,
    *,
    tile_bytes: int | None = None,
    exchange_bytes: int | None = None,
    link_bytes: int | None = None,
    host_bytes: int | None = None,
    supersteps: int | None = None,
    cycles: int | None = None,
) -> None:
    """Raises an ``AssertionError`` if a profile or an estimate goes over one of these limits.

    ``tile_bytes`` limits each tile's peak, arrays from before the work included.
    """
    limits = (tile_bytes, exchange_bytes, link_bytes, host_bytes, supersteps, cycles)
    counts = [_NO_LIMIT if it is None else _checks.count(it, "a limit") for it in limits]
    _native.check_budget(profile._figures, counts)


@contextlib.contextmanager
def budget(device: Device | None = None, **limits: int) -> Iterator[Profile]:
    """Holds the ``with`` block to the limits of ``assert_within_budget``.

    It follows ``device``, or else the current one. It refuses the mirror and a function under
    ``jit``, where nothing has a cost and any budget would hold.
    """
    device = device or current_device()
    if device.is_host or device._native.is_tracing:
        message = "budget: nothing has a cost on the mirror or in a trace, so any budget would hold"
        remedy = "run the work eagerly on a device, or check the estimate of its program"
        raise failure(ArgumentError, message, remedy)
    with device.profile() as profile:
        yield profile
    assert_within_budget(profile, **limits)


def moves_nothing(device: Device | None = None) -> contextlib.AbstractContextManager[Profile]:
    """A ``budget`` under which no byte may leave or reach any tile."""
    return budget(device, exchange_bytes=0, host_bytes=0)
