"""Measures how good the plans of whole programs are, in cycles, and how long planning takes."""

import argparse
import functools
import statistics
import time

import numpy as np
import tilery as tl
from huggingface_hub import hf_hub_download
from networks import resnet50, transformer

# PopLibs' TFLOP/s for [m, m] @ [m, n], from graphcore-research/sparsity-benchmarks.
PRODUCTS = {
    "float16": {(1024, 16): 20, (1024, 1024): 120, (2048, 2048): 200, (4096, 4096): 229},
    "float32": {(1024, 16): 11, (1024, 1024): 44, (2048, 2048): 57, (4096, 4096): 59},
}
PRODUCTS["float16"][1024, 65_536] = 236


def model(source, **dims):
    source = functools.cache(source)
    return lambda plan: tl.onnx.load(source(), dims, plan=plan).compile()


def function(f, *shapes, dtype=np.float32):
    def compiled(plan):
        return tl.jit(f, plan=plan).compile(*(tl.shard(np.zeros(it, dtype)) for it in shapes))

    return compiled


def attention(q, k, v):
    return tl.nn.softmax(q @ k.mT / 8) @ v


def mlp(x, first, second, third):
    return np.maximum(np.maximum(x @ first, 0) @ second, 0) @ third


def stencil(grid):
    def step(_, u):
        u = np.pad(u, 1)
        return (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4

    return tl.fori_loop(0, 10, step, grid)


def minilm():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def workloads(batch):
    """Each program's name, and a function that compiles it. The stencil has no batch."""
    return {
        "MiniLM": model(minilm, batch_size=batch, sequence_length=128),
        "BERT-base, f16": model(lambda: transformer(12, 768, batch, 128).SerializeToString()),
        "ResNet-50, f16": model(lambda: resnet50(batch).SerializeToString()),
        "Attention": function(attention, *[(batch, 12, 128, 64)] * 3),
        "MLP": function(mlp, (32 * batch, 1024), (1024, 2048), (2048, 1024), (1024, 10)),
        "Stencil": function(stencil, (2048, 2048)),
    }


def measured(compiled, plan, spec="mk2", chips=1):
    """The estimate, and the seconds that compiling took."""
    with tl.Device(spec, chips=chips):
        start = time.perf_counter()
        program = compiled(plan)
        seconds = time.perf_counter() - start
        return program.estimate(), seconds


def programs():
    print('| Batch | Program | `"op"` cycles | `"program"` cycles | Gain |\n' + "| --- " * 5 + "|")
    for batch in 1, 8:
        gains = []
        for name, compiled in workloads(batch).items():
            by_op, whole = (measured(compiled, plan)[0].cycles for plan in ("op", "program"))
            gains.append(by_op / whole)
            print(f"| {batch} | {name} | {by_op:,} | {whole:,} | {gains[-1]:.2f} |", flush=True)
        print(f"| {batch} | Geometric mean | | | {statistics.geometric_mean(gains):.2f} |")


def chips():
    print("| Program | Plan | Cycles on 2, 4 and 16 chips, against one |\n" + "| --- " * 3 + "|")
    for name, compiled in workloads(8).items():
        for plan in "op", "program":
            one, *more = (measured(compiled, plan, chips=it)[0].cycles for it in (1, 2, 4, 16))
            ratios = ", ".join(f"{cycles / one:.2f}" for cycles in more)
            print(f"| {name} | {plan} | {ratios} |", flush=True)


def products():
    print("| Dtype | m, n | PopLibs TFLOP/s | Tilery | Error |\n" + "| --- " * 5 + "|")
    for dtype, rates in PRODUCTS.items():
        for (m, n), rate in rates.items():
            product = function(np.matmul, (m, m), (m, n), dtype=dtype)
            profile, _ = measured(product, "program", "bow")
            ours = profile.flops / profile.seconds / 1e12
            print(f"| {dtype} | {m:,}, {n:,} | {rate} | {ours:.0f} | {ours / rate - 1:+.0%} |")


def scale():
    print("| Layers | Width | Chips | Weights, of one chip | Fullest tile | Seconds to compile |")
    print("| --- " * 6 + "|")
    for layers, width, count in (
        (6, 256, 1),
        (24, 256, 1),
        (24, 768, 1),
        (26, 1024, 1),
        (48, 1024, 4),
    ):
        source = transformer(layers, width, 1, 128).SerializeToString()
        profile, seconds = measured(model(lambda it=source: it), "program", chips=count)
        spec = tl.Spec("mk2")
        weights = len(source) / spec.tiles / spec.tile_bytes
        fullest = profile.fullest_tile[1] / spec.tile_bytes
        print(f"| {layers} | {width} | {count} | {weights:.0%} | {fullest:.0%} | {seconds:.1f} |")


def main():
    tables = {it.__name__: it for it in (programs, chips, products, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables, help="one table")
    only = parser.parse_args().only
    for table in [tables[only]] if only else tables.values():
        table()
        print()


if __name__ == "__main__":
    main()
