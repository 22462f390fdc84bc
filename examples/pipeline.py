"""A two-stage pipeline: two layers of a network, each on a group of tiles of its own.

No call asks for the overlap. Only the hand-over makes the groups wait for each other, so the first
starts on the next batch while the second works on this one. A barrier takes that away.
"""

import numpy as np
import tilery as tl
from tilery import ops

FIRST, SECOND = range(0, 8), range(8, 16)


@tl.jit(static_argnames="lockstep")
def two_layers(batches, first_weights, second_weights, lockstep=False):
    """Each shard of ``batches`` is ``[batch, row, feature]``, and so is each of the result."""

    def step(i, results):
        with tl.scope("first"):
            hidden = ops.tanh(ops.take(batches, i) @ first_weights)
        handed_over = tl.tile_put_sharded(hidden, SECOND)
        with tl.scope("second"):
            results = ops.scatter(results, i, ops.tanh(handed_over @ second_weights), inplace=True)
        if lockstep:
            tl.tile_data_barrier(hidden, results)
        return results

    count, rows, _ = batches.tile_shape
    shape = count, rows, second_weights.shape[-1]
    return tl.fori_loop(0, count, step, ops.full(shape, 0, batches.dtype, tiles=SECOND))


def run(batches, first_weights, second_weights, lockstep=False):
    """Gives the result on the host, and the profile of the work on the tiles."""
    with tl.Device("mk2") as device:
        arguments = (
            tl.tile_put_sharded(batches, FIRST),
            tl.tile_put_replicated(first_weights, FIRST),
            tl.tile_put_replicated(second_weights, SECOND),
        )
        with device.profile() as profile:
            results = two_layers(*arguments, lockstep=lockstep)
    return np.asarray(results), profile


def main():
    random = np.random.default_rng(0)
    batches = random.standard_normal((len(FIRST), 10, 32, 32), np.float32)
    first, second = random.standard_normal((2, 32, 32), np.float32) / 6
    expected = np.tanh(np.tanh(batches @ first) @ second)
    for name, lockstep in ("in lockstep", True), ("pipelined", False):
        results, profile = run(batches, first, second, lockstep)
        print(
            f"{name}: {profile.cycles:,} cycles, {profile.split.waiting:.0%} of them waiting; "
            f"within {np.abs(results - expected).max():.0e} of NumPy"
        )


if __name__ == "__main__":
    main()
