"""One step of training: in JAX on one device, or in Tilery on four chips."""

import pathlib
import runpy
import types

import numpy as np

EXAMPLE = pathlib.Path(__file__).parents[2] / "examples" / "transformer.py"
transformer = types.SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


def perceptron(weights, inputs, targets, xp, nn):
    for layer in weights:
        inputs = inputs + xp.maximum(inputs @ layer["up"], 0) @ layer["down"]
    return ((inputs - targets) ** 2).mean()


def model(workload):
    """The loss, the weights and a batch."""
    random, sizes = np.random.default_rng(0), transformer.Sizes()
    if workload.startswith("transformer"):
        weights = transformer.initial_weights(sizes, random)
        return transformer.loss, weights, transformer.counting(sizes, random)
    layers = transformer.initial_weights(sizes._replace(width=512), random)[:-1]
    weights = [{name: layer[name] for name in ("up", "down")} for layer in layers]
    return perceptron, weights, list(random.standard_normal((2, 1024, 512), np.float32))


def prepare(way, workload, inputs):
    loss, weights, batch = model(workload)
    if way == "jax":
        import jax as library

        weights, batch = library.device_put((weights, batch))
        modules, wait = (library.numpy, library.nn), library.block_until_ready
    else:
        import tilery as library

        library.Device("mk2", chips=transformer.CHIPS).__enter__()
        split = next(it for it in transformer.WAYS if it.startswith(workload.split("_")[1]))
        weights, batch = transformer.place(split, weights, batch)
        modules, wait = (np, library.nn), lambda results: results

    @library.jit
    def step(weights, batch):
        return transformer.descended(weights, library.grad(loss)(weights, *batch, *modules))

    return lambda: wait(step(weights, batch)), lambda it: np.asarray(it[0]["up"])
