"""Times a compiled ``tl.scatter_reduce`` on a whole Mk2 against ``torch.Tensor.scatter_reduce``.

Both have their inputs in place already, and take turns, so that they meet the same noise.
"""

import argparse
import statistics
import time

import numpy as np
import tilery as tl
import torch

ROWS, COLUMNS, SLOTS = 200_000, 32, 20_000


def milliseconds(work):
    # PyTorch's threads spin for a while after its work, which would count against the next.
    time.sleep(0.3)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def contest(reduction, src, index, rounds):
    on_tiles = tl.shard(src), tl.shard(index)
    scatter = tl.jit(lambda *xs: tl.scatter_reduce(*xs, SLOTS, axis=0, reduction=reduction))
    program = scatter.compile(*on_tiles)
    rows, places = torch.from_numpy(src), torch.from_numpy(index)[:, None].expand(ROWS, COLUMNS)
    name = {"sum": "sum", "max": "amax"}[reduction]

    def by_tilery():
        return program.run(*on_tiles)

    def by_torch():
        zeros = torch.zeros(SLOTS, COLUMNS)
        return zeros.scatter_reduce_(0, places, rows, name, include_self=reduction == "sum")

    np.testing.assert_allclose(np.asarray(by_tilery()), by_torch().numpy(), atol=1e-5)
    times = [(milliseconds(by_tilery), milliseconds(by_torch)) for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    cycles = program.estimate().cycles
    print(f"| {reduction} | {theirs:.1f} | {ours:.1f} ({ours / theirs:.1f}x) | {cycles:,} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender takes")
    rounds = parser.parse_args().rounds
    random = np.random.default_rng(0)
    src, index = (
        random.standard_normal((ROWS, COLUMNS), np.float32),
        random.integers(0, SLOTS, ROWS),
    )
    print(f"| Reduction | PyTorch {torch.__version__}, ms | Tilery, ms | Simulated cycles |")
    print("| --- | --- | --- | --- |")
    for reduction in ("sum", "max"):
        contest(reduction, src, index, rounds)


if __name__ == "__main__":
    main()
