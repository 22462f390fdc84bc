from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, Self, TypeAlias, final

__all__ = [
    "VERSION",
    "Allocation",
    "Compiled",
    "Device",
    "Op",
    "Profile",
    "Recording",
    "Spec",
    "Tensor",
    "Type",
    "Value",
    "barrier",
    "catalog",
    "check_size",
    "clock",
    "concatenate",
    "cond",
    "enter_scope",
    "exchange",
    "exit_scope",
    "fori_loop",
    "gather",
    "index",
    "map",
    "pick",
    "put",
    "reshape",
    "squeeze",
    "while_loop",
]

_Values: TypeAlias = list[Value]
_Coordinates: TypeAlias = list[tuple[int, list[int]]]

VERSION: Final[str]

@final
class Tensor:
    def __new__(cls, dtype: str, shape: Sequence[int], data: Any) -> Self: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    def copy_into(self, target: Any) -> None: ...

@final
class Type:
    def __new__(cls, dtype: str, shape: Sequence[int], tiles: Sequence[int] | None) -> Self: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def tiles(self) -> list[int] | None: ...
    @property
    def tiles_text(self) -> str | None: ...

@final
class Value:
    @staticmethod
    def host(device: Device, data: Tensor) -> Value: ...
    @staticmethod
    def scalar(device: Device, operation: str, number: float, dtype: str) -> Value: ...
    @property
    def type(self) -> Type: ...
    @property
    def place(self) -> str: ...
    @property
    def state(self) -> str: ...
    def alias(self, device: Device, operation: str) -> Value: ...
    def read(self, device: Device) -> Tensor: ...
    def peek(self) -> Tensor: ...

@final
class Spec:
    def __new__(cls, preset: str) -> Self: ...
    def replace(self, tiles: int, tile_bytes: int, chips: int, flush_denormals: bool) -> Spec: ...
    name: Final[str]
    tiles: Final[int]
    chips: Final[int]
    tile_bytes: Final[int]
    alignment: Final[int]
    workers: Final[int]
    clock_hz: Final[float]
    flush_denormals: Final[bool]

@final
class Device:
    def __new__(cls, spec: Spec, threads: int | None, host: bool, allow_overflow: bool) -> Self: ...
    threads: Final[int]
    is_tracing: Final[bool]
    def memory_used(self) -> list[int]: ...
    def excess_bytes(self) -> int: ...
    def allocations(self, tile: int) -> list[Allocation]: ...
    def record(self) -> Recording: ...

@final
class Allocation:
    name: Final[str]
    address: Final[int]
    bytes: Final[int]
    def read(self) -> Tensor: ...

@final
class Recording:
    def profile(self) -> Profile: ...

@final
class Profile:
    cycles: Final[int]
    device_cycles: Final[int]
    seconds: Final[float]
    tile_cycles: Final[list[int]]
    supersteps: Final[int]
    exchange_bytes: Final[int]
    host_bytes: Final[int]
    copied_bytes: Final[int]
    peak_bytes: Final[list[int]]
    excess_bytes: Final[int]
    assumptions: Final[list[str]]
    summary: Final[str]
    ops: Final[list[tuple[str, str | None, str, int, int, int, bool, int, int, int]]]

@final
class Op:
    name: Final[str]
    operands: Final[list[str]]
    is_variadic: Final[bool]
    params: Final[list[str]]
    doc: Final[str]

@final
class Compiled:
    def __new__(
        cls,
        device: Device,
        types: list[Type],
        donated: list[bool],
        function: Callable[[_Values], _Values],
    ) -> Self: ...
    def run(self, arguments: _Values) -> _Values: ...
    def estimate(self, trips: Sequence[int], branches: list[bool]) -> Profile: ...
    def schedule(self) -> str: ...
    def lowered(self) -> str: ...

def check_size(dtype: str, shape: Sequence[int]) -> None: ...
def enter_scope(name: str) -> None: ...
def exit_scope() -> None: ...
def catalog() -> list[Op]: ...
def map(
    device: Device,
    name: str,
    vertex: object,
    params: Mapping[str, Any],
    operands: Sequence[Value | float],
    tiles: Sequence[int] | None,
    sync: bool,
    in_place: bool,
    given_up: Sequence[int],
) -> _Values: ...
def put(device: Device, operation: str, source: Value, tiles: Sequence[int]) -> Value: ...
def gather(
    device: Device, source: Value, indices: Sequence[int], tiles: Sequence[int], copy: bool
) -> Value: ...
def pick(
    device: Device, source: Value, rows: _Values, choices: list[int], tiles: Sequence[int]
) -> Value: ...
def exchange(
    device: Device,
    tiles: Sequence[int] | None,
    shape: Sequence[int],
    pieces: list[tuple[Value, list[int], _Coordinates, _Coordinates]],
    fill: float,
) -> Value: ...
def index(device: Device, array: Value, keys: list[int | tuple[int, int, int] | None]) -> Value: ...
def reshape(device: Device, array: Value, shape: Sequence[int], whole: bool) -> Value: ...
def squeeze(device: Device, array: Value) -> Value: ...
def concatenate(device: Device, arrays: _Values) -> Value: ...
def barrier(device: Device, arrays: _Values) -> None: ...
def clock(device: Device, arrays: _Values, sync: bool) -> Value: ...
def fori_loop(
    device: Device,
    lower: Value,
    upper: Value,
    body: Callable[[Value, _Values], _Values],
    init: _Values,
) -> _Values: ...
def while_loop(
    device: Device,
    test: Callable[[_Values], _Values],
    body: Callable[[_Values], _Values],
    init: _Values,
) -> _Values: ...
def cond(device: Device, predicate: Value, branch: Callable[[bool], _Values]) -> _Values: ...
