"""The measure of memory that the benchmarks share."""

import resource
import sys


def peak_bytes():
    """The most that this process has held so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
