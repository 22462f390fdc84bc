"""Looks for cliffs: the time for each byte of compiled work that is close to the main workloads.

Each figure is a multiple of the plain case: 4,096 f32 on each tile, in order.
"""

import argparse
import statistics
import timeit

import ml_dtypes
import numpy as np
import tilery as tl
from contenders.by_tilery import all_reduce, matmul
from tilery import ops
from workloads import TILES

RANDOM = np.random.default_rng(0)
CLIFF = 3
TURNS = 9

WORK = {
    "chain": lambda x, y: abs(ops.max(x * y + x, y) * y - x) + x,
    "tanh": lambda x, y: ops.tanh(x),
    "matmul": matmul,
    "sum": lambda x, y: ops.reduce_sum(x, (0, 1)),
    "shift, add": lambda x, y: tl.collectives.shift(x, 1) + y,
    "all-reduce": lambda x, y: all_reduce(x),
}


def array(side=64, dtype=np.float32, tiles=range(TILES)):
    data = RANDOM.uniform(1, 4, (len(tiles), side, side))
    return tl.tile_put_sharded(data.astype(dtype), tiles)


def shuffled():
    return tl.tile_gather(array(), RANDOM.permutation(TILES), range(TILES))


CASES = {
    "63x63": lambda: array(63),
    "67x67": lambda: array(67),
    "16x16": lambda: array(16),
    "f64": lambda: array(dtype=np.float64),
    "f16": lambda: array(dtype=np.float16),
    "bf16": lambda: array(dtype=ml_dtypes.bfloat16),
    "i32": lambda: array(dtype=np.int32),
    "i8": lambda: array(dtype=np.int8),
    "Permuted tiles": lambda: array(tiles=RANDOM.permutation(TILES)),
    "Shuffled shards": shuffled,
    "Four shards a tile": lambda: array(32, tiles=np.tile(np.arange(TILES), 4)),
    "4x4, 64 a tile": lambda: array(4, tiles=np.arange(TILES).repeat(64)),
    "1x1, 512 a tile": lambda: array(1, tiles=np.arange(TILES).repeat(512)),
}


def timer(work, x):
    """A function that gives the seconds for each byte, or ``None`` if the dtype doesn't suit."""
    y = -x
    try:
        program = tl.jit(work).compile(x, y)
    except TypeError:
        return None
    size = x.size * x.dtype.itemsize
    return lambda: min(timeit.repeat(lambda: program.run(x, y), number=1, repeat=3)) / size


def cell(case, plain):
    if not case:
        return ""
    # They take turns, so that they meet the same noise.
    ratio = statistics.median(case() / plain() for _ in range(TURNS))
    return f"**{ratio:.1f}**" if ratio > CLIFF else f"{ratio:.1f}"


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Shards |", " | ".join(WORK), "|")
    print("| --- " * (len(WORK) + 1) + "|")
    plain = {work: timer(work, array()) for work in WORK.values()}
    for name, make in CASES.items():
        x = make()
        cells = [cell(timer(work, x), plain[work]) for work in WORK.values()]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
