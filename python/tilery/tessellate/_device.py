"""The IPU as JAX's device, and the arrays that lie on it."""

import dataclasses
import enum
import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .._device import current_device
from .._global import GlobalArray
from .._operators import BINARY
from ..jax import _internals, jit
from ..jax._jit import Resident

WORKERS = 6


class IpuTargetType(enum.Enum):
    """What runs a program. Tilery counts cycles and has seeds, which only ``IPU`` promises."""

    IPU = 0
    IPU_MODEL = 1
    CPU = 2


@dataclasses.dataclass(frozen=True)
class IpuDevice:
    """Stands for Tilery's current device."""

    id: int = 0
    platform = device_kind = "ipu"
    process_index = 0
    target_type = IpuTargetType.IPU
    num_worker_contexts = WORKERS

    @property
    def num_tiles(self) -> int:
        """The tiles on all its chips."""
        return current_device().num_tiles

    @property
    def bytes_per_tile(self) -> int:
        """One tile's memory."""
        return current_device().spec.tile_bytes


def is_ipu_model(device: object) -> bool:
    """Whether it is the vendor's emulator, which has no clocks. Tilery's device is not."""
    return getattr(device, "target_type", None) is IpuTargetType.IPU_MODEL


class DeviceArray(Resident):
    """A global array with the manners of JAX's. Its operators and methods run on the tiles."""

    __array_priority__ = 100

    def __init__(self, array: GlobalArray) -> None:
        self._resident = array
        self.shape, self.dtype, self.ndim, self.size = (
            array.shape,
            array.dtype,
            array.ndim,
            array.size,
        )

    @property
    def aval(self) -> Any:
        return jax.typeof(self)

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def at(self) -> "_At":
        return _At(self, ())

    def device(self) -> IpuDevice:
        return IpuDevice()

    def devices(self) -> set[IpuDevice]:
        return {IpuDevice()}

    def block_until_ready(self) -> "DeviceArray":
        return self

    def is_deleted(self) -> bool:
        """Whether it has been donated."""
        return self._resident._native.state == "given up"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not callable(getattr(jax.Array, name, None)):
            raise AttributeError(f"an array on the IPU has no attribute {name!r}")
        if name in ("item", "tolist"):
            return getattr(self._resident, name)
        return lambda *args, **kwargs: eagerly(lambda x: getattr(x, name)(*args, **kwargs), self)

    def __getitem__(self, key: Any) -> Any:
        return eagerly(lambda x: x[key], self)

    def __iter__(self) -> Any:
        return map(DeviceArray, self._resident)

    def __repr__(self) -> str:
        values = "<deleted>" if self.is_deleted() else str(self)
        return f"DeviceArray({values}, dtype={self.dtype})"

    def __str__(self) -> str:
        return str(np.asarray(self))


class _At:
    def __init__(self, array: DeviceArray, key: Any) -> None:
        self._array, self._key = array, key

    def __getitem__(self, key: Any) -> "_At":
        return _At(self._array, key)

    def __getattr__(self, name: str) -> Any:
        def update(*values: Any, **options: Any) -> Any:
            return eagerly(
                lambda x, *rest: getattr(x.at[self._key], name)(*rest, **options),
                self._array,
                *values,
            )

        return update


def on_device(results: Any) -> Any:
    return jax.tree.map(lambda it: DeviceArray(it) if isinstance(it, GlobalArray) else it, results)


def eagerly(function: Callable[..., Any], *arrays: Any) -> Any:
    """Runs a JAX function on the tiles, unless JAX is tracing its caller."""
    if _internals.is_tracing():
        return function(*map(jax.jit(lambda it: it, inline=True), arrays))
    return on_device(jit(function)(*arrays))


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(self._resident, name)(*args, **kwargs)


def _operator(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: eagerly(function, *(operands[::-1] if is_reflected else operands))


for _name in ("array", "bool", "int", "float", "index", "len", "format"):
    setattr(DeviceArray, f"__{_name}__", _forwarded(f"__{_name}__"))
for _name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(DeviceArray, f"__{_name}__", _operator(getattr(operator, _name)))
for _name in BINARY:
    setattr(DeviceArray, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))
    setattr(DeviceArray, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), True))
_internals.accept_arrays(DeviceArray)
