"""The element-wise functions, with the methods of NumPy's ufuncs."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array import UFUNCS, Value, device_of, run_map
from .._dispatch import IMPLEMENTED
from .._errors import KindError, UnsupportedError, failure
from ._array import apply, as_global, ndarray, stored, wrapped
from ._functions import floating

_REDUCTIONS = {
    **{"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"},
    **{"logical_and": "all", "logical_or": "any"},
}
_BITWISE = {"bitwise_and": "reduce_and", "bitwise_or": "reduce_or"}
_RUNNING = {
    "maximum": "cummax",
    "minimum": "cummin",
    "logical_and": "cummin",
    "logical_or": "cummax",
}
_MERGES = {
    "add": "add",
    "subtract": "add",
    "multiply": "multiply",
    "maximum": "max",
    "minimum": "min",
}


class ufunc:
    """An element-wise function. On plain numbers alone it is NumPy's, and gives a NumPy scalar."""

    __module__ = "tilery.numpy"

    def __init__(self, of_numpy: np.ufunc, work: Callable[..., Any] | None = None) -> None:
        self._of_numpy, self._work = of_numpy, work
        self.__name__, self.nin, self.nout = of_numpy.__name__, of_numpy.nin, of_numpy.nout
        self._name = "abs" if of_numpy is np.abs else self.__name__
        self.__doc__ = f"NumPy's ``{self.__name__}``, on the tiles."
        names = ["x"] if self.nin == 1 else ["x1", "x2"]
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(it, inspect.Parameter.POSITIONAL_ONLY) for it in names]
            + [inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)]
        )

    def __call__(
        self,
        *args: Any,
        out: Any = None,
        where: Any = True,
        dtype: Any = None,
        casting: Any = "same_kind",
    ) -> Any:
        operands, outputs = (
            args[: self.nin],
            args[self.nin :] or (out if isinstance(out, tuple) else (out,)),
        )
        if len(operands) != self.nin or len(outputs) > self.nout:
            raise failure(
                KindError, f"{self.__name__}: it got {len(args)} arguments", f"give {self.nin}"
            )
        if outputs[0] is None and all(
            isinstance(it, int | float | complex | np.generic) for it in operands
        ):
            return self._of_numpy(*operands, dtype=dtype)
        result = self._result(operands, dtype)
        if where is not True:
            result = apply(
                "where", (where, result, 0 if outputs[0] is None else outputs[0]), result.device
            )
        return result if outputs[0] is None else stored(result, outputs[0], casting)

    def _result(self, operands: Any, dtype: Any = None) -> Any:
        device = device_of(operands)
        if dtype is not None:
            operands = [as_global(it, device).astype(dtype) for it in operands]
        elif not any(isinstance(it, Value) for it in operands):
            operands = [
                it
                if isinstance(it, int | float | complex) and any(map(np.ndim, operands))
                else as_global(it)
                for it in operands
            ]
        if self._work is not None:
            return wrapped(
                self._work(
                    *(
                        it
                        if isinstance(it, int | float) and self.nin > 1
                        else as_global(it, device)
                        for it in operands
                    )
                )
            )
        return apply(self._name, operands, device)

    def outer(self, a: Any, b: Any, /, **options: Any) -> Any:
        """The function of each element of ``a`` with each of ``b``."""
        left, right = as_global(a, device_of([a, b])), as_global(b, device_of([a, b]))
        return self(left.reshape(left.shape + (1,) * right.ndim), right, **options)

    def reduce(
        self, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        """Merges the elements along some axes."""
        x = as_global(array) if dtype is None else as_global(array).astype(dtype)
        if self._name in _BITWISE:
            axes = np.lib.array_utils.normalize_axis_tuple(
                range(x.ndim) if axis is None else axis, x.ndim
            )
            result = run_map(_BITWISE[self._name], [x], {"axes": list(axes)})[0]
            result = np.expand_dims(result, axes) if keepdims else result
        else:
            options = {"dtype": dtype} if self._name in ("add", "multiply") else {}
            result = getattr(x, self._among(_REDUCTIONS, "reduce"))(
                axis, keepdims=keepdims, **options
            )
        return wrapped(result) if out is None else stored(wrapped(result), out)

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
        """The running result along an axis."""
        x = as_global(array).astype(bool) if self._name.startswith("logical") else as_global(array)
        if self._name in ("add", "multiply"):
            result = getattr(x, f"cum{_REDUCTIONS[self._name]}")(axis, dtype)
        else:
            result = run_map(
                self._among(_RUNNING, "accumulate"), [x.astype(dtype or x.dtype)], {"axis": axis}
            )[0]
        return wrapped(result) if out is None else stored(wrapped(result), out)

    def at(self, a: ndarray, indices: Any, b: Any, /) -> None:
        """Merges ``b`` into ``a[indices]`` in place. An index that repeats counts each time."""
        merge, value = self._among(_MERGES, "at"), a._cast(b)
        keys = indices if isinstance(indices, tuple) else (indices,)
        selected = a.array.at[tuple(it.array if isinstance(it, ndarray) else it for it in keys)]
        a[...] = getattr(selected, merge)(-value if self._name == "subtract" else value)

    def __getattr__(self, name: str) -> Any:
        if name == "identity":
            return self._of_numpy.identity
        raise AttributeError(
            f"tilery.numpy.{self.__dict__.get('__name__')} has no attribute {name!r}"
        )

    def _among(self, table: dict[str, str], method: str) -> str:
        if self._name not in table:
            message = f"numpy.{self.__name__}.{method} doesn't run on the tiles"
            raise failure(UnsupportedError, message, f"these have it: {', '.join(table)}")
        return table[self._name]

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"


def _modf(x: Any) -> Any:
    whole = np.trunc(floating(x))
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


_COMPOSED: dict[np.ufunc, Callable[..., Any]] = {
    np.matmul: lambda a, b: a @ b,
    np.divmod: divmod,
    np.modf: _modf,
    np.ldexp: lambda x, power: x * np.exp2(as_global(power).astype(floating(as_global(x)).dtype)),
    np.bitwise_count: lambda x: run_map("population_count", [abs(x)], {})[0].astype(np.uint8),
    **{it: IMPLEMENTED[it, "__call__"] for it in (np.conjugate, np.radians, np.degrees)},
}
_BY_NUMPY = {it: ufunc(it, work) for it, work in _COMPOSED.items()}
_BY_NUMPY.update(
    {it: ufunc(it) for it in (getattr(np, name) for name in UFUNCS if name != "where")}
)

BY_NAME = {
    name: _BY_NUMPY[it]
    for name, it in vars(np).items()
    if isinstance(it, np.ufunc) and it in _BY_NUMPY
}
"""Under each of NumPy's names for them, which include those of the array API standard."""
