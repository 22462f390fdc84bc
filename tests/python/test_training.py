"""The transformer example learns as it does in JAX, and sends what the textbook says."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from test_examples import example

EXAMPLE = example("transformer")
SIZES = EXAMPLE.Sizes(batch=16, length=16, symbols=32, width=64, heads=4, layers=2)
STEPS, CHIPS = 30, EXAMPLE.CHIPS

trained = functools.cache(lambda way: EXAMPLE.train(way, SIZES, STEPS))


@functools.cache
def trained_in_jax():
    random, losses = np.random.default_rng(0), []
    weights, batch = EXAMPLE.initial_weights(SIZES, random), EXAMPLE.counting(SIZES, random)
    slope = jax.jit(jax.value_and_grad(functools.partial(EXAMPLE.loss, xp=jnp, nn=jax.nn)))
    for _ in range(STEPS):
        value, gradients = slope(weights, *batch)
        weights = EXAMPLE.descended(weights, gradients)
        losses.append(float(value))
    return losses, weights


@pytest.mark.parametrize("way", EXAMPLE.WAYS)
def test_the_loss_falls_as_in_jax(way):
    (losses, weights, _), (expected_losses, expected) = trained(way), trained_in_jax()
    assert losses[-1] < losses[0] / 2
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-3)
    for own, theirs in zip(weights, expected, strict=True):
        for name, weight in own.items():
            np.testing.assert_allclose(np.asarray(weight), theirs[name], atol=1e-3)


def test_link_bytes_follow_the_textbook():
    weights = sum(it.nbytes for own in trained_in_jax()[1] for it in own.values())
    activations = 4 * SIZES.batch * SIZES.length * SIZES.width
    # To gather an array, or to scatter its sum, each chip sends its part to all the others.
    gather = CHIPS - 1
    expected = {
        "data-parallel": 2 * gather * weights,
        "tensor-parallel": 4 * SIZES.layers * 2 * gather * activations,
        "fully sharded": 3 * gather * weights,
    }
    assert {way: trained(way)[2].link_bytes for way in expected} == pytest.approx(
        expected, rel=0.05
    )


def test_full_sharding_takes_less_memory_than_copies():
    # At the example's own size, where the weights are a fair part of what a tile holds.
    ways = "fully sharded", "data-parallel"
    sharded, copied = (EXAMPLE.train(it, EXAMPLE.Sizes(), 0)[2].peak_bytes for it in ways)
    assert sharded.max() < copied.max() and sharded.sum() < copied.sum()
