"""Whole programs: plain NumPy code, which every contender runs as it is written.

Each takes the array module first: ``numpy`` for NumPy and for Tilery's global arrays, and
``jax.numpy`` for JAX.
"""

import itertools

import numpy as np


def normal(*shapes, scale=1.0):
    def inputs(random):
        return [scale * random.standard_normal(shape, np.float32) for shape in shapes]

    return inputs


def product(xp, a, b):
    return a @ b


def attention(xp, q, k, v):
    scores = q @ k.mT / 8
    weights = xp.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) @ v


def mlp(xp, x, *weights):
    for layer in weights[:-1]:
        x = xp.maximum(x @ layer, 0)
    return x @ weights[-1]


def layer_norm(xp, x):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / xp.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)


def jacobi(xp, grid):
    for _ in range(10):
        around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        grid = xp.pad(0.25 * around, 1)
    return grid


def cells(random):
    return [random.integers(0, 2, (2048, 2048)).astype(np.float32)]


def life(xp, alive):
    for _ in range(4):
        shifts = [it for it in itertools.product([-1, 0, 1], repeat=2) if any(it)]
        neighbours = sum(xp.roll(alive, shift, (0, 1)) for shift in shifts)
        alive = ((neighbours == 3) | ((alive == 1) & (neighbours == 2))).astype(np.float32)
    return alive


def points_and_centres(random):
    """Whole numbers, so that no order of addition can break a tie differently."""
    return [random.integers(-50, 50, (count, 16)).astype(np.float32) for count in (20_000, 32)]


def k_means(xp, points, centres):
    offsets = points[:, None] - centres[None]
    return (offsets * offsets).sum(axis=-1).argmin(axis=1).astype(np.int32)


def n_body(xp, positions):
    offsets = positions[None] - positions[:, None]
    squares = (offsets * offsets).sum(axis=-1, keepdims=True) + 0.01
    return (offsets / (squares * xp.sqrt(squares))).sum(axis=1)


def linear_system(random):
    noise = random.standard_normal((2048, 2048), np.float32) / 200
    return [noise + noise.T + np.eye(2048, dtype=np.float32), *normal(2048)(random)]


def conjugate_gradients(xp, a, b):
    x, residual, direction, error = b * 0, b, b, b @ b
    for _ in range(10):
        image = a @ direction
        step = error / (direction @ image)
        x, residual = x + step * direction, residual - step * image
        error, earlier = residual @ residual, error
        direction = residual + error / earlier * direction
    return x


def sort(xp, x):
    return xp.sort(x)


def cumsum(xp, x):
    return xp.cumsum(x)


def table_and_rows(random):
    return [*normal((30_000, 256))(random), random.integers(0, 30_000, 4096, np.int32)]


def embedding(xp, table, rows):
    return table[rows]


def transpose(xp, a):
    return a.T + a


def sine(xp, a):
    return xp.sin(a) * xp.cos(a)


LAYERS = [(256, 1024), (1024, 2048), (2048, 1024), (1024, 10)]

# The function, what makes its inputs, and how far the contenders may differ.
PROGRAMS = {
    "product_1024": (product, normal((1024, 1024), (1024, 1024)), 1e-3),
    "product_2048": (product, normal((2048, 2048), (2048, 2048)), 1e-3),
    "attention": (attention, normal(*[(12, 512, 64)] * 3), 1e-5),
    "mlp": (mlp, normal(*LAYERS, scale=0.05), 1e-4),
    "layer_norm": (layer_norm, normal((4096, 1024)), 1e-5),
    "jacobi": (jacobi, normal((2048, 2048)), 1e-6),
    "life": (life, cells, 0),
    "k_means": (k_means, points_and_centres, 0),
    "n_body": (n_body, normal((2048, 3)), 1e-2),
    "conjugate_gradients": (conjugate_gradients, linear_system, 1e-4),
    "sort": (sort, normal(1 << 20), 0),
    "cumsum": (cumsum, normal(1 << 22), 0.2),
    "embedding": (embedding, table_and_rows, 0),
    "transpose": (transpose, normal((2048, 2048)), 0),
    "sine": (sine, normal(1 << 22), 1e-6),
}
