"""Global arrays: the class, and the NumPy functions that run on it."""

from . import functions, ufuncs
from .array import GlobalArray, lift, shard
from .picture import Picture, visualize

__all__ = ["GlobalArray", "Picture", "functions", "lift", "shard", "ufuncs", "visualize"]
