"""A plain Python vertex on every tile, or its function called directly on every row."""

import numpy as np
import tilery as tl
from workloads import TILES


def double(x):
    return x + x


def prepare(way, workload, inputs):
    if way == "direct":
        rows = list(inputs[0])
        return lambda: [double(row) for row in rows], np.stack
    with tl.Device("mk2"):
        x = tl.tile_put_sharded(inputs[0], range(TILES))
        program = tl.jit(tl.vertex()(double)).compile(x)
    return lambda: program.run(x), np.asarray
