"""Times a sweep and a soak on one Dask worker and on two. Each worker has one thread."""

import argparse
import pathlib
import runpy
import time

import tilery as tl
from dask.distributed import Client

SEARCH = runpy.run_path(str(pathlib.Path(__file__).parents[1] / "examples" / "design_search.py"))
WORK = {
    "The 27 designs of `design_search.py`": lambda it: tl.sweep(
        SEARCH["evaluate"], SEARCH["GRID"], it
    ),
    "A soak of 4,000 programs": lambda it: tl.testing.soak(4000, executor=it),
}


def seconds(workers):
    times = []
    with Client(n_workers=workers, threads_per_worker=1, dashboard_address=None) as client:
        tl.testing.soak(64, executor=client)  # The workers import Tilery.
        for work in WORK.values():
            start = time.perf_counter()
            work(client)
            times.append(time.perf_counter() - start)
    return times


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Work | Seconds on one worker | On two | Speed-up |\n| --- | --- | --- | --- |")
    for name, one, two in zip(WORK, seconds(1), seconds(2), strict=True):
        print(f"| {name} | {one:.1f} | {two:.1f} | {one / two:.2f} |")


if __name__ == "__main__":
    main()
