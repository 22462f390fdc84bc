"""Times every workload on Tilery and its peers, and prints the times and the table of ratios."""

import argparse
import re
import subprocess
import sys

from contest import HERE, contest, in_python, in_rust
from targets import TARGETS
from workloads import WORKLOADS

DENSE = ["chain", "ring", "tanh", "matmul", "heat", "all_reduce"]
ARRAYS = [*DENSE, "scatter_sum", "scatter_max"]

# The first on each workload gives the result that the others must match.
CONTENDERS = [
    in_python("NumPy", ARRAYS, "by_numpy", package="numpy"),
    in_python("jax.jit", ARRAYS, "by_jax", package="jax"),
    in_python("shard_map", DENSE, "by_shard_map", package="jax"),
    in_python("PyTorch", ARRAYS, "by_torch", package="torch"),
    in_python("ONNX Runtime", ["onnx"], "by_onnxruntime", package="onnxruntime"),
    in_rust("rayon", DENSE, "rayon"),
    in_rust("Rust, compiled", DENSE, "compiled"),
    in_rust("Rust, profiled", ["chain", "heat"], "profiled"),
    in_rust("Rust, eager", DENSE, "eager"),
    in_python("Python, compiled", ARRAYS, "by_tilery", "compiled"),
    in_python("Python, compiled", ["onnx"], "by_tilery_onnx"),
    in_python("Python, built-in ops", ["heat"], "by_tilery", "ops"),
    in_python("Python, one thread", ["tanh", "matmul"], "by_tilery", "one_thread"),
    in_python("Python, eager", ARRAYS, "by_tilery", "eager"),
]


def milliseconds(seconds):
    return f"{1e3 * seconds:,.{2 if seconds < 0.1 else 0}f}"


def print_times(timings):
    def cell(row, name):
        if name not in row:
            return ""
        if row[name] is None:
            return "missing"
        return ("> " if row[name].was_cut_off else "") + milliseconds(row[name].median)

    print("| Milliseconds |", " | ".join(timings), "|")
    print("| --- " * (len(timings) + 1) + "|")
    for name in dict.fromkeys(it.name for it in CONTENDERS):
        if any(name in row for row in timings.values()):
            print(f"| {name} |", " | ".join(cell(row, name) for row in timings.values()), "|")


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

    subprocess.run(["cargo", "build", "--release", "--bin", "contender"], cwd=HERE, check=True)
    contenders, timings = [it for it in CONTENDERS if re.search(options.only, it.name)], {}
    for workload in options.workloads or WORKLOADS:
        print(f"Timing {workload}", file=sys.stderr)
        timings[workload] = contest(workload, contenders, options.rounds, options.limit)
    print_times(timings)
    print()
    print_ratios(timings)


if __name__ == "__main__":
    main()
