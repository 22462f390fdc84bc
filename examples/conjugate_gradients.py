"""Conjugate gradients on a sparse matrix, as one loop on the tiles.

Each tile holds some rows in ELLPACK form: a fixed number of values, and the column of each. Here
the columns are data, so a product gathers the whole vector on every tile. If they are known in
advance, ``unstructured_mesh.py`` shows how to send each tile only what it needs.
"""

import numpy as np
import tilery as tl
from tilery import collectives, ops


def product(values, columns, x):
    whole = collectives.all_gather(x).tile_reshape(-1)
    return ops.reduce_sum(values * ops.take(whole, columns), axes=(1,))


def dot(x, y):
    """The same scalar on every tile."""
    return collectives.all_reduce(x @ y)


@tl.jit(static_argnames=("tolerance", "max_steps"))
def conjugate_gradients(values, columns, b, tolerance=1e-10, max_steps=1000):
    """Solves ``A x = b`` for a positive definite ``A``. Gives ``x`` and the steps taken."""
    start = dot(b, b)

    def unfinished(state):
        steps, *_, squared = state
        return (squared[0] > tolerance**2 * start[0]) & (steps < max_steps)

    def step(state):
        steps, x, residual, direction, squared = state
        image = product(values, columns, direction)
        length = squared / dot(direction, image)
        x, residual = x + length * direction, residual - length * image
        smaller = dot(residual, residual)
        return steps + 1, x, residual, residual + smaller / squared * direction, smaller

    steps, x, *_ = tl.while_loop(unfinished, step, (0, b.full_like(0), b, b, start))
    return x, steps


def poisson(side):
    """The five-point Laplacian of a square grid. A missing neighbour has the value 0."""
    row, column = np.divmod(np.arange(side * side)[:, None], side)
    row, column = row + np.array([0, -1, 1, 0, 0]), column + np.array([0, 0, 0, -1, 1])
    inside = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < side)
    return inside * np.float64([4, -1, -1, -1, -1]), np.int32(inside * (row * side + column))


def by_rows(a, tiles):
    return tl.tile_put_sharded(a.reshape(tiles, -1, *a.shape[1:]), range(tiles))


def main(side=32, tiles=64):
    values, columns = poisson(side)
    b = np.random.default_rng(0).standard_normal(side * side)
    with tl.Device("mk2") as device:
        arguments = [by_rows(a, tiles) for a in (values, columns, b)]
        with device.profile() as profile:
            x, steps = conjugate_gradients(*arguments)

    residual = b - (values * np.asarray(x).ravel()[columns]).sum(axis=1)
    print(f"{b.size} unknowns on {tiles} tiles: {int(steps)} steps")
    print(f"relative residual: {np.linalg.norm(residual) / np.linalg.norm(b):.1e}")
    print(profile.summary())


if __name__ == "__main__":
    main()
