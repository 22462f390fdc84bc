"""The interpreter that turns a jaxpr, JAX's record of a trace, into Tilery's calls."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal, jaxprs_in_params
from jax.interpreters import partial_eval

from .._array import Value
from .._device import scope
from .._errors import TRANSLATED_LINE, TileryError, UnsupportedError, failure, user_line
from .._host import dtype_name
from . import _internals
from ._spaces import Space
from ._values import Function, Pair, zeros

RULES: dict[str, Callable[..., Any]] = {}
"""By primitive: a function of the ``Translator``, the operands and the parameters."""
DEFINITIONS: dict[str, Callable[..., Any]] = dict(_internals.DEFINITIONS)
"""By primitive: a JAX function that computes it from simpler ones."""
ON_PAIRS: dict[str, Callable[..., Any]] = {}
"""By primitive: the rule for when an operand or a result is complex."""
TAKING_KEYS: set[str] = set()
"""The rules that take random keys as they are stored. Others see one word of a key at a time."""


def rule(*names: str, takes_keys: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES.update(dict.fromkeys(names, function))
        TAKING_KEYS.update(names if takes_keys else ())
        return function

    return register


def definition(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        DEFINITIONS.update(dict.fromkeys(names, function))
        return function

    return register


class Translator:
    """Makes the calls of jaxprs in one space. A rule gets one that knows its equation."""

    def __init__(self, space: Space, equation: Any = None) -> None:
        self.space, self.equation = space, equation
        self._is_for_parts = False

    @property
    def result(self) -> Any:
        """The type of the equation's first result."""
        aval = self.equation.outvars[0].aval
        return aval.update(dtype=np.finfo(aval.dtype).dtype) if self._is_for_parts else aval

    def for_parts(self) -> "Translator":
        """One for a rule that is applied to the parts of complex numbers."""
        made = Translator(self.space, self.equation)
        made._is_for_parts = True
        return made

    def call(self, jaxpr: Any, operands: Sequence[Any]) -> list[Any]:
        """The results of a jaxpr, closed or not."""
        values: dict[Any, Any] = {}
        if isinstance(jaxpr, ClosedJaxpr):
            jaxpr, constants = jaxpr.jaxpr, jaxpr.consts
            for variable, data in zip(jaxpr.constvars, constants, strict=True):
                values[variable] = self._constant(data, variable.aval)
        values.update(zip(jaxpr.invars, operands, strict=True))

        def value(atom: Any) -> Any:
            return (
                self._constant(atom.val, atom.aval) if isinstance(atom, Literal) else values[atom]
            )

        for equation in jaxpr.eqns:
            with _located(equation):
                results = Translator(self.space, equation)._apply(list(map(value, equation.invars)))
            values.update(zip(equation.outvars, results, strict=True))
        return list(map(value, jaxpr.outvars))

    def inline(self, function: Callable[..., Any], operands: Sequence[Any]) -> list[Any]:
        """The results of a JAX function of values of this space."""
        shapes = [jax.ShapeDtypeStruct(self.space.shape(it), it.dtype) for it in operands]
        return self._inline(function, operands, shapes)

    def _inline(self, function: Any, operands: Sequence[Any], shapes: Sequence[Any]) -> list[Any]:
        jaxpr = pruned(jax.make_jaxpr(function)(*shapes))
        check_supported(jaxpr.jaxpr)
        return self.call(jaxpr, operands)

    def _apply(self, operands: list[Any]) -> list[Any]:
        equation = self.equation
        name, avals = equation.primitive.name, [it.aval for it in equation.invars]
        if equation.outvars and all(_holds_nothing(it.aval) for it in equation.outvars):
            return [self._constant(None, it.aval) for it in equation.outvars]
        if name in DEFINITIONS:
            shapes = [jax.ShapeDtypeStruct(it.shape, it.dtype) for it in avals]
            defined = functools.partial(DEFINITIONS[name], **equation.params)
            return self._inline(defined, operands, shapes)
        if name not in TAKING_KEYS and any(map(is_key, avals)):
            return self.inline(_word_by_word(equation), operands)
        rules = ON_PAIRS if _is_on_pairs(equation) else RULES
        results = rules[name](self, *operands, **equation.params)
        return results if isinstance(results, list) else [results]

    def _constant(self, data: Any, aval: Any) -> Any:
        if _holds_nothing(aval):
            stored = _internals.stored(aval)
            dtype = np.dtype(bool) if aval.dtype == jax.dtypes.float0 else stored.dtype
            return zeros(dtype, stored.shape)
        if is_complex(aval):
            part, whole = (
                aval.update(dtype=np.finfo(aval.dtype).dtype),
                data if isinstance(data, Value) else np.asarray(data),
            )
            return Pair(self._constant(np.real(whole), part), self._constant(np.imag(whole), part))
        if isinstance(data, Value):
            return self.space.convert(self.space.constant(data), aval.dtype)
        array = (
            np.asarray(jax.random.key_data(data)) if is_key(aval) else np.asarray(data, aval.dtype)
        )
        if array.size == 1:
            return self.space.broadcast(array.ravel()[0], array.shape)
        return self.space.constant(array)


