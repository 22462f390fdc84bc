"""Global arrays: the class, and the NumPy functions that run on it."""

from . import functions, ufuncs
from .array import GlobalArray, lift, shard
from .complex import ComplexArray
from .indexing import dynamic_slice, dynamic_update_slice
from .picture import Picture, visualize

__all__ = [
    "ComplexArray",
    "GlobalArray",
    "Picture",
    "dynamic_slice",
    "dynamic_update_slice",
    "functions",
    "lift",
    "shard",
    "ufuncs",
    "visualize",
]
