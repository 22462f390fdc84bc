"""NumPy's API and the array API standard, on the tiles of the current device.

>>> import tilery.numpy as np
>>> a = np.zeros((2, 3))
>>> a[1, 1:] += np.arange(1, 3)
>>> a.sum(0)
array([0., 1., 2.])

A name that NumPy has and this module lacks is an error that says so. ``docs/numpy.md`` lists the
differences.
"""

import typing as _typing

import numpy as _numpy

from . import _creation, _dtypes, _numerics, _reducing, _searching, fft, linalg, random  # noqa: F401
from ._arranging import NAMES as _FUNCTIONS
from ._array import API_VERSIONS as _API_VERSIONS
from ._array import ndarray as ndarray
from ._functions import lacking as _lacking
from ._ufuncs import BY_NAME as _UFUNCS
from ._ufuncs import ufunc as ufunc

__array_api_version__ = _API_VERSIONS[-1]

# These hold no arrays, or take them off the device to a file or a test.
_NUMPYS_OWN = """
    False_ True_ __version__ array2string bool bool_ broadcast_shapes byte cdouble complex128
    complex64 complexfloating csingle double dtype e errstate euler_gamma exceptions float16 float32
    float64 floating generic get_printoptions geterr half index_exp inexact inf int16 int32 int64
    int8 int_ intc integer intp isdtype issubdtype iterable long longlong nan ndindex newaxis number
    pi printoptions promote_types s_ set_printoptions seterr short signedinteger single testing
    ubyte uint uint16 uint32 uint64 uint8 uintc uintp ulong ulonglong unsignedinteger ushort
"""
_METHODS = """
    all any argmax argmin argpartition argsort choose clip compress conj conjugate cumprod cumsum
    dot max mean min nonzero prod put repeat round searchsorted std sum take trace var
"""


def _writing(of_numpy: _typing.Any) -> _typing.Any:
    def read(given: _typing.Any) -> _typing.Any:
        return _numpy.asarray(given) if isinstance(given, ndarray) else given

    return lambda *args, **kwargs: of_numpy(
        *map(read, args), **{key: read(it) for key, it in kwargs.items()}
    )


def _method(function: _typing.Any) -> _typing.Any:
    def method(self: ndarray, *args: _typing.Any, **kwargs: _typing.Any) -> _typing.Any:
        return function(self, *args, **kwargs)

    method.__doc__ = function.__doc__
    return method


_names = {
    **{it: getattr(module, it) for module in (_creation, _dtypes) for it in module.__all__},
    **{
        it: _writing(getattr(_numpy, it)) for it in ("save", "savetxt", "savez", "savez_compressed")
    },
    **_UFUNCS,
    **_FUNCTIONS,
}
for _name in _METHODS.split():
    setattr(ndarray, _name, _method(_names[_name]))
ndarray.compress = lambda self, condition, axis=None: _names["compress"](condition, self, axis)  # type: ignore[attr-defined]
globals().update(_names)
__all__ = sorted(
    {"fft", "linalg", "ndarray", "random", "ufunc", *_names, *_NUMPYS_OWN.split()} - {"testing"}
)


def __getattr__(name: str) -> _typing.Any:
    if name in _NUMPYS_OWN.split():
        globals()[name] = getattr(_numpy, name)
        return globals()[name]
    raise _lacking(_numpy, name)


def __dir__() -> list[str]:
    return __all__
