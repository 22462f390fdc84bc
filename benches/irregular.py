"""Times exchanges by large tables, and a sparse product beside SciPy's."""

import argparse
import concurrent.futures
import statistics
import time
import timeit

import numpy as np
import scipy.sparse
import tilery as tl
from peak_memory import peak_bytes
from workloads import TILES

TURNS = 9


def compile_table(entries):
    """The seconds to trace and compile a random table, and the growth of the peak in MiB."""
    random, size = np.random.default_rng(0), entries // TILES
    shards, offsets = (random.integers(0, end, (TILES, size), np.int32) for end in (TILES, size))
    x = tl.random.uniform(range(TILES), size, np.float32)
    before, start = peak_bytes(), time.perf_counter()
    tl.jit(lambda x: tl.tile_take(x, shards, offsets, x.tiles)).compile(x)
    return time.perf_counter() - start, (peak_bytes() - before) / 2**20


def power_law(rows=100_000, entries=10**6):
    """Rows whose lengths fall as a power of their rank, in random order, with random columns."""
    random = np.random.default_rng(0)
    lengths = random.multinomial(entries, (odds := np.arange(1, rows + 1) ** -0.9) / odds.sum())
    indptr = np.append(0, random.permutation(lengths).cumsum()).astype(np.int32)
    lists = random.random(entries, np.float32), random.integers(0, rows, entries, np.int32), indptr
    return scipy.sparse.csr_array(lists, (rows, rows))


def ratio(ours, theirs):
    def best(work):
        return min(timeit.repeat(work, number=5, repeat=5))

    return statistics.median(best(ours) / best(theirs) for _ in range(TURNS))


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Entries in a table | Seconds to compile | Peak MiB |\n| --- | --- | --- |")
    with concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for entries in 10**6, 10**7:
            seconds, peak = pool.submit(compile_table, entries).result()
            print(f"| {entries:,} | {seconds:.2f} | {peak:.0f} |")

    a = power_law()
    m = tl.sparse.Matrix(a)
    print("\n| Product | Eager, over SciPy | Compiled | Bytes exchanged | Waiting |")
    print("| --- " * 5 + "|")
    for name, ours, theirs, width in (
        ("m @ x", m, a, ()),
        ("m.T @ x", m.T, a.T, ()),
        ("m @ X, 8 wide", m, a, (8,)),
    ):
        x = np.random.default_rng(1).random((a.shape[1], *width), np.float32)
        # A product's own layout, as in an iteration.
        placed = tl.shard(x, (ours @ x).layout.mesh, ("tiles",))
        program = tl.jit(ours.__matmul__).compile(placed)
        np.testing.assert_allclose(program.run(placed), theirs @ x, rtol=1e-3)
        ways = (lambda: ours @ placed), (lambda: program.run(placed))  # noqa: B023
        eager, compiled = (ratio(it, lambda: theirs @ x) for it in ways)  # noqa: B023
        cost = program.estimate()
        print(
            f"| `{name}` | {eager:.1f} | {compiled:.1f} "
            f"| {cost.exchange_bytes:,} | {cost.split.waiting:.0%} |"
        )


if __name__ == "__main__":
    main()
