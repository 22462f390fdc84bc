"""Times every workload on Tilery and its peers, and prints the times and the table of ratios."""

import argparse
import re
import subprocess
import sys

from contest import HERE, contest, in_python, in_rust
from programs import PROGRAMS
from targets import TARGETS
from workloads import EAGER_NUMPY, TRAINING, WORKLOADS

DENSE = ["chain", "ring", "tanh", "matmul", "heat", "all_reduce"]
ARRAYS = [*DENSE, "scatter_sum", "scatter_max"]
PLAIN = [*ARRAYS, "small_shards", *PROGRAMS]
# From Python, heat has a contender for each way to write its vertex.
OPS = [it for it in ARRAYS if it != "heat"]
FACTORISATIONS = ["qr", "eigh"]

# The first on each workload gives the result that the others must match.
CONTENDERS = [
    in_python("NumPy", PLAIN, "by_numpy", package="numpy"),
    in_python("NumPy", [*EAGER_NUMPY], "by_namespace", "numpy"),
    in_python("tilery.numpy", [*EAGER_NUMPY], "by_namespace", "tilery.numpy"),
    in_python("jax.jit", PLAIN, "by_jax", package="jax"),
    in_python("shard_map", DENSE, "by_shard_map", package="jax"),
    in_python("PyTorch", ARRAYS, "by_torch", package="torch"),
    in_python("ONNX Runtime", ["onnx"], "by_onnxruntime", package="onnxruntime"),
    in_python("SciPy", FACTORISATIONS, "by_scipy", package="scipy"),
    in_python("jax.jit", TRAINING, "by_training", "jax", package="jax"),
    in_python("Direct calls", ["plain_vertex"], "by_plain_vertex", "direct"),
    in_rust("rayon", DENSE, "rayon"),
    in_rust("Rust, compiled", DENSE, "compiled"),
    in_rust("Rust, profiled", ["chain", "heat"], "profiled"),
    in_rust("Rust, eager", DENSE, "eager"),
    in_python(
        "Python, compiled",
        [*OPS, "small_shards", *FACTORISATIONS, *PROGRAMS],
        "by_tilery",
        "compiled",
    ),
    in_python("Python, compiled", ["plain_vertex"], "by_plain_vertex"),
    in_python("Python, compiled", TRAINING, "by_training"),
    in_python("tilery.jax", DENSE, "by_shard_map", "tilery", package="jax"),
    in_python("Python, traced", ["heat"], "by_tilery", "trace"),
    in_python("Python, Numba", ["heat"], "by_tilery", "numba", package="numba"),
    in_python("Python, compiled", ["onnx"], "by_tilery_onnx"),
    in_python("Python, built-in ops", ["heat"], "by_tilery", "ops"),
    in_python("Python, one thread", ["tanh", "matmul"], "by_tilery", "one_thread"),
    in_python("Python, eager", OPS, "by_tilery", "eager"),
]


def milliseconds(seconds):
    return f"{1e3 * seconds:,.{2 if seconds < 0.1 else 0}f}"


def print_times(timings):
    def cell(name, timing):
        if timing is None:
            return f"{name} missing"
        return f"{name} {'> ' if timing.was_cut_off else ''}{milliseconds(timing.median)}"

    print("| Workload | Milliseconds |\n| --- | --- |")
    for workload, row in timings.items():
        print(f"| {workload} | {'; '.join(cell(*it) for it in row.items())} |")


def print_ratios(timings):
    print("| Ratio | Target | Measured |\n| --- | --- | --- |")
    for target in TARGETS:
        if verdicts := target.verdicts(timings):
            print(f"| {target.title} | {target.goal} | {', '.join(verdicts)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--only", default="", metavar="REGEX", help="the contenders to time")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender takes")
    parser.add_argument("--limit", type=float, default=60, help="seconds for the first two runs")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)}")

    workloads = [*(options.workloads or WORKLOADS)]
    contenders, timings = [it for it in CONTENDERS if re.search(options.only, it.name)], {}
    if any(it.command[0] == "cargo" and {*it.workloads} & {*workloads} for it in contenders):
        subprocess.run(["cargo", "build", "--release", "--bin", "contender"], cwd=HERE, check=True)
    for workload in workloads:
        print(f"Timing {workload}", file=sys.stderr)
        timings[workload] = contest(workload, contenders, options.rounds, options.limit)
    print_times(timings)
    print()
    print_ratios(timings)


if __name__ == "__main__":
    main()
