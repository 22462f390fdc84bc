"""Views, and the functions that join, repeat or pick elements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._array import Value, device_of
from .._dispatch import IMPLEMENTED
from .._errors import ArgumentError, failure
from ._array import apply, as_global, listed, ndarray
from ._creation import arange, asarray, mgrid
from ._functions import function, taking, viewing

_VIEWS = """
    array_split broadcast_to diagonal dsplit expand_dims fliplr flipud hsplit matrix_transpose
    moveaxis rollaxis rot90 split squeeze swapaxes transpose vsplit
"""
_OF_GLOBAL_ARRAYS = "diag flatnonzero pad roll take_along_axis tile tril triu"
_JOINS = "column_stack hstack vstack"

NAMES: dict[str, Any] = {
    **{it: viewing(getattr(np, it)) for it in _VIEWS.split()},
    **{it: function(IMPLEMENTED[getattr(np, it)], it) for it in _OF_GLOBAL_ARRAYS.split()},
    "permute_dims": viewing(np.transpose, "permute_dims"),
}


def public(made: Callable[..., Any]) -> Callable[..., Any]:
    NAMES[made.__name__] = made
    return made


def _join(name: str) -> Callable[..., Any]:
    def join(tup: Any, *, dtype: Any = None) -> Any:
        joined = IMPLEMENTED[getattr(np, name)]([as_global(it) for it in tup])
        return joined if dtype is None else joined.astype(dtype)

    return function(join, name, arrays=0)


NAMES.update({it: _join(it) for it in _JOINS.split()})


@public
@taking(0)
def concatenate(arrays: Any, /, axis: Any = 0, *, dtype: Any = None) -> Any:
    joined = IMPLEMENTED[np.concatenate]([as_global(it) for it in arrays], axis)
    return joined if dtype is None else joined.astype(dtype)


@public
@taking(0)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    joined = IMPLEMENTED[np.stack]([as_global(it) for it in arrays], axis)
    return joined if dtype is None else joined.astype(dtype)


NAMES["concat"] = concatenate


@public
def dstack(tup: Any) -> Any:
    """Joins arrays along their third axis."""
    return concatenate([NAMES["atleast_3d"](it) for it in tup], 2)


@public
def block(arrays: Any) -> Any:
    """Joins the arrays of nested lists, the innermost along the last axis."""

    def depth(item: Any) -> int:
        return 1 + depth(item[0]) if isinstance(item, list) else 0

    def joined(item: Any, rank: int) -> Any:
        if not isinstance(item, list):
            made = asarray(item)
            return made.reshape((1,) * (rank - made.ndim) + made.shape)
        return concatenate([joined(it, rank) for it in item], -depth(item))

    return joined(arrays, depth(arrays))


def _at_least(of_numpy: Callable[..., Any]) -> Callable[..., Any]:
    one = viewing(of_numpy)
    return lambda *arrays: one(*arrays) if len(arrays) == 1 else tuple(map(one, arrays))


NAMES.update({f"atleast_{it}d": _at_least(getattr(np, f"atleast_{it}d")) for it in (1, 2, 3)})


@public
def reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    """The elements in another shape: a view if NumPy's would be, and otherwise a copy."""
    return asarray(a).reshape(listed(shape), order=order, copy=copy)


@public
def ravel(a: Any, order: str = "C") -> Any:
    """The elements as a vector."""
    return asarray(a).ravel(order)


@public
def flip(m: Any, axis: Any = None) -> Any:
    """A view with some axes reversed, or all."""
    return asarray(m)._viewed(lambda it: np.flip(it, axis) if it.ndim else it)


@public
def unstack(x: Any, /, *, axis: int = 0) -> Any:
    """A view of each slice along an axis."""
    moved = NAMES["moveaxis"](x, axis, 0)
    return tuple(moved[at, ...] for at in range(len(moved)))


@public
def broadcast_arrays(*args: Any) -> Any:
    """Views of one shape."""
    arrays = [asarray(it) for it in args]
    shape = np.broadcast_shapes(*(it.shape for it in arrays))
    return tuple(it if it.shape == shape else NAMES["broadcast_to"](it, shape) for it in arrays)


@public
def real(val: Any) -> Any:
    """The real part, as a view."""
    return (val if isinstance(val, ndarray) else asarray(val)).real


@public
def imag(val: Any) -> Any:
    """The imaginary part, as a view."""
    return (val if isinstance(val, ndarray) else asarray(val)).imag


@public
@function
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    return a.repeat(listed(repeats), axis)


@public
@function
def take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Any:
    if mode != "raise":
        length, indices = a.size if axis is None else a.shape[axis], as_global(indices)
        indices = indices % length if mode == "wrap" else indices.clip(0, length - 1)
    return a.take(indices, axis)


@public
@taking(2)
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return np.concatenate([arr, values], axis)


@public
@function
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    array = arr.ravel() if axis is None else arr
    kept = np.delete(
        np.arange(array.shape[axis or 0]), np.asarray(obj) if isinstance(obj, Value) else obj
    )
    return array.take(kept, axis or 0)


