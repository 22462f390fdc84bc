"""NumPy on one unsharded array, in place wherever that saves a temporary."""

import functools

import numpy as np
from programs import PROGRAMS
from workloads import RATE, SLOTS, STEPS


def prepare(way, workload, inputs):
    function = globals().get(workload) or functools.partial(PROGRAMS[workload][0], np)
    return lambda: function(*inputs), np.asarray


def chain(x, y):
    t = x * y
    t += x
    np.maximum(t, y, out=t)
    t *= t
    t -= y
    np.sqrt(np.abs(t, out=t), out=t)
    t += x
    return t


def ring(x):
    total = np.zeros_like(x)
    for _ in range(STEPS):
        x = np.roll(x, 1, axis=0)
        total += x
    return total


tanh, matmul = np.tanh, np.matmul


def heat(grid):
    padded = np.pad(grid, 1)
    grid = padded[1:-1, 1:-1]
    change, term = np.empty_like(grid), np.empty_like(grid)
    for _ in range(STEPS):
        np.add(padded[:-2, 1:-1], padded[2:, 1:-1], out=change)
        change += np.add(padded[1:-1, :-2], padded[1:-1, 2:], out=term)
        change -= np.multiply(grid, 4, out=term)
        change *= RATE
        grid += change
    return grid


def all_reduce(x):
    return np.broadcast_to(x.sum(axis=0), x.shape).copy()


def scatter_sum(rows, slots):
    sums = np.zeros((SLOTS, rows.shape[1]), rows.dtype)
    np.add.at(sums, slots, rows)
    return sums


def scatter_max(rows, slots):
    maxima = np.zeros((SLOTS, rows.shape[1]), rows.dtype)
    maxima[slots] = -np.inf
    np.maximum.at(maxima, slots, rows)
    return maxima


def small_shards(x, order):
    for _ in range(STEPS):
        x = x.take(order, axis=0)
        x *= 0.5
        x += 1
    return x
