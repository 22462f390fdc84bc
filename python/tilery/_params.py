"""Parameters of ops and vertices, as the plain data that the native module takes."""

import enum
import itertools
from typing import Any

import numpy as np

from . import _native
from ._errors import ArgumentError, KindError, failure
from ._host import as_array, dtype_name

Number = bool | int | float

_DEEPEST = 8
_LONGEST = 256
_NAMING_DTYPES = _native.dtype_params()


def number(value: object) -> Number | None:
    """The value as a plain number, if it is one. NumPy's scalars and 0-d arrays count."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = as_array(value).item() if isinstance(value, np.ndarray) else value.item()
    if isinstance(value, int) and abs(value) > 2**1023:
        raise failure(KindError, "the number doesn't fit any dtype", "use a smaller one")
    return value if isinstance(value, Number) else None


def of_op(params: dict[str, Any]) -> dict[str, Any]:
    """A built-in op's parameters. A string names the same dtype here as in any other call."""
    return {
        name: dtype_name(it) if name in _NAMING_DTYPES and isinstance(it, str) else plain(it)
        for name, it in params.items()
    }


def plain(value: Any, depth: int = 0) -> Any:
    """The value as ``None``, a number, a string or a list of those. A dtype becomes its name."""
    if value is None or isinstance(value, str):
        return value
    if (scalar := number(value)) is not None:
        return scalar
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.dtype | type):
        return dtype_name(value)
    if isinstance(value, tuple | list | range | np.ndarray) and depth < _DEEPEST:
        items = list(itertools.islice(value, _LONGEST + 1))
        if len(items) > _LONGEST:
            message = f"a parameter has more than {_LONGEST} entries"
            raise failure(ArgumentError, message, "pass arrays as operands")
        return [plain(item, depth + 1) for item in items]
    raise failure(
        KindError,
        f"a parameter can't be a {type(value).__name__}",
        "parameters are fixed numbers, strings, dtypes and tuples; pass arrays as operands",
    )
