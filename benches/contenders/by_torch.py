"""Eager PyTorch on one unsharded tensor, in place wherever that saves a temporary."""

import torch
from workloads import RATE, SLOTS, STEPS


def prepare(way, workload, inputs):
    function, inputs = globals()[workload], [torch.from_numpy(it) for it in inputs]
    return lambda: function(*inputs), torch.Tensor.numpy


def chain(x, y):
    t = (x * y).add_(x).clamp_(min=y)
    return t.mul_(t).sub_(y).abs_().sqrt_().add_(x)


def ring(x):
    total = torch.zeros_like(x)
    for _ in range(STEPS):
        x = x.roll(1, 0)
        total += x
    return total


tanh, matmul = torch.tanh, torch.bmm


def heat(grid):
    padded = torch.nn.functional.pad(grid, [1] * 4)
    grid = padded[1:-1, 1:-1]
    change, term = torch.empty_like(grid), torch.empty_like(grid)
    for _ in range(STEPS):
        torch.add(padded[:-2, 1:-1], padded[2:, 1:-1], out=change)
        change += torch.add(padded[1:-1, :-2], padded[1:-1, 2:], out=term)
        grid.add_(change.sub_(grid, alpha=4), alpha=float(RATE))
    return grid


def all_reduce(x):
    return x.sum(0).expand_as(x).contiguous()


def scatter_sum(rows, slots):
    zeros = torch.zeros(SLOTS, rows.shape[1])
    return zeros.scatter_reduce_(0, slots[:, None].expand_as(rows), rows, "sum")


def scatter_max(rows, slots):
    zeros = torch.zeros(SLOTS, rows.shape[1])
    return zeros.scatter_reduce_(
        0, slots[:, None].expand_as(rows), rows, "amax", include_self=False
    )
