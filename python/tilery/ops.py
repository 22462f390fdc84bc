"""The built-in ops, under the names and parameters of ``jax.lax``.

``ops.add(x, y)`` is short for ``tile_map(ops.add, x, y)``. ``dir(ops)`` lists them, and each has
its meaning in its docstring. Given global arrays, an op applies to the whole of them.
"""

from . import _map

_NUMPY_NAMES = {
    "maximum": "max",
    "minimum": "min",
    "sum": "reduce_sum",
    "prod": "reduce_prod",
    "where": "select",
    "clip": "clamp",
    "flip": "rev",
    "dot": "dot_general",
    "matmul": "dot_general",
    "arange": "iota",
    "zeros": "full",
    "ones": "full",
}


def __getattr__(name: str) -> _map.Op:
    try:
        return _map.OPS[name]
    except KeyError:
        hint = f"; jax.lax calls it {_NUMPY_NAMES[name]!r}" if name in _NUMPY_NAMES else ""
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}") from None


def __dir__() -> list[str]:
    return sorted(_map.OPS)
