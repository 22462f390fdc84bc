"""The ratios that Tilery aims for."""

from dataclasses import dataclass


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
        return f"≤ {self.at_most:,}" if self.at_most else f"≥ {self.at_least:,}"

    def verdicts(self, timings):
        """The ratio on each workload that was timed. A miss is in bold."""
        return [
            f"{workload} {self._verdict(timings[workload])}"
            for workload in self.workloads
            if {self.name, *self.others} <= set(timings.get(workload, ()))
        ]

    def _verdict(self, row):
        ours, *theirs = entries = [row[name] for name in [self.name, *self.others]]
        if None in entries:
            return "missing"
        if any(it.was_cut_off for it in theirs) or (ours.was_cut_off and self.at_most):
            return "too slow"
        ratio = getattr(ours, self.measure) / min(getattr(it, self.measure) for it in theirs)
        text = f"{ratio:.2f}" if ratio < 10 else f"{ratio:,.0f}"
        text = f"> {text}" if ours.was_cut_off else text
        is_met = ratio <= self.at_most if self.at_most else ratio >= self.at_least
        return text if is_met else f"**{text}**"


RUST, PYTHON, PLAIN = "Rust, compiled", "Python, compiled", ["NumPy", "jax.jit"]
BULK = ["chain", "tanh", "matmul", "heat", "all_reduce"]

TARGETS = [
    Target(RUST, ["rayon"], ["ring", "matmul"], at_most=1.25),
    Target(RUST, ["rayon"], ["heat"], at_most=1.5),
    Target(RUST, ["rayon"], ["chain", "all_reduce"], at_most=2),
    Target(PYTHON, PLAIN, ["ring", *BULK], at_most=1),
    Target("Python, built-in ops", PLAIN, ["heat"], at_most=1),
    Target("shard_map", [PYTHON], BULK, at_least=10),
    Target("shard_map", ["Python, built-in ops"], ["heat"], at_least=10),
    Target("shard_map", [PYTHON], ["ring"], at_least=1000),
    Target("Python, eager", ["NumPy"], ["chain"], at_most=1),
    Target("Python, eager", ["NumPy"], ["ring"], at_most=1.5),
    Target("shard_map", [PYTHON], ["chain"], at_least=10, measure="first"),
    Target("Python, one thread", [PYTHON], ["tanh", "matmul"], at_least=1.7),
    Target("Rust, profiled", [RUST], ["chain", "heat"], at_most=1.1),
    Target(PYTHON, ["PyTorch"], ["scatter_sum", "scatter_max"], at_most=3),
    Target(PYTHON, ["ONNX Runtime"], ["onnx"], at_most=4),
    Target(PYTHON, ["ONNX Runtime"], ["onnx"], at_most=10, measure="ready"),
]
