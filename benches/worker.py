"""One contender on one workload, in a process of its own.

    worker.py MODULE WAY WORKLOAD INPUTS.npz RESULT.npy

It prints the seconds until it was ready. It then runs twice, saves its result, and prints the
seconds until its first. After that it answers each line of input with the seconds of a short burst
of runs.
"""

import importlib
import sys
import time

import numpy as np

BURST_SECONDS = 0.25


def timed(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main(module, way, workload, inputs, result):
    contender = importlib.import_module(f"contenders.{module}")
    inputs = list(np.load(inputs).values())

    start = time.perf_counter()
    run, read = contender.prepare(way, workload, inputs)
    ready = time.perf_counter() - start
    print(ready, flush=True)
    first = ready + timed(run)
    np.save(result, read(run()))
    print(first, flush=True)

    for _ in sys.stdin:
        times = []
        while sum(times) < BURST_SECONDS:
            times.append(timed(run))
        print(*times, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
