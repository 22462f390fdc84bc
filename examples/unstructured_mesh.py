"""Solves Poisson's equation on a mesh of triangles, by conjugate gradients on the tiles.

The equation is -laplacian(u) = 4 on the unit disc, with u = 0 on its rim. The exact solution is
1 - x^2 - y^2. It needs SciPy.
"""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.spatial
import tilery as tl


@tl.jit(static_argnames=("tolerance", "max_steps"))
def conjugate_gradients(a, b, tolerance=1e-5, max_steps=5000):
    """Solves ``a @ x = b`` for a positive definite ``a``. Gives ``x`` and the steps taken."""
    start = b @ b

    def unfinished(state):
        steps, *_, squared = state
        return (squared > tolerance**2 * start) & (steps < max_steps)

    def step(state):
        steps, x, residual, direction, squared = state
        image = a @ direction
        length = squared / (direction @ image)
        x, residual = x + length * direction, residual - length * image
        smaller = residual @ residual
        return steps + 1, x, residual, residual + smaller / squared * direction, smaller

    steps, x, *_ = tl.while_loop(unfinished, step, (0, np.zeros_like(b), b, b, start))
    return x, steps


def disc(inner):
    """Points on a sunflower's spiral, then some on the rim, and the triangles between them all."""
    rim = int(3.5 * inner**0.5)
    radius = np.append(np.sqrt((np.arange(inner) + 0.5) / (inner + rim / 2)), np.ones(rim))
    angle = np.append(np.arange(inner) * np.pi * (3 - 5**0.5), np.arange(rim) * 2 * np.pi / rim)
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return points, scipy.spatial.Delaunay(points).simplices


def finite_elements(points, triangles):
    """The stiffness matrix and the load of linear elements. Repeated entries add up."""
    edges = points[np.roll(triangles, 1, axis=1)] - points[np.roll(triangles, -1, axis=1)]
    areas = abs(np.linalg.det(edges[:, :2])) / 2
    values = edges @ edges.swapaxes(1, 2) / (4 * areas[:, None, None])
    rows, columns = np.repeat(triangles, 3, axis=1), np.tile(triangles, 3)
    stiffness = scipy.sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())))
    return stiffness, np.bincount(triangles.ravel(), np.repeat(4 * areas / 3, 3))


def main(unknowns=20_000):
    points, triangles = disc(unknowns)
    stiffness, load = finite_elements(points, triangles)
    # Numbering neighbours closely keeps most of what a tile needs on that tile.
    order = scipy.sparse.csgraph.reverse_cuthill_mckee(stiffness[:unknowns, :unknowns])
    with tl.Device("mk2") as device:
        a = tl.sparse.Matrix(stiffness[order][:, order].astype(np.float32))
        b = tl.shard(load[order].astype(np.float32))
        with device.profile() as profile:
            u, steps = conjugate_gradients(a, b)

    error = abs(np.asarray(u) - (1 - (points[order] ** 2).sum(axis=1))).max()
    print(
        f"{unknowns:,} unknowns and {a.nnz:,} entries on {len(a.tiles)} tiles: {int(steps)} steps"
    )
    print(f"largest error: {error:.1e}\n")
    print(profile.summary())
    return error


if __name__ == "__main__":
    main()
