"""NumPy's ufuncs, as ops."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _params
from .._array import LoopIndex
from .array import IMPLEMENTED, GlobalArray, lift

# A ufunc's name, and that of its op where it differs.
_OPS = """add subtract:sub multiply:mul negative:neg positive:copy absolute:abs sign square fmod:rem
    maximum:max minimum:min equal:eq not_equal:ne less:lt less_equal:le greater:gt greater_equal:ge
    invert:bitwise_not bitwise_and bitwise_or bitwise_xor left_shift:shift_left"""
# These take integers as the floats that NumPy would choose.
_FLOAT_OPS = """sqrt cbrt exp exp2 expm1 log log1p sin cos tan sinh cosh tanh nextafter fabs:abs
    arcsin:asin arccos:acos arctan:atan arctan2:atan2 arcsinh:asinh arccosh:acosh arctanh:atanh
    isfinite:is_finite"""
_LOGICAL_OPS = """logical_and:bitwise_and logical_or:bitwise_or logical_xor:bitwise_xor
    logical_not:bitwise_not"""
_REDUCTIONS = "add:sum multiply:prod maximum:max minimum:min logical_and:all logical_or:any"


def _table(text: str) -> list[tuple[np.ufunc, str]]:
    entries = (entry.split(":") for entry in text.split())
    return [(getattr(np, names[0]), names[-1]) for names in entries]


def _operands(given: tuple[Any, ...]) -> list[Any]:
    """Arrays become global ones, so that Python's operators reach their methods."""
    leader = next(it for it in given if isinstance(it, GlobalArray))
    numbers = [_params.number(it) for it in given]
    return [
        number if number is not None else it if isinstance(it, LoopIndex) else lift(leader, it)[1]
        for it, number in zip(given, numbers, strict=True)
    ]


def _as_float(x: Any) -> Any:
    is_whole = isinstance(x, GlobalArray) and x.dtype.kind in "biu"
    return x.astype(np.result_type(x.dtype, np.float16)) if is_whole else x


def _as_bool(x: Any) -> Any:
    return x.astype(bool) if isinstance(x, GlobalArray | LoopIndex) else bool(x)


def _op(name: str, convert: Callable[[Any], Any] = lambda x: x) -> Callable[..., Any]:
    def run(*given: Any) -> Any:
        operands = [convert(it) for it in given]
        return next(it for it in operands if isinstance(it, GlobalArray))._op(name, *operands)

    return run


def _rounding(name: str) -> Callable[[GlobalArray], GlobalArray]:
    return lambda x: x if x.dtype.kind in "biu" else x._op(name, x)


def _trunc(x: GlobalArray) -> GlobalArray:
    return x._op("select", x < 0, _rounding("ceil")(x), _rounding("floor")(x))


_COMPOSED: dict[np.ufunc, Callable[..., Any]] = {
    np.true_divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.right_shift: operator.rshift,
    np.matmul: operator.matmul,
    np.floor: _rounding("floor"),
    np.ceil: _rounding("ceil"),
    np.trunc: _trunc,
    np.rint: lambda x: _as_float(x).round(),
    np.reciprocal: lambda x: x._op("div", 1, x),
    np.log2: lambda x: np.log(x) / math.log(2),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(_as_float(x)) == math.inf,
    **{ufunc: _op(name) for ufunc, name in _table(_OPS)},
    **{ufunc: _op(name, _as_float) for ufunc, name in _table(_FLOAT_OPS)},
    **{ufunc: _op(name, _as_bool) for ufunc, name in _table(_LOGICAL_OPS)},
}


def _call(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *given: function(*_operands(given))


def _reduce(name: str) -> Callable[..., Any]:
    return lambda x, axis=0, keepdims=False: getattr(x, name)(axis, keepdims=keepdims)


for _ufunc, _function in _COMPOSED.items():
    IMPLEMENTED[_ufunc, "__call__"] = _call(_function)
for _ufunc, _name in _table(_REDUCTIONS):
    IMPLEMENTED[_ufunc, "reduce"] = _reduce(_name)
IMPLEMENTED[np.add, "accumulate"] = lambda x, axis=0: x.cumsum(axis)
IMPLEMENTED[np.multiply, "accumulate"] = lambda x, axis=0: x.cumprod(axis)
