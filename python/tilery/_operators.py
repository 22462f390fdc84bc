"""NumPy's operators, as compositions of ops."""

from typing import Any, Self

import numpy as np
import numpy.typing as npt

from ._errors import KindError, failure


class Operators:
    """Operators follow NumPy, so ``//`` and ``%`` round down, but dtypes are never promoted."""

    __slots__ = ()
    # Makes NumPy's arrays and scalars leave their operators to us.
    __array_priority__ = 100

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        raise NotImplementedError

    def _op(self, name: str, *operands: Any, **params: Any) -> Any:
        """Runs a built-in op on this value's device."""
        raise NotImplementedError

    def _operand(self, other: Any) -> Any:
        """``other``, or if it is a number, a scalar of this dtype that every tile knows."""
        raise NotImplementedError

    def astype(self, dtype: npt.DTypeLike) -> Any:
        """The values in another dtype, as ``ops.convert_element_type`` gives them."""
        return self._op("convert_element_type", self, new_dtype=dtype)

    def __add__(self, other: Any) -> Any:
        return self._op("add", self, other)

    def __radd__(self, other: Any) -> Any:
        return self._op("add", other, self)

    def __sub__(self, other: Any) -> Any:
        return self._op("sub", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._op("sub", other, self)

    def __mul__(self, other: Any) -> Any:
        return self._op("mul", self, other)

    def __rmul__(self, other: Any) -> Any:
        return self._op("mul", other, self)

    def __truediv__(self, other: Any) -> Any:
        return self._true_divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._true_divide(other, self)

    def __floordiv__(self, other: Any) -> Any:
        return self._floor_divide(self, self._operand(other))

    def __rfloordiv__(self, other: Any) -> Any:
        return self._floor_divide(self._operand(other), self)

    def __mod__(self, other: Any) -> Any:
        return self._modulo(self, self._operand(other))

    def __rmod__(self, other: Any) -> Any:
        return self._modulo(self._operand(other), self)

    def __pow__(self, other: Any) -> Any:
        if type(other) is int and abs(other) < 2**31:
            return self._op("integer_pow", self, y=other)
        return self._op("pow", self, other)

    def __rpow__(self, other: Any) -> Any:
        return self._op("pow", other, self)

    def __and__(self, other: Any) -> Any:
        return self._op("bitwise_and", self, other)

    def __rand__(self, other: Any) -> Any:
        return self._op("bitwise_and", other, self)

    def __or__(self, other: Any) -> Any:
        return self._op("bitwise_or", self, other)

    def __ror__(self, other: Any) -> Any:
        return self._op("bitwise_or", other, self)

    def __xor__(self, other: Any) -> Any:
        return self._op("bitwise_xor", self, other)

    def __rxor__(self, other: Any) -> Any:
        return self._op("bitwise_xor", other, self)

    def __lshift__(self, other: Any) -> Any:
        return self._op("shift_left", self, other)

    def __rlshift__(self, other: Any) -> Any:
        return self._op("shift_left", other, self)

    def __rshift__(self, other: Any) -> Any:
        return self._shift_right(self, other)

    def __rrshift__(self, other: Any) -> Any:
        return self._shift_right(other, self)

    def __neg__(self) -> Any:
        return self._op("neg", self)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Any:
        return self._op("abs", self)

    def __invert__(self) -> Any:
        return self._op("bitwise_not", self)

    def __eq__(self, other: Any) -> Any:
        return NotImplemented if _is_foreign(other) else self._op("eq", self, other)

    def __ne__(self, other: Any) -> Any:
        return NotImplemented if _is_foreign(other) else self._op("ne", self, other)

    def __lt__(self, other: Any) -> Any:
        return self._op("lt", self, other)

    def __le__(self, other: Any) -> Any:
        return self._op("le", self, other)

    def __gt__(self, other: Any) -> Any:
        return self._op("gt", self, other)

    def __ge__(self, other: Any) -> Any:
        return self._op("ge", self, other)

    def _is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    def _shift_right(self, x: Any, by: Any) -> Any:
        unsigned = self.dtype.kind == "u"
        return self._op("shift_right_logical" if unsigned else "shift_right_arithmetic", x, by)

    def _true_divide(self, x: Any, y: Any) -> Any:
        if self._is_integer():
            message = f"/ would turn {self.dtype} into floats, and dtypes are never promoted"
            raise failure(KindError, message, "use // or ops.div, or convert with astype first")
        return self._op("div", x, y)

    def _modulo(self, x: Any, y: Any) -> Any:
        remainder = self._op("rem", x, y)
        return self._op("select", _differ_in_sign(remainder, y), remainder + y, remainder)

    def _floor_divide(self, x: Any, y: Any) -> Any:
        remainder = self._op("rem", x, y)
        quotient = self._op("div", x, y)
        if not self._is_integer():
            # The rounded quotient can land on the wrong side of an integer, as 1 / 0.1 does.
            exact = self._op("round", (x - remainder) / y)
            quotient = self._op("select", y == 0, quotient, exact)
        return quotient - _differ_in_sign(remainder, y).astype(self.dtype)


def _differ_in_sign(x: Any, y: Any) -> Any:
    return ((x < 0) & (y > 0)) | ((x > 0) & (y < 0))


def _is_foreign(other: object) -> bool:
    """Whether ``==`` should simply be false, as ``x == None`` and ``x in ["a"]`` expect."""
    return other is None or isinstance(other, str)
