"""The ratios that Tilery aims for."""

import statistics
from dataclasses import dataclass

from programs import PROGRAMS
from workloads import CALLS, EAGER_NUMPY, TILES, TRAINING


@dataclass(frozen=True)
class Target:
    """One contender's time over the least time of some others, on each of some workloads."""

    name: str
    others: list[str]
    workloads: list[str]
    at_most: float | None = None
    at_least: float | None = None
    measure: str = "median"

    @property
    def title(self):
        what = {"median": "", "first": "First result: ", "ready": "Loading: "}[self.measure]
        return f"{what}{self.name} / {' or '.join(self.others)}"

    @property
    def goal(self):
        if self.at_most:
            return f"≤ {self.at_most:,}"
        return f"≥ {self.at_least:,}" if self.at_least else ""

    def verdicts(self, timings):
        """The ratio on each workload that was timed. A miss is in bold."""
        return [f"{name} {self._verdict(row)}" for name, row in self._rows(timings).items()]

    def _rows(self, timings):
        names = [self.name, *self.others]
        timed = [it for it in self.workloads if set(names) <= set(timings.get(it, ()))]
        rows = {workload: [timings[workload][name] for name in names] for workload in timed}
        # A peer that isn't installed is left out, as long as there is another.
        return {
            it: [ours, *([*filter(None, theirs)] or theirs)] for it, (ours, *theirs) in rows.items()
        }

    def _verdict(self, row):
        ours, *theirs = row
        if None in row:
            return "missing"
        if any(it.was_cut_off for it in theirs) or (ours.was_cut_off and self.at_most):
            return "too slow"
        return self._judged(self._figure(row), "> " if ours.was_cut_off else "")

    def _figure(self, row):
        ours, *theirs = (getattr(it, self.measure) for it in row)
        return ours / min(theirs)

    def _judged(self, figure, prefix=""):
        text = f"{prefix}{figure:.2f}" if figure < 10 else f"{prefix}{figure:,.0f}"
        is_met = (self.at_least or 0) <= figure <= (self.at_most or figure)
        return text if is_met else f"**{text}**"


class GeometricMean(Target):
    """The mean of the ratios, if every workload was timed."""

    def verdicts(self, timings):
        rows = [row for row in self._rows(timings).values() if None not in row]
        if len(rows) < len(self.workloads):
            return []
        mean = statistics.geometric_mean(map(self._figure, rows))
        return [f"geometric mean of the whole programs {self._judged(mean)}"]


class ExtraForEachShard(Target):
    """A difference in microseconds, rather than a ratio."""

    @property
    def title(self):
        return f"µs for each shard: {self.name} - {self.others[0]}"

    def _figure(self, row):
        return 1e6 * (row[0].median - row[1].median) / TILES


class ExtraForEachCall(Target):
    """The same, for each eager call."""

    @property
    def title(self):
        return f"µs for each call: {self.name} - {self.others[0]}"

    def _figure(self, row):
        return 1e6 * (row[0].median - row[1].median) / CALLS


RUST, PYTHON, PLAIN = "Rust, compiled", "Python, compiled", ["NumPy", "jax.jit"]
BULK = ["chain", "tanh", "matmul", "all_reduce"]

TARGETS = [
    GeometricMean(PYTHON, PLAIN, [*PROGRAMS], at_most=1),
    Target(PYTHON, PLAIN, [*PROGRAMS], at_most=5),
    Target(PYTHON, PLAIN, ["ring", *BULK], at_most=1),
    Target(PYTHON, PLAIN, ["small_shards"], at_most=1.5),
    Target(PYTHON, ["jax.jit"], TRAINING, at_most=3),
    Target("Python, traced", ["jax.jit"], ["heat"], at_most=1),
    Target("Python, Numba", ["jax.jit"], ["heat"], at_most=1),
    Target("Python, built-in ops", PLAIN, ["heat"], at_most=1),
    ExtraForEachShard(PYTHON, ["Direct calls"], ["plain_vertex"], at_most=4),
    Target(PYTHON, ["PyTorch", "jax.jit"], ["scatter_sum"], at_most=3),
    Target(PYTHON, ["PyTorch", "jax.jit"], ["scatter_max"], at_most=1.5),
    Target(PYTHON, ["ONNX Runtime"], ["onnx"], at_most=1.5),
    Target(PYTHON, ["ONNX Runtime"], ["onnx"], at_most=10, measure="ready"),
    Target(PYTHON, ["SciPy"], ["qr", "eigh"]),
    Target("tilery.numpy", ["NumPy"], ["fft"], at_most=2),
    Target("tilery.numpy", ["NumPy"], ["solve"], at_most=10),
    ExtraForEachCall("tilery.numpy", ["NumPy"], ["small_calls"], at_most=30),
    ExtraForEachCall("tilery.numpy", ["NumPy"], [it for it in EAGER_NUMPY if "_of_" in it]),
    Target(RUST, ["rayon"], ["ring", "matmul"], at_most=1.25),
    Target(RUST, ["rayon"], ["chain", "heat", "all_reduce"], at_most=1.4),
    Target("Rust, profiled", [RUST], ["chain", "heat"], at_most=1.1),
    Target("Python, eager", ["NumPy"], ["chain"], at_most=1),
    Target("Python, eager", ["NumPy"], ["ring"], at_most=1.5),
    Target("Python, one thread", [PYTHON], ["tanh", "matmul"], at_least=1.7),
    Target("shard_map", [PYTHON], BULK, at_least=10),
    Target("shard_map", ["Python, traced"], ["heat"], at_least=10),
    Target("shard_map", [PYTHON], ["ring"], at_least=1000),
    Target("shard_map", [PYTHON], ["chain"], at_least=10, measure="first"),
    Target("shard_map", ["tilery.jax"], ["ring", "heat", *BULK], at_least=10, measure="first"),
]
