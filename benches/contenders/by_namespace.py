"""The same eager NumPy code, with ``numpy`` or with ``tilery.numpy`` as ``np``."""

import importlib
import itertools

import numpy
from workloads import CALLS


def small_calls(np, x):
    for _ in range(CALLS // 4):
        total = np.tanh(x * 2.0 + x).sum()
    return total


def writes(np, x, whole_rows):
    """Each goes to a new place, so that nothing about it has been worked out before."""
    places, row = itertools.count(), x[0].copy()

    def run():
        for place in itertools.islice(places, CALLS):
            if whole_rows:
                x[1 + place % (len(x) - 1)] = row
            else:
                x[1 + place % (len(x) - 1), place // len(x) % x.shape[1]] = 1.0
        return x[0]

    return run


def prepare(way, workload, inputs):
    np = importlib.import_module(way)
    arrays = [np.array(it) for it in inputs]
    if workload.startswith(("row", "element")):
        return writes(np, *arrays, workload.startswith("row")), numpy.asarray
    function = {
        "fft": lambda z: np.fft.fft2(z),
        "solve": np.linalg.solve,
        "small_calls": lambda x: small_calls(np, x),
    }[workload]
    return lambda: function(*arrays), lambda it: abs(numpy.asarray(it))
