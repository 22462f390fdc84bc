"""The primitives that are built-in ops, under the same name or nearly."""

from typing import Any

import numpy as np

from ..._map import OPS
from .._translate import RULES, Translator, rule

_ELEMENTWISE = """
    abs acos acosh add asin asinh atan atan2 atanh cbrt ceil clamp clz cos cosh digamma div eq erf
    erf_inv erfc exp exp2 expm1 floor ge gt integer_pow is_finite le lgamma log log1p logistic lt
    max min ne neg nextafter population_count rem rsqrt select_n shift_left shift_right_arithmetic
    shift_right_logical sign sin sinh sqrt square sub tan tanh
"""
_RENAMED = {"add_any": "add", **{it: f"bitwise_{it}" for it in ("and", "or", "xor", "not")}}
_STRUCTURED = """
    bitcast_convert_type cummax cummin cumprod cumsum reduce_window_max reduce_window_min
    reduce_window_sum sort top_k
"""


def taken_by(name: str, params: dict[str, Any]) -> dict[str, Any]:
    """The other parameters are hints for XLA, such as an accuracy."""
    return {it: value for it, value in params.items() if it in OPS[name]._params}


def _elementwise(name: str) -> Any:
    return lambda t, *operands, **params: t.space.map(name, *operands, **taken_by(name, params))


def _structured(name: str) -> Any:
    return lambda t, *operands, **params: t.space.ops(name, *operands, **taken_by(name, params))


RULES.update({it: _elementwise(it) for it in _ELEMENTWISE.split()})
RULES.update({it: _elementwise(op) for it, op in _RENAMED.items()})
RULES.update({it: _structured(it) for it in _STRUCTURED.split()})


@rule("mul", "pow")
def in_dtype_of_result(t: Translator, *operands: Any, **_: Any) -> Any:
    converted = (t.space.convert(it, t.result.dtype) for it in operands)
    return t.space.map(t.equation.primitive.name, *converted)


@rule("round")
def round_(t: Translator, x: Any, *, rounding_method: Any) -> Any:
    return t.space.map("round", x, rounding_method=rounding_method.name)


@rule("convert_element_type")
def convert(t: Translator, x: Any, **_: Any) -> Any:
    return t.space.convert(x, t.result.dtype)


@rule("reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_and", "reduce_or")
def reduction(t: Translator, x: Any, *, axes: Any, **_: Any) -> Any:
    return t.space.op(t.equation.primitive.name, x, axes=axes) if axes else x


@rule("argmax", "argmin")
def position(t: Translator, x: Any, *, axes: Any, index_dtype: Any) -> Any:
    return t.space.op(t.equation.primitive.name, x, axis=axes[0], index_dtype=index_dtype)


@rule("dot_general", "conv_general_dilated")
def product(t: Translator, lhs: Any, rhs: Any, **params: Any) -> Any:
    """JAX allows any dtypes here, and the op only a result that holds its operands."""
    name, result = t.equation.primitive.name, t.result.dtype
    widens = lhs.dtype == rhs.dtype and _kind(lhs.dtype) == _kind(result)
    widens = widens and result.itemsize > lhs.dtype.itemsize
    widest = max([result, lhs.dtype, rhs.dtype], key=lambda it: (_kind(it) == "f", it.itemsize))
    operands = (it if widens else t.space.convert(it, widest) for it in (lhs, rhs))
    params = taken_by(name, {**params, "preferred_element_type": result if widens else None})
    params.pop("precision", None)
    return t.space.convert(t.space.op(name, *operands, **params), result)


def _kind(dtype: np.dtype[Any]) -> str:
    """NumPy has no kind for ``bfloat16``."""
    return dtype.kind if dtype.kind in "biu" else "f"
