"""Measures time and peak memory at ten times the tiles, the nodes and the loop steps.

Each case runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import concurrent.futures
import time

import numpy as np
import tilery as tl
from contenders.by_tilery import all_reduce, chain
from peak_memory import peak_bytes
from workloads import TILES

MIB = 2**20
REPEATS = 5


def array(tiles, size):
    return tl.random.uniform(range(tiles), size, np.float32)


def ring_step(_, carry):
    x = tl.collectives.shift(carry[0], 1)
    return x, carry[1] + x


def chain_on_tiles(tiles):
    x, y = array(tiles, 4096), array(tiles, 4096)
    return lambda: tl.jit(chain)(x, y), 3 * x.size * 4


def all_reduce_on_tiles(tiles):
    x = array(tiles, 4096)
    return lambda: tl.jit(all_reduce)(x), 2 * x.size * 4


def ring_on_tiles(tiles):
    return ring(100, tiles)


def ring(steps, tiles=TILES, transform=tl.jit):
    x = array(tiles, 64)
    return lambda: transform(lambda x: tl.fori_loop(0, steps, ring_step, (x, x)))(x), 3 * x.size * 4


def profiled_eager_ring(steps):
    def profiled(function):
        def run(x):
            with x.device.profile():
                return function(x)

        return run

    return ring(steps, transform=profiled)


def unrolled_ring(nodes):
    def unrolled(x):
        carry = x, x
        for step in range(nodes // 2):
            carry = ring_step(step, carry)
        return carry

    x = array(TILES, 64)
    return lambda: tl.jit(unrolled)(x), 3 * x.size * 4


def all_alive(nodes):
    """Half of the nodes make arrays, which stay alive until the other half have summed them."""
    x = array(4, 1)
    return lambda: tl.jit(lambda x: sum([x + it for it in range(nodes // 2)]))(x), nodes // 2 * 16


CASES = {
    "Tiles: chain": (chain_on_tiles, TILES),
    "Tiles: ring": (ring_on_tiles, TILES),
    "Tiles: all-reduce": (all_reduce_on_tiles, TILES),
    "Nodes: an unrolled ring": (unrolled_ring, 10_000),
    "Nodes: half of them alive at once": (all_alive, 10_000),
    "Steps: ring": (ring, 10_000),
    "Steps: eager ring, profiled": (profiled_eager_ring, 2_000),
}


def measure(case, size):
    """The least seconds to trace, compile and run; the growth of the peak; and the live bytes."""
    before = peak_bytes()
    with tl.Device("mk2", chips=10):
        run, live = case(size)
        times = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
    return min(times), peak_bytes() - before, live


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Ten times the | From | Seconds | Growth | Peak MiB | Live arrays, MiB |")
    print("| --- " * 6 + "|")
    with concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, (case, size) in CASES.items():
            seconds, peaks, live = zip(
                *pool.map(measure, [case] * 2, [size, 10 * size]), strict=True
            )
            print(
                f"| {name} | {size:,} | {seconds[0]:.3f} to {seconds[1]:.3f}"
                f" | {seconds[1] / seconds[0]:.1f}x"
                f" | {peaks[0] / MIB:,.0f} to {peaks[1] / MIB:,.0f}"
                f" | {live[0] / MIB:,.0f} to {live[1] / MIB:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
