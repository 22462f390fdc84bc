"""Host data: NumPy arrays to native tensors, and back. Both ways copy."""

import itertools
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import (
    ArgumentError,
    ComplexError,
    KindError,
    MaskedError,
    TileryError,
    TraceError,
    failure,
)

NDArray: TypeAlias = npt.NDArray[Any]

_NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64"),
)
_DTYPES: dict[str, np.dtype[Any]] = {name: np.dtype(name) for name in _NAMES}
# ``dtype.name`` is slow.
_NAME_OF = {dtype: name for name, dtype in _DTYPES.items()}
# How messages and listings print the dtypes. ``i8`` and ``u8`` mean eight bytes to NumPy.
_SHORT_NAMES = {
    **{f"{it.kind}{8 * it.itemsize}": name for it, name in _NAME_OF.items() if it.itemsize > 1},
    **dict.fromkeys(("bf16", "bfloat16"), "bfloat16"),
}
_AMBIGUOUS = {"i8": "int", "u8": "uint"}
_MOST_NUMPY_AXES = 64
_COPIED_AT_ONCE = 2**23
_FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, range)


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The dtype that the native module calls ``name``."""
    if name != "bfloat16":
        return _DTYPES[name]
    try:
        import ml_dtypes
    except ImportError:
        message = "NumPy has no bfloat16 without the ml_dtypes package"
        raise failure(KindError, message, "pip install ml_dtypes") from None
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def dtype_name(given: Any) -> str:
    """The native name of a short name, or of anything else that NumPy takes as a dtype."""
    if isinstance(given, str):
        if given in _SHORT_NAMES:
            return _SHORT_NAMES[given]
        if kind := _AMBIGUOUS.get(given):
            message = f'the dtype "{given}" is 8 bits wide to Tilery, and 8 bytes wide to NumPy'
            raise failure(KindError, message, f'write "{kind}8" or "{kind}64"')
    try:
        dtype = None if given is None else np.dtype(given)
    except (TypeError, ValueError):
        dtype = None
    if dtype is not None:
        name = _NAME_OF.get(dtype) or dtype.name
        if name in _DTYPES or name == "bfloat16":
            return name
    raise failure(
        ComplexError if dtype is not None and dtype.kind == "c" else KindError,
        f"Tilery has no dtype {given if dtype is None else dtype}",
        "use bool, int8 to int64, uint8 to uint64, float16, bfloat16, float32 or float64",
    )


def check_unmasked(data: object) -> None:
    """Fails if host data, or an array in its nested lists, has masked elements.

    NumPy would drop the mask, and give whatever lies under it.
    """
    # NumPy imports this module on first use, so without it there is no masked array.
    ma = sys.modules.get("numpy.ma")
    if ma is None:
        return
    rows: list[Iterable[object]] = [[data]]
    for _ in range(_MOST_NUMPY_AXES + 1):
        kinds = set(map(type, itertools.chain.from_iterable(rows)))
        masked = tuple(kind for kind in kinds if issubclass(kind, ma.MaskedArray))
        nested = tuple(kind for kind in kinds if _is_list(kind))
        if not masked and not nested:
            return
        items: list[Any] = list(itertools.chain.from_iterable(rows))
        for array in items if masked else ():
            if type(array) in masked and (count := np.count_nonzero(ma.getmask(array))):
                message = f"this masked array hides {count} of its {array.size} elements"
                remedy = "Tilery has no masks: fill it first, as in a.filled(0) or a.filled(np.nan)"
                raise failure(MaskedError, message, remedy)
        # A list may occur many times, and even within itself.
        rows = list({id(item): item for item in items if type(item) in nested}.values())


def _is_list(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, _FLAT_SEQUENCES)


def as_array(data: object) -> NDArray:
    """Whatever NumPy can read, without a copy if it is an array already."""
    if type(data) is np.ndarray:
        return data
    check_unmasked(data)
    try:
        array = np.asanyarray(data)
    except TraceError as error:
        if not isinstance(data, list | tuple):
            raise
        message = "this list holds traced values, which have no data to read"
        remedy = "jit takes a list as a container: pass host data as one NumPy array"
        raise failure(TraceError, message, remedy) from error
    except TileryError:
        raise
    except ValueError as error:
        message = f"NumPy can't read this as an array: {error}"
        raise failure(ArgumentError, message, "all rows must have one shape") from error
    if type(array) is not np.ndarray and array is not data:
        check_unmasked(array)
    return np.asarray(array)


def to_tensor(data: object) -> _native.Tensor:
    array = as_array(data)
    name = dtype_name(array.dtype)
    # A zero-stride array can be far larger than its memory.
    _native.check_size(name, array.shape)
    return _native.Tensor(name, array.shape, _bytes_of(_packed(array, numpy_dtype(name))))


def _packed(array: NDArray, dtype: np.dtype[Any]) -> NDArray:
    """The array in row-major order, and in the host's byte order."""
    if array.size <= _COPIED_AT_ONCE or (array.flags.c_contiguous and array.dtype == dtype):
        return np.ascontiguousarray(array, dtype)
    packed = np.empty(array.shape, dtype)
    # NumPy holds Ctrl-C back during a copy, so a large one goes in parts.
    axis, parts = int(np.argmax(array.shape)), array.size // _COPIED_AT_ONCE + 1
    sources, targets = (np.array_split(it, parts, axis) for it in (array, packed))
    for source, target in zip(sources, targets, strict=True):
        target[...] = source
    return packed


def to_numpy(tensor: _native.Tensor) -> NDArray:
    _native.check_size(tensor.dtype, tensor.shape)
    array = np.empty(tensor.shape, numpy_dtype(tensor.dtype))
    tensor.copy_into(_bytes_of(array))
    return array


def _bytes_of(packed: NDArray) -> NDArray:
    return packed.reshape(-1).view(np.uint8)
