"""New arrays. The tiles fill them, and only the user's own data crosses from the host."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _checks
from .._array import Value, device_of, wrap
from .._device import Device, current_device
from .._errors import ArgumentError, failure
from .._global import GlobalArray, shard
from .._global.array import is_complex_dtype
from .._host import dtype_name
from .._native import Global
from ._array import _holds_arrays, as_global, listed, ndarray, owning
from ._functions import function
from ._rules import as_ours

__all__ = [
    "arange",
    "array",
    "asanyarray",
    "asarray",
    "ascontiguousarray",
    "astype",
    "copy",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "frombuffer",
    "fromfile",
    "fromfunction",
    "fromiter",
    "full",
    "full_like",
    "genfromtxt",
    "geomspace",
    "identity",
    "indices",
    "ix_",
    "linspace",
    "load",
    "loadtxt",
    "logspace",
    "meshgrid",
    "mgrid",
    "ogrid",
    "ones",
    "ones_like",
    "tri",
    "zeros",
    "zeros_like",
]


@contextlib.contextmanager
def _on(device: Any) -> Iterator[Device]:
    _checks.instance(device, Device | None, "device")  # type: ignore[arg-type]
    with device or current_device() as chosen:
        yield chosen


def asarray(
    obj: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> ndarray:
    """An array of this module. Host data is put on the device, and what is there stays."""
    if isinstance(obj, Value) and device not in (None, obj.device):
        obj = np.asarray(obj)
    if isinstance(obj, ndarray) and (dtype is None or obj.dtype == dtype) and not copy:
        return obj.view() if obj._is_scalar else obj
    if copy is False and not (
        isinstance(obj, GlobalArray) and (dtype is None or obj.dtype == dtype)
    ):
        raise failure(ArgumentError, "asarray: this needs a copy", "leave out copy=False")
    if isinstance(obj, Value) or _holds_arrays(obj):
        made = obj if isinstance(obj, ndarray) else owning(as_global(obj))
        converted = made.astype(made.dtype if dtype is None else dtype)
        return owning(converted.array) if converted._is_scalar else converted
    try:
        data = np.asanyarray(obj, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise as_ours(error) from None
    with _on(device):
        return owning(shard(data) if data.ndim else GlobalArray.full((), data[()], data.dtype))


def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = None, ndmin: int = 0
) -> ndarray:
    """A new array with these elements."""
    made = asarray(object, dtype, copy=copy)
    return made.reshape((1,) * (ndmin - made.ndim) + made.shape) if ndmin > made.ndim else made


asanyarray = asarray


def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    """The array, if its elements lie in row-major order, or else a copy."""
    made = array(a, dtype, copy=None, ndmin=1)
    flat = made.ravel()
    return made if flat._memory is made._memory else flat.reshape(made.shape)


def copy(a: Any, order: Any = None) -> ndarray:
    """A new array with the same elements."""
    return array(a)


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    """The values in another dtype."""
    return asarray(x, device=device).astype(dtype, copy=copy)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> ndarray:
    """An array from another library's, through the host."""
    return asarray(x if isinstance(x, Value) else np.from_dlpack(x), device=device, copy=copy)


def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = None, *, device: Any = None
) -> ndarray:
    """An array that holds a value throughout."""
    with _on(device or device_of([fill_value])):
        if not isinstance(fill_value, Value) and not np.ndim(fill_value):
            try:
                value = np.asarray(fill_value, dtype)
            except (OverflowError, TypeError, ValueError) as error:
                raise as_ours(error) from None
            return owning(GlobalArray.full(listed(shape), value[()], value.dtype))
        made = zeros(shape, asarray(fill_value).dtype if dtype is None else dtype)
    made[...] = fill_value
    return made


