from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Final, Self, TypeAlias, final, type_check_only

__all__ = [
    "VERSION",
    "Allocation",
    "Comparison",
    "Comparisons",
    "Compiled",
    "Device",
    "Op",
    "Profile",
    "ProfileDiff",
    "Recording",
    "Spec",
    "Stats",
    "Tensor",
    "Type",
    "Value",
    "barrier",
    "catalog",
    "check_size",
    "clock",
    "command",
    "concatenate",
    "cond",
    "enter_scope",
    "exchange",
    "exit_scope",
    "fori_loop",
    "gather",
    "index",
    "load_tensor",
    "load_tensors",
    "map",
    "pick",
    "put",
    "reshape",
    "save_tensor",
    "save_tensors",
    "squeeze",
    "while_loop",
]

_Values: TypeAlias = list[Value]
_Coordinates: TypeAlias = list[tuple[int, list[int]]]
_Side: TypeAlias = tuple[Tensor, Sequence[int] | None]
_Tolerance: TypeAlias = tuple[float, float, str, float, bool]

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
    @staticmethod
    def load(path: str) -> Spec: ...
    @staticmethod
    def from_toml(text: str) -> Spec: ...
    def to_toml(self) -> str: ...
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
    def __new__(
        cls,
        spec: Spec,
        threads: int | None,
        host: bool,
        check: bool,
        check_finite: bool,
        allow_overflow: bool,
    ) -> Self: ...
    is_host: Final[bool]
    threads: Final[int]
    is_tracing: Final[bool]
    def memory_used(self) -> list[int]: ...
    def excess_bytes(self) -> int: ...
    def allocations(self, tile: int) -> list[Allocation]: ...
    def record(self, values: bool) -> Recording: ...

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
    ops: Final[list[_OpCost]]
    split: Final[list[float]]
    findings: Final[list[tuple[str, str]]]
    @staticmethod
    def load(path: str) -> Profile: ...
    @staticmethod
    def from_json(json: str) -> Profile: ...
    def save(self, path: str) -> None: ...
    def save_trace(self, path: str) -> None: ...
    def to_json(self) -> str: ...
    def to_html(self, inline: bool) -> str: ...
    def diff(self, baseline: Profile) -> ProfileDiff: ...

_OpCost: TypeAlias = tuple[str, str | None, str, int, int, int, bool, int, int, int, int]

@final
class ProfileDiff:
    totals: Final[list[tuple[str, list[int]]]]
    ops: Final[list[list[_OpCost | None]]]
    summary: Final[str]
    def save(self, path: str) -> None: ...
    def to_html(self, inline: bool) -> str: ...

@final
class Op:
    name: Final[str]
    operands: Final[list[str]]
    is_variadic: Final[bool]
    params: Final[list[str]]
    doc: Final[str]

@final
class Checks:
    def __new__(
        cls,
        spec: Spec,
        threads: list[int],
        tolerance: tuple[float, float] | None,
        function: Callable[[Device, list[int] | None, _Values], _Values],
        arguments: _Values,
    ) -> Self: ...
    def mirrors(self) -> None: ...
    def matches(self, expected: list[Tensor]) -> None: ...
    def placements(self, counts: list[int]) -> None: ...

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

@final
class Stats:
    def __new__(cls, data: Tensor) -> Self: ...
    def figures(self) -> dict[str, Any]: ...
    def histogram(
        self, range: tuple[float, float] | None
    ) -> tuple[str, list[float], list[int], int]: ...
    def report(self) -> str: ...

@type_check_only
class _Outcome:
    passed: Final[bool]
    mismatches: Final[int]
    max_abs: Final[float]
    max_rel: Final[float]
    verdict: Final[str]
    def report(self) -> str: ...
    def html(self) -> str: ...
    def save_heatmaps(self, folder: str, log: bool, format: str) -> list[Path]: ...
    def save_error_plot(self, path: str) -> None: ...

@final
class Comparison(_Outcome):
    def __new__(
        cls, actual: _Side, reference: _Side, tolerance: _Tolerance, names: tuple[str, str]
    ) -> Self: ...
    smallest_tolerances: Final[tuple[float, float] | None]
    wrong_tiles: Final[list[tuple[int, int]]]
    worst: Final[list[tuple[list[int], int | None, float, float, float, float]]]
    def side_stats(self) -> tuple[Stats | None, Stats | None]: ...
    def error_stats(self) -> tuple[Stats, Stats] | None: ...

@final
class Comparisons(_Outcome):
    def __new__(
        cls,
        actual: list[tuple[str, _Side]],
        reference: list[tuple[str, _Side]],
        others: _Tolerance,
        named: list[tuple[str, _Tolerance]],
        names: tuple[str, str],
    ) -> Self: ...
    def outputs(self) -> list[tuple[str, Comparison]]: ...

def command(arguments: Sequence[str]) -> int: ...
def load_tensor(path: str) -> Tensor: ...
def load_tensors(path: str) -> list[tuple[str, Tensor]]: ...
def save_tensor(path: str, data: Tensor) -> None: ...
def save_tensors(path: str, named: list[tuple[str, Tensor]]) -> None: ...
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
def check_budget(profile: Profile, limits: Sequence[int]) -> None: ...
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
