"""Times ``tl.compare`` against Polygraphy, and measures the memory that each adds to its inputs.

Each contender runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import concurrent.futures
import contextlib
import io
import time

import numpy as np
import tilery as tl
from peak_memory import peak_bytes
from polygraphy.comparator import Comparator, IterationResult, RunResults, SimpleCompareFunc


def tilery_verdict(actual, reference):
    return tl.compare(actual, reference).passed


def tilery_report(actual, reference):
    return str(tl.compare(actual, reference)).startswith("PASSED")


def polygraphy_verdict(actual, reference):
    sides = (IterationResult({"y": array}, runner_name="") for array in (actual, reference))
    return bool(SimpleCompareFunc()(*sides)["y"])


def polygraphy_report(actual, reference):
    results = RunResults()
    for name, array in (("actual", actual), ("reference", reference)):
        results.append((name, [IterationResult({"y": array}, runner_name=name)]))
    return bool(Comparator.compare_accuracy(results))


def measure(contender, size):
    """The seconds, and the extra memory as a multiple of the two inputs together."""
    random = np.random.default_rng(0)
    reference, actual = (random.standard_normal(size, np.float32) for _ in range(2))
    actual *= 1e-6
    actual += reference
    actual[size // 3] += 1

    before, start = peak_bytes(), time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        passed = contender(actual, reference)
    seconds = time.perf_counter() - start
    assert not passed, f"{contender.__name__} missed the wrong element"
    return seconds, (peak_bytes() - before) / (actual.nbytes + reference.nbytes)


def best(contender, size, repeats):
    with concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return min(pool.map(measure, [contender] * repeats, [size] * repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=50_000_000, help="elements in each array")
    parser.add_argument("--repeats", type=int, default=3, help="runs, of which the fastest counts")
    options = parser.parse_args()
    for work, *contenders in (
        ("verdict", tilery_verdict, polygraphy_verdict),
        ("report", tilery_report, polygraphy_report),
    ):
        (ours, our_memory), (theirs, their_memory) = (
            best(contender, options.size, options.repeats) for contender in contenders
        )
        print(
            f"{work:8}Tilery {ours:.2f} s, Polygraphy {theirs:.2f} s: {theirs / ours:.1f}x faster;"
            f" extra memory {our_memory:.2f}x and {their_memory:.2f}x the inputs",
            flush=True,
        )


if __name__ == "__main__":
    main()
