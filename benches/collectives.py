"""Measures the host time and memory of collectives at scale.

Each case runs in a process of its own, so that its peak memory is its own.
"""

import concurrent.futures
import time

import numpy as np
import tilery as tl
from peak_memory import peak_bytes

TILES = 1472
MIB = 2**20


def estimate_all_reduce(chips):
    """The seconds to choose an algorithm, compile and estimate; the peak; and the estimate."""
    start, tiles = time.perf_counter(), chips * TILES
    with tl.Device("mk2", chips=chips):
        x = tl.TensorType((tiles, 4096), np.float32, range(tiles))
        profile = tl.jit(tl.collectives.all_reduce).compile(x).estimate()
    return time.perf_counter() - start, peak_bytes(), profile.cycles


def all_to_all(row):
    """Our seconds, those of NumPy's transposed copy, and our peak as a multiple of the data."""
    shape, before = (TILES, TILES, row), peak_bytes()
    x = tl.random.uniform(range(TILES), shape[1:], np.float32)
    start = time.perf_counter()
    y = tl.collectives.all_to_all(x)
    ours, memory = time.perf_counter() - start, peak_bytes() - before

    data = np.asarray(x)
    start = time.perf_counter()
    expected = data.transpose(1, 0, 2).copy()
    theirs = time.perf_counter() - start
    assert np.array_equal(np.asarray(y), expected)
    return ours, theirs, memory / data.nbytes


def main():
    with concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print("| Chips | Tiles | Host seconds | Against one chip | Peak MiB | Simulated cycles |")
        print("| --- | --- | --- | --- | --- | --- |")
        counts, one_chip = (1, 4, 16, 64, 256), None
        for chips, row in zip(counts, pool.map(estimate_all_reduce, counts), strict=True):
            seconds, peak, cycles = row
            one_chip = one_chip or seconds
            print(
                f"| {chips} | {chips * TILES:,} | {seconds:.3f} | {seconds / one_chip:.1f}x"
                f" | {peak / MIB:.0f} | {cycles:,} |"
            )
        for row in (1, 16):
            ours, theirs, memory = pool.submit(all_to_all, row).result()
            print(
                f"all_to_all, rows of {row} f32: {ours / theirs:.2f}x NumPy's time,"
                f" and {memory:.2f}x the data in memory"
            )


if __name__ == "__main__":
    main()
