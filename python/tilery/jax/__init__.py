"""JAX functions, on Tilery's tiles. JAX traces them, and Tilery plans, runs and charges them.

>>> import jax.numpy as jnp
>>> import tilery.jax
>>> tilery.jax.jit(lambda x: jnp.cumsum(x**2))(jnp.arange(4)).tolist()
[0, 1, 5, 14]
"""

from . import _version  # noqa: F401
from ._jit import jit

__all__ = ["jit"]
