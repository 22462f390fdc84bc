"""The workloads: their inputs, and how closely the contenders must agree.

Row ``i`` of an input belongs to tile ``i``, except in heat, scatter, onnx, the
factorisations, the whole programs and those of ``EAGER_NUMPY``.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from programs import PROGRAMS

TILES = 1472
STEPS = 100
CALLS = 400
SLOTS = 20_000
# The heat grid is 46 by 32 blocks.
DOWN, ACROSS, BLOCK = 46, 32, 64
RATE = np.float32(0.2)
MODEL_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


@dataclass(frozen=True)
class Workload:
    inputs: Callable[[np.random.Generator], list[np.ndarray]]
    tolerance: float


def uniform(*shapes):
    return lambda random: [random.uniform(-2, 2, shape).astype(np.float32) for shape in shapes]


def rows_and_slots(random):
    return [random.standard_normal((200_000, 32), np.float32), random.integers(0, SLOTS, 200_000)]


def tokens(random):
    ids = random.integers(0, 30522, (1, 128))
    return [ids, np.ones_like(ids), np.zeros_like(ids)]


def shards_and_order(random):
    return [*uniform((TILES, 40))(random), random.permutation(TILES)]


def symmetric(random):
    matrix = random.standard_normal((1024, 1024), np.float32)
    return [matrix + matrix.T]


def model_path():
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


TRAINING = [
    f"{model}_{way}" for model in ("mlp", "transformer") for way in ("data", "tensor", "fully")
]

EAGER_NUMPY = {
    "fft": lambda random: [random.normal(size=(1024, 1024, 2)) @ [1, 1j]],
    "solve": lambda random: [random.normal(size=(1024, 1024)), random.normal(size=1024)],
    "small_calls": uniform(16),
    **{
        f"{it}_of_{size}": uniform((size, 512))
        for it in ("row", "element")
        for size in (512, 16384)
    },
}

WORKLOADS = {
    **{name: Workload(inputs, 1e-5) for name, inputs in EAGER_NUMPY.items()},
    # XLA fuses t*t - y, and the square root magnifies that rounding where it is near 0.
    "chain": Workload(uniform((TILES, 4096), (TILES, 4096)), 2e-3),
    "ring": Workload(uniform((TILES, 64)), 0),
    "tanh": Workload(uniform((TILES, 4096)), 1e-6),
    "matmul": Workload(uniform((TILES, 64, 64), (TILES, 64, 64)), 1e-4),
    "heat": Workload(uniform((DOWN * BLOCK, ACROSS * BLOCK)), 1e-6),
    "all_reduce": Workload(uniform((TILES, 4096)), 1e-3),
    "scatter_sum": Workload(rows_and_slots, 1e-5),
    "scatter_max": Workload(rows_and_slots, 0),
    "onnx": Workload(tokens, 1e-4),
    "small_shards": Workload(shards_and_order, 1e-5),
    "plain_vertex": Workload(uniform((TILES, 64)), 0),
    "qr": Workload(symmetric, 5e-2),
    "eigh": Workload(symmetric, 1e-2),
    **{name: Workload(uniform(), 1e-4) for name in TRAINING},
    **{name: Workload(inputs, tolerance) for name, (_, inputs, tolerance) in PROGRAMS.items()},
}
