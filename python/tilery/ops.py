"""The built-in ops, under the names and parameters of ``jax.lax``.

``ops.add(x, y)`` is short for ``tile_map(ops.add, x, y)``. ``dir(ops)`` lists them, and each has
its meaning in its docstring.
"""

from . import _map


def __getattr__(name: str) -> _map.Op:
    try:
        return _map.OPS[name]
    except KeyError:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}") from None


def __dir__() -> list[str]:
    return sorted(_map.OPS)
