"""Trains a small transformer on four chips, in three ways that differ only in their layouts.

- Data-parallel: each chip has a quarter of the batch, and a copy of every weight.
- Tensor-parallel: each chip has the whole batch, and a quarter of the heads and hidden units.
- Fully sharded (FSDP): each chip has a quarter of the batch, and a quarter of every weight.

The model learns to continue sequences that count upwards.
"""

from typing import NamedTuple

import numpy as np
import tilery as tl

CHIPS = 4
LEARNING_RATE = 0.1

# For each way: how the batch is split, how a weight is split by default, and the exceptions.
WAYS = {
    "data-parallel": (("chips",), (), {}),
    "tensor-parallel": (
        (),
        (),
        {
            **dict.fromkeys(["project", "up"], (None, "chips")),
            **dict.fromkeys(["mix", "down"], ("chips",)),
        },
    ),
    "fully sharded": (("chips",), ("chips",), {}),
}


class Sizes(NamedTuple):
    batch: int = 32
    length: int = 64
    symbols: int = 64
    width: int = 256
    heads: int = 4
    layers: int = 2


def initial_weights(sizes, random):
    """A dict for each layer, and a last one for the two ends."""
    width, head = sizes.width, (sizes.heads, sizes.width // sizes.heads)
    layer = {
        "project": (width, head[0], 3 * head[1]),
        "mix": (*head, width),
        "up": (width, 4 * width),
        "down": (4 * width, width),
    }
    ends = {
        "embed": (sizes.symbols, width),
        "position": (sizes.length, width),
        "predict": (width, sizes.symbols),
    }
    return [
        {
            name: random.standard_normal(it, np.float32) / width**0.5 / 2
            for name, it in shapes.items()
        }
        for shapes in [*[layer] * sizes.layers, ends]
    ]


def counting(sizes, random):
    """A batch of one-hot sequences, and the symbols that follow theirs."""
    symbols = random.integers(sizes.symbols, size=(sizes.batch, 1)) + np.arange(sizes.length + 1)
    one_hot = np.eye(sizes.symbols, dtype=np.float32)[symbols % sizes.symbols]
    return one_hot[:, :-1], one_hot[:, 1:]


def loss(weights, inputs, targets, xp=np, nn=tl.nn):
    """The cross-entropy. Nothing here knows of chips, and with ``jax.numpy`` it runs in JAX."""

    def normalised(x):
        return x / xp.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-6)

    *layers, ends = weights
    length = inputs.shape[1]
    future = np.triu(np.full((length, length), -1e9, np.float32), 1)
    x = inputs @ ends["embed"] + ends["position"]
    for layer in layers:
        # One product for all three, so that the backward pass adds over the heads only once.
        q, k, v = xp.split(xp.einsum("btd,dhk->bthk", normalised(x), layer["project"]), 3, axis=-1)
        scores = xp.einsum("bthk,bshk->bhts", q, k) / q.shape[-1] ** 0.5
        heard = xp.einsum("bhts,bshk->bhtk", nn.softmax(scores + future), v)
        x = x + xp.einsum("bhtk,hkd->btd", heard, layer["mix"])
        x = x + xp.maximum(normalised(x) @ layer["up"], 0) @ layer["down"]
    return -(nn.log_softmax(normalised(x) @ ends["predict"]) * targets).sum(axis=-1).mean()


def descended(weights, gradients):
    pairs = zip(weights, gradients, strict=True)
    return [
        {name: it - LEARNING_RATE * slopes[name] for name, it in own.items()}
        for own, slopes in pairs
    ]


@tl.jit
def step(weights, inputs, targets):
    value, gradients = tl.value_and_grad(loss)(weights, inputs, targets)
    return descended(weights, gradients), value


def place(way, weights, batch):
    """The only code that differs between the ways."""
    mesh, (rows, default, specs) = tl.Mesh.of_chips(chips=CHIPS), WAYS[way]
    placed = [
        {name: tl.shard(it, mesh, specs.get(name, default)) for name, it in own.items()}
        for own in weights
    ]
    return placed, [tl.shard(it, mesh, rows) for it in batch]


def train(way, sizes, steps):
    """The loss before each step, the last weights, and the profile of one step."""
    random = np.random.default_rng(0)
    with tl.Device("mk2", chips=CHIPS):
        weights, batch = place(way, initial_weights(sizes, random), counting(sizes, random))
        profile, losses = step.compile(weights, *batch).estimate(), []
        for _ in range(steps):
            weights, value = step(weights, *batch)
            losses.append(float(value))
        return losses, weights, profile


def main(steps=10):
    print(f"{'':16}{'loss':>14}{'cycles':>12}{'link bytes':>14}{'peak bytes a tile':>19}")
    for way in WAYS:
        losses, _, profile = train(way, Sizes(), steps)
        costs = f"{profile.cycles:12,}{profile.link_bytes:14,}{profile.peak_bytes.max():19,}"
        print(f"{way:16}{losses[0]:6.2f} to {losses[-1]:4.2f}{costs}")


if __name__ == "__main__":
    main()