def is_key(aval: Any) -> bool:
    return bool(jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key))


def is_complex(aval: Any) -> bool:
    return getattr(getattr(aval, "dtype", None), "kind", None) == "c"


def _is_on_pairs(equation: Any) -> bool:
    return any(is_complex(it.aval) for it in (*equation.invars, *equation.outvars))


def _holds_nothing(aval: Any) -> bool:
    """It is empty, or the derivative of integers."""
    return bool(aval.dtype == jax.dtypes.float0 or 0 in aval.shape)


def _word_by_word(equation: Any) -> Callable[..., Any]:
    """An op that moves or compares keys, as one on the words that they are stored in."""
    axes = [-1 if is_key(it.aval) else None for it in equation.invars]
    params = {it: None if it == "fill_value" else value for it, value in equation.params.items()}
    each = jax.vmap(functools.partial(equation.primitive.bind, **params), axes, -1)
    merge = {"eq": jax.numpy.all, "ne": jax.numpy.any}.get(equation.primitive.name)
    return each if merge is None else lambda *operands: merge(each(*operands), -1)


@contextlib.contextmanager
def _located(equation: Any) -> Iterator[None]:
    """Gives the calls within it the equation's line and scopes."""
    token = TRANSLATED_LINE.set(_internals.user_line(equation) or TRANSLATED_LINE.get())
    try:
        with contextlib.ExitStack() as scopes:
            for name in filter(None, str(equation.source_info.name_stack).split("/")):
                scopes.enter_context(scope(name.replace("()", "")))
            yield
    finally:
        TRANSLATED_LINE.reset(token)


def pruned(closed: ClosedJaxpr) -> ClosedJaxpr:
    """Without the equations that nothing uses, as XLA would have it."""
    wanted = [True] * len(closed.out_avals)
    jaxpr, _ = partial_eval.dce_jaxpr(closed.jaxpr, wanted, instantiate=True)
    return ClosedJaxpr(jaxpr, closed.consts)


def check_supported(jaxpr: Any) -> None:
    """Raises one error for all that Tilery lacks."""
    first_uses: dict[str, tuple[str, int]] = {}
    for lack, line in _lacks(jaxpr, user_line()):
        first_uses.setdefault(lack, line)
    if first_uses:
        listed = "".join(f"\n  {it}, at {file}:{line}" for it, (file, line) in first_uses.items())
        remedy = "compute those parts outside the function, and pass in their results"
        raise failure(
            UnsupportedError, f"jit: the function uses what Tilery lacks:{listed}", remedy
        )


def _lacks(jaxpr: Any, outer: tuple[str, int]) -> Iterator[tuple[str, tuple[str, int]]]:
    yield from ((lack, outer) for lack in _lacking_types([*jaxpr.constvars, *jaxpr.invars]))
    for equation in jaxpr.eqns:
        name, line = equation.primitive.name, _internals.user_line(equation) or outer
        if name not in RULES and name not in DEFINITIONS:
            yield f"the primitive {name}", line
        elif name in RULES and name not in ON_PAIRS and _is_on_pairs(equation):
            yield f"the primitive {name} on complex numbers", line
        elif name == "scatter" and equation.params["update_jaxpr"] is not None:
            yield "the primitive scatter with a function, from at[...].apply", line
        yield from ((lack, line) for lack in _lacking_types(equation.outvars))
        for inner in _inner_jaxprs(equation):
            yield from _lacks(inner, line)


def _inner_jaxprs(equation: Any) -> Sequence[Any]:
    """Those that will run."""
    params = equation.params
    if equation.primitive.name == "custom_linear_solve":
        return [params["jaxprs"].solve.jaxpr]
    if params.get("branches_platforms"):
        return [params["branches"][our_platform(params["branches_platforms"])].jaxpr]
    return list(jaxprs_in_params(params))


def our_platform(choices: Sequence[Sequence[str] | None]) -> int:
    """Of the branches for different backends, the default one or else the CPU's."""
    ranks = [0 if it is None else 1 if "cpu" in it else 2 for it in choices]
    return ranks.index(min(ranks))


def _lacking_types(variables: Sequence[Any]) -> Iterator[str]:
    for variable in variables:
        if not isinstance(variable.aval, jax.core.ShapedArray):
            yield f"values of type {variable.aval}"
        elif not is_complex(variable.aval) and not _has_dtype(variable.aval.dtype):
            yield f"the dtype {variable.aval.dtype}"


@functools.cache
def _has_dtype(dtype: Any) -> bool:
    if dtype == jax.dtypes.float0 or jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key):
        return True
    try:
        return bool(dtype_name(dtype))
    except TileryError:
        return False
