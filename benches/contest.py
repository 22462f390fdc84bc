"""Times every contender on one workload, after checking that they agree.

Each has a process of its own. They take short turns, so that they meet the same noise.
"""

import contextlib
import importlib.util
import pathlib
import select
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field

import numpy as np
from workloads import WORKLOADS

HERE = pathlib.Path(__file__).parent
# Some peers' threads spin for a while after their work, which would count against the next.
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Contender:
    name: str
    workloads: list[str]
    command: list[str]
    package: str = "tilery"


def in_python(name, workloads, module, way="", package="tilery"):
    return Contender(name, workloads, [sys.executable, HERE / "worker.py", module, way], package)


def in_rust(name, workloads, way):
    cargo = ["cargo", "run", "--quiet", "--release", "--manifest-path", HERE / "Cargo.toml"]
    return Contender(name, workloads, [*cargo, "--bin", "contender", "--", way])


@dataclass
class Timing:
    """In seconds. If the time limit cut it off, they are lower bounds."""

    ready: float
    first: float
    bursts: list[list[float]] = field(default_factory=list)
    was_cut_off: bool = False

    @property
    def median(self):
        """That of the quickest burst, so that a peer with a fast and a slow mode gets the fast."""
        return min(map(statistics.median, self.bursts))


def contest(workload, contenders, rounds, limit):
    """A ``Timing`` for each contender, or ``None`` if it isn't installed."""
    entrants = [it for it in contenders if workload in it.workloads]
    timings, running = dict.fromkeys(it.name for it in entrants), {}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        inputs, result, reference = f"{folder}/inputs.npz", f"{folder}/result.npy", None
        np.savez(inputs, *WORKLOADS[workload].inputs(np.random.default_rng(0)))
        for it in filter(lambda it: importlib.util.find_spec(it.package), entrants):
            process = subprocess.Popen(
                [*it.command, workload, inputs, result],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            [ready] = answer(process, it.name)
            if not select.select([process.stdout], [], [], limit)[0]:
                process.kill()
                timings[it.name] = Timing(ready, ready + limit / 2, [[limit / 2]], was_cut_off=True)
                continue
            timings[it.name], running[it.name] = Timing(ready, *answer(process, it.name)), process
            reference = np.load(result) if reference is None else reference
            np.testing.assert_allclose(
                np.load(result),
                reference,
                rtol=0,
                atol=WORKLOADS[workload].tolerance,
                err_msg=f"{workload}: {it.name} disagrees with {next(iter(running))}",
                strict=True,
            )

        for _ in range(rounds):
            for name, process in running.items():
                if sum(map(sum, timings[name].bursts)) < limit / 4:
                    time.sleep(PAUSE_SECONDS)
                    process.stdin.write(b"\n")
                    timings[name].bursts.append(answer(process, name))
    return timings


def answer(process, name):
    seconds = [float(word) for word in process.stdout.readline().split()]
    if not seconds:
        sys.exit(f"{name} failed, for the reason above")
    return seconds