def _constant(name: str, value: int) -> tuple[Callable[..., ndarray], Callable[..., ndarray]]:
    def of_shape(
        shape: Any, dtype: Any = None, order: Any = None, *, device: Any = None
    ) -> ndarray:
        return full(shape, value, float if dtype is None else dtype, device=device)

    def like(
        x: Any, dtype: Any = None, order: Any = None, *, shape: Any = None, device: Any = None
    ) -> ndarray:
        return full_like(x, value, dtype, shape=shape, device=device)

    for made, own in (of_shape, name), (like, f"{name}_like"):
        made.__name__ = made.__qualname__ = own
        made.__doc__ = f"NumPy's ``{own}``. The tiles fill it with {value}."
    return of_shape, like


def full_like(
    x: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    shape: Any = None,
    device: Any = None,
) -> ndarray:
    """Like ``full``, with the shape and the dtype of ``x``."""
    model = x if hasattr(x, "dtype") else as_global(x)
    shape, dtype = model.shape if shape is None else shape, model.dtype if dtype is None else dtype
    return full(shape, fill_value, dtype, device=device or device_of([x]))


zeros, zeros_like = _constant("zeros", 0)
empty, empty_like = _constant("empty", 0)
ones, ones_like = _constant("ones", 1)


def _number(value: Any) -> Any:
    return np.asarray(value)[()] if isinstance(value, Value) else value


def arange(
    start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None
) -> ndarray:
    """The numbers from ``start`` up to, but without, ``stop``."""
    start, stop, step = map(_number, (0, start, step) if stop is None else (start, stop, step))
    if step == 0:
        raise failure(ArgumentError, "arange: the step is 0", "give a positive or a negative one")
    are_whole = all(isinstance(it, int | np.integer) for it in (start, stop, step))
    dtype = np.dtype((np.int64 if are_whole else np.float64) if dtype is None else dtype)
    count = max(
        -((int(start) - int(stop)) // int(step)) if are_whole else math.ceil((stop - start) / step),
        0,
    )
    with _on(device):
        if dtype.kind in "iu":
            # Arithmetic that wraps is exact for any numbers that the dtype holds.
            step, start = (np.uint64(int(it) % 2**64).astype(dtype).item() for it in (step, start))
        elif (start, step) != (0, 1):
            step, start = float(step), float(start)
        is_plain = (start, step) == (0, 1)
        is_exact = dtype.kind in "iu" or (is_plain and dtype.kind == "f")
        counted = GlobalArray.arange(count, dtype if is_exact else np.float64)
        counted = counted if is_plain else counted * step + start
        return owning(counted.astype(dtype))


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    *,
    device: Any = None,
) -> Any:
    """``num`` evenly spaced numbers."""
    count, are_plain = (
        _checks.count(num, "num"),
        all(isinstance(it, int | float | np.integer | np.floating) for it in (start, stop)),
    )
    with _on(device or device_of([start, stop])) as chosen:
        ends = (float(start), float(stop)) if are_plain else (0.0, 1.0)
        spaced: Any = owning(
            wrap(chosen, Global.linspace(chosen._native, *ends, count, bool(endpoint)))
        )
        if not are_plain:
            start, stop = asarray(start), asarray(stop)
            shares = spaced.reshape((count,) + (1,) * max(start.ndim, stop.ndim))
            spaced = shares * stop + (1 - shares) * start
        if dtype is not None and np.dtype(dtype).kind in "iu":
            spaced = np.floor(spaced)
    spaced = spaced.astype(np.result_type(start, stop, 1.0) if dtype is None else dtype, copy=False)
    steps = count - bool(endpoint)
    return (spaced, (stop - start) / steps if steps > 0 else np.nan) if retstep else spaced


def logspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None
) -> Any:
    """``base`` to evenly spaced powers."""
    return (base ** linspace(start, stop, num, endpoint)).astype(dtype or float, copy=False)


