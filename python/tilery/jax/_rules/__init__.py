"""What each of JAX's primitives is in Tilery. Importing a module registers its rules."""

from . import arithmetic, complex, control, definitions, indexing, linalg, random, shapes, sharding

__all__ = [
    "arithmetic",
    "complex",
    "control",
    "definitions",
    "indexing",
    "linalg",
    "random",
    "shapes",
    "sharding",
]
