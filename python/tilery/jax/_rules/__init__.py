"""What each of JAX's primitives is in Tilery. Importing a module registers its rules."""

from . import arithmetic, control, definitions, indexing, linalg, random, shapes, sharding

__all__ = [
    "arithmetic",
    "control",
    "definitions",
    "indexing",
    "linalg",
    "random",
    "shapes",
    "sharding",
]