def geomspace(
    start: float, stop: float, num: int = 50, endpoint: bool = True, dtype: Any = None
) -> Any:
    """Numbers with one ratio between neighbours."""
    return (start * (stop / start) ** linspace(0, 1, num, endpoint)).astype(
        dtype or float, copy=False
    )


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: Any = None,
    *,
    device: Any = None,
) -> ndarray:
    """Zeros, with ones on diagonal ``k``."""
    rows, columns = _checks.count(N, "N"), _checks.count(N if M is None else M, "M")
    dtype = float if dtype is None else dtype
    with _on(device) as chosen:
        name = "bool" if is_complex_dtype(dtype) else dtype_name(dtype)
        return owning(
            wrap(
                chosen, Global.eye(chosen._native, rows, columns, _checks.integer(k, "k"), name)
            ).astype(dtype)
        )


def identity(n: int, dtype: Any = None) -> ndarray:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Any:
    """Ones on and below diagonal ``k``."""
    return (arange(N)[:, None] + k >= arange(N if M is None else M)).astype(dtype)


def _grid(vectors: Any, is_sparse: bool) -> list[Any]:
    shape = [it.size for it in vectors]
    lined_up = [
        it.reshape([it.size if axis == at else 1 for axis in range(len(shape))])
        for at, it in enumerate(vectors)
    ]
    return (
        lined_up
        if is_sparse
        else [it._call(Global.broadcast_to, shape)._call(Global.settled) for it in lined_up]
    )


def _meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise failure(ArgumentError, f"meshgrid: the indexing is {indexing!r}", 'give "xy" or "ij"')
    order = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = _grid([as_global(xi[it]) for it in order], sparse)
    return tuple(grids[it] for it in order)


meshgrid = function(_meshgrid, "meshgrid", arrays=0)


def ix_(*args: Any) -> tuple[ndarray, ...]:
    """Index arrays that select each combination of some positions."""
    vectors = (np.flatnonzero(it) if it.dtype == bool else it for it in map(as_global, args))
    return tuple(map(owning, _grid(list(vectors), True)))


def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    """The coordinates of each element of an array of this shape."""
    grids = _grid([GlobalArray.arange(it, dtype) for it in dimensions], sparse)
    return tuple(map(owning, grids)) if sparse else asarray(grids)


def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any
) -> Any:
    """The function of the coordinates of each element."""
    return function(
        *map(owning, _grid([GlobalArray.arange(it, dtype) for it in shape], False)), **kwargs
    )


class _Grid:
    """``mgrid`` or ``ogrid``. A step of ``5j`` means five points, with both ends."""

    def __init__(self, is_sparse: bool) -> None:
        self._is_sparse = is_sparse

    def __getitem__(self, key: Any) -> Any:
        def vector(it: slice) -> Any:
            if isinstance(it.step, complex):
                return linspace(it.start or 0, it.stop, int(abs(it.step)))
            return arange(it.start or 0, it.stop, it.step or 1)

        if isinstance(key, slice):
            return vector(key)
        vectors = [vector(it).array for it in key]
        dtype = np.result_type(*(it.dtype for it in vectors))
        grids = _grid([it.astype(dtype) for it in vectors], self._is_sparse)
        return tuple(map(owning, grids)) if self._is_sparse else asarray(grids)


mgrid, ogrid = _Grid(False), _Grid(True)


def reading(of_numpy: Callable[..., Any]) -> Callable[..., Any]:
    """One of NumPy's sources of data. The arrays that it gives are put on the device."""

    def public(*args: Any, **kwargs: Any) -> Any:
        data = of_numpy(*(np.asarray(it) if isinstance(it, Value) else it for it in args), **kwargs)
        return asarray(data) if isinstance(data, np.ndarray) else data

    public.__name__ = public.__qualname__ = of_numpy.__name__
    public.__doc__ = f"NumPy's ``{of_numpy.__name__}``, whose result is put on the device."
    return public


fromiter, load, loadtxt = reading(np.fromiter), reading(np.load), reading(np.loadtxt)
frombuffer, fromfile = reading(np.frombuffer), reading(np.fromfile)
genfromtxt = reading(np.genfromtxt)
