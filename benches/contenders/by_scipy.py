"""LAPACK's factorisations. Each computes both factors, and the one that is unique is compared."""

import numpy as np
import scipy.linalg


def prepare(way, workload, inputs):
    function, factor = {"qr": (scipy.linalg.qr, 1), "eigh": (scipy.linalg.eigh, 0)}[workload]
    return lambda: function(*inputs)[factor], np.asarray
