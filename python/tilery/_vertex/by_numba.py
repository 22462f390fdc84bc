"""Compiles a vertex with Numba, into a C function that the pool calls without the GIL."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from .._errors import KindError, TraceError, failure
from .._exact import exact
from .cache import Cache
from .context import Context

_OTHER_CHOICES = 'give compile="trace" for NumPy code with no branches, or leave compile out'

# Numba can only call a function whose arguments are written out, so they are filled in here.
_ENTRY = """
def entry(pointers, tile, shard):
    try:
        body({arguments})
    except Exception:
        return 1
    return 0
"""


class Array(NamedTuple):
    """An argument, and which of the pointers it lies at."""

    pointer: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_writable: bool


class Call(NamedTuple):
    """How a function is called, but for its parameters."""

    name: str
    function: Callable[..., Any]
    arrays: Sequence[Array]
    shard_pointers: int
    takes_context: bool


class Kernel:
    """A compiled function, with the values of its parameters.

    Numbers and arrays are passed by pointer, so a new value needs no new code. Other parameters
    are compiled in.
    """

    def __init__(self, call: Call, params: Mapping[str, Any], cache: Cache) -> None:
        self._buffers = {name: _frozen(it) for name, it in params.items() if _is_numeric(it)}
        self._scalars = {name for name in self._buffers if not isinstance(params[name], np.ndarray)}
        self._constants = {name: it for name, it in params.items() if name not in self._buffers}
        forms = [(name, it.shape, it.dtype) for name, it in self._buffers.items()]
        key = (*call.arrays, *forms, frozenset(self._scalars), exact(self._constants))
        self._body, self._entry = cache.get(key, lambda: self._compile(call))
        self.address: int = self._entry.address
        self.parameter_addresses = [it.ctypes.data for it in self._buffers.values()]

    def call(self, arrays: Sequence[Any], context: Context | None) -> None:
        """Calls the same code from Python, which lets an exception out."""
        params = {
            name: it[()] if name in self._scalars else it for name, it in self._buffers.items()
        }
        self._body(*arrays, **params, **self._constants, **({"ctx": context} if context else {}))

    def _compile(self, call: Call) -> tuple[Any, Any]:
        for name in *self._buffers, *self._constants:
            if not name.isidentifier():
                raise failure(KindError, f"a parameter is named {name!r}", "give it a Python name")
        body = numba.njit(boundscheck=True, error_model="numpy", forceinline=True)(call.function)
        scope = {"body": body, "carray": numba.carray, "read_only": _read_only, "Context": Context}

        def named(value: object) -> str:
            scope[name := f"constant_{len(scope)}"] = value
            return name

        def view(array: Array) -> str:
            if array.dtype.kind not in "biu" and array.dtype.itemsize == 2:
                message = f"vertex `{call.name}` has a {array.dtype} array, which Numba lacks"
                raise failure(KindError, message, f"convert it to float32, or {_OTHER_CHOICES}")
            text = f"carray(pointers[{array.pointer}], {array.shape}, {named(array.dtype)})"
            return text if array.is_writable else f"read_only({text})"

        arguments = [view(it) for it in call.arrays]
        for pointer, (name, it) in enumerate(self._buffers.items(), call.shard_pointers):
            element = "[()]" if name in self._scalars else ""
            arguments.append(f"{name}={view(Array(pointer, it.shape, it.dtype, False))}{element}")
        arguments += [f"{name}={named(it)}" for name, it in self._constants.items()]
        arguments += ["ctx=Context(tile, shard)"] * call.takes_context
        exec(_ENTRY.format(arguments=", ".join(arguments)), scope)

        signature = types.int32(types.CPointer(types.voidptr), types.int64, types.int64)
        try:
            with _checking_every_index():
                entry = numba.cfunc(signature)(scope["entry"])
        except NumbaError as error:
            message = f"Numba can't compile vertex `{call.name}`: {error}"
            raise failure(TraceError, message, _OTHER_CHOICES) from None
        if body.nopython_signatures[-1].return_type != types.none:
            message = f"vertex `{call.name}` returns a value, which would be lost"
            raise failure(KindError, message, 'with compile="numba", fill the outputs instead')
        return body, entry


def _is_numeric(value: object) -> bool:
    is_plain = isinstance(value, bool | int | float | np.generic | np.ndarray)
    return is_plain and np.asarray(value).dtype.kind in "biuf"


def _frozen(value: object) -> Any:
    array = np.array(value, order="C")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    array.flags.writeable = False
    return array


@intrinsic  # type: ignore[untyped-decorator]
def _read_only(typing_context: Any, array: Any) -> Any:
    """The same array, to which no write compiles. Other arrays may share an input's memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0]

    return array.copy(readonly=True)(array), generate


@contextlib.contextmanager
def _checking_every_index() -> Iterator[None]:
    """Covers the helpers and the NumPy functions that are compiled along with a vertex."""
    with global_compiler_lock:
        before, numba.config.BOUNDSCHECK = numba.config.BOUNDSCHECK, 1
        try:
            yield
        finally:
            numba.config.BOUNDSCHECK = before