@public
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    """A copy with values before some positions, which are read."""
    array, axis = (ravel(arr), 0) if axis is None else (asarray(arr), axis)
    places, new = np.asarray(obj), asarray(values, array.dtype)
    if not places.ndim:
        new = NAMES["moveaxis"](new.reshape((1,) * (array.ndim - new.ndim) + new.shape), 0, axis)
    length = array.shape[axis]
    count = new.shape[axis] if not places.ndim else places.size
    order = np.insert(np.arange(length), places, length + np.arange(count))
    shape = [count if at == axis % array.ndim else it for at, it in enumerate(array.shape)]
    return take(concatenate([array, NAMES["broadcast_to"](new, shape)], axis), order, axis)


@public
@taking(2)
def compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    return a.take(np.flatnonzero(condition), axis)


@public
@taking(2)
def extract(condition: Any, arr: Any) -> Any:
    return arr.take(np.flatnonzero(condition))


@public
def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    """``x`` where the condition holds and ``y`` elsewhere, or with neither, ``nonzero``."""
    if x is None and y is None:
        return np.nonzero(asarray(condition))
    if x is None or y is None:
        raise failure(ArgumentError, "where: it has only one of x and y", "give both, or neither")
    device = device_of([condition, x, y])
    return apply("where", (as_global(condition, device), x, y), device)


@public
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """The choice for the first condition that holds."""
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


@public
def choose(a: Any, choices: Any) -> Any:
    """For each element of ``a``, that of the choice that it numbers."""
    which, *cases = broadcast_arrays(a, *choices)
    return NAMES["take_along_axis"](stack(cases), which[None], 0)[0]


@public
def copyto(dst: ndarray, src: Any, casting: Any = None, where: Any = True) -> None:
    """Writes ``src`` to ``dst``, where the mask holds."""
    dst[...] = src if where is True else NAMES["where"](where, dst._cast(src), dst)


@public
def putmask(a: ndarray, /, mask: Any, values: Any) -> None:
    """Writes where the mask holds. The values repeat to fill the array's shape."""
    copyto(a, resize(values, a.shape), where=mask)


@public
def place(arr: ndarray, mask: Any, vals: Any) -> None:
    """Writes the values in turn where the mask holds."""
    chosen: Any = asarray(mask, bool)
    arr[chosen] = resize(vals, int(np.count_nonzero(chosen)))


@public
def piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    """Each function or number where its condition holds. One more is for everywhere else."""
    array = asarray(x)
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    pieces = [it(array) if callable(it) else it for it in funclist]
    rest = pieces.pop() if len(pieces) > len(conditions) else 0
    return select(conditions[::-1], pieces[::-1], rest).astype(array.dtype)


@public
def ndenumerate(arr: Any) -> Any:
    """Each index, with its element."""
    array = asarray(arr)
    return ((index, array[index]) for index in np.ndindex(array.shape))


@public
def vectorize(pyfunc: Callable[..., Any], otypes: Any = None) -> Callable[..., Any]:
    """A function that calls ``pyfunc`` on one element after another, each still on the tiles."""

    def each(*args: Any) -> Any:
        arrays = broadcast_arrays(*args)
        results = [pyfunc(*it) for it in zip(*(it.flat for it in arrays), strict=True)]
        return asarray(results, otypes[0] if otypes else None).reshape(arrays[0].shape)

    return each


@public
def put(a: ndarray, ind: Any, v: Any) -> None:
    """Writes values at positions in the flattened array."""
    a.flat[ind] = v


@public
def put_along_axis(arr: ndarray, indices: Any, values: Any, axis: int) -> None:
    """Writes values where ``take_along_axis`` reads."""
    key = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    arr[tuple(key)] = values


@public
def fill_diagonal(a: ndarray, val: Any) -> None:
    """Writes to the main diagonal."""
    a[(arange(min(a.shape), device=a.device),) * a.ndim] = val


@public
def diag_indices(n: int, ndim: int = 2) -> Any:
    """The index of the main diagonal."""
    return (arange(n),) * ndim


@public
def triu_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    """The index of the upper triangle."""
    return np.nonzero(arange(n)[:, None] + k <= arange(n if m is None else m))


@public
def tril_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    """The index of the lower triangle."""
    return np.nonzero(arange(n)[:, None] + k >= arange(n if m is None else m))


NAMES.update(
    diag_indices_from=lambda arr: diag_indices(len(arr), arr.ndim),
    triu_indices_from=lambda arr, k=0: triu_indices(len(arr), k, arr.shape[1]),
    tril_indices_from=lambda arr, k=0: tril_indices(len(arr), k, arr.shape[1]),
)


@public
@function
def diagflat(v: Any, k: int = 0) -> Any:
    return np.diag(v.ravel(), k)


@public
@function
def resize(a: Any, new_shape: Any) -> Any:
    size = int(np.prod(new_shape))
    return np.tile(a.ravel(), -(-size // max(a.size, 1)))[:size].reshape(new_shape)


class _Joiner:
    """``r_`` or ``c_``."""

    def __init__(self, join: Callable[..., Any]) -> None:
        self._join = join

    def __getitem__(self, key: Any) -> Any:
        parts = (
            mgrid[it] if isinstance(it, slice) else NAMES["atleast_1d"](it)
            for it in (key if isinstance(key, tuple) else [key])
        )
        return self._join(list(parts))


NAMES.update(r_=_Joiner(concatenate), c_=_Joiner(NAMES["column_stack"]))
