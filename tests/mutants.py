#!/usr/bin/env python3
"""Runs cargo-mutants on a random draw from the code for views, exchanges, memory, scheduling and
the global graph.

It needs Linux, cargo-mutants and cargo-nextest. It mutates a clone of the last commit, under
target/.
"""

import argparse
import collections
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLONE = ROOT / "target" / "mutants"
RESULTS = CLONE / "mutants.out"

# Each stands for its own file and those of its submodules.
MODULES = [
    # Views
    "tilery_ir::view",
    "tilery_ir::runs",
    "tilery_runtime::exec::reindex",
    "tilery_runtime::exec::shards",
    # Exchanges
    "tilery_ir::exchange",
    "tilery_kernels::strided",
    "tilery_machine::time::messages",
    "tilery_machine::time::traffic",
    "tilery_runtime::exec::constant_cache",
    "tilery_runtime::exec::stage::exchange",
    "tilery_runtime::exec::stage::copy_plan",
    # Memory
    "tilery_machine::memory",
    # Memory and scheduling
    "tilery_machine::plan",
    # Scheduling
    "tilery_machine::time::clocks",
    "tilery_machine::time::superstep",
    "tilery_runtime::exec::executable",
    "tilery_runtime::exec::fusion_pass",
    # The global graph
    "tilery_ir::global",
    "tilery_global::fetch",
    "tilery_global::lower",
    "tilery_passes",
]
PACKAGES = [f"tilery-{it}" for it in ("ir", "kernels", "machine", "passes", "runtime", "tests")]

# A mutant meets each set of tests only if it has survived those before. A mutated loop may spin or
# allocate without end, so each test has limits. They count CPU seconds, so that a busy machine
# can't pass for a caught mutant.
TEST_SETS = [
    ("--test=global", 60),
    ("--test=core", 12),
    ("--lib", 12),
    ("--test=kernels", 60),
    ("--test=check", 240),
]
MEMORY_BYTES = 4 << 30
RUNNER = f"CARGO_TARGET_{platform.machine().upper()}_UNKNOWN_LINUX_GNU_RUNNER"
DEADLOCK_SECONDS = 3600

ENVIRONMENT = {
    "CARGO_PROFILE_DEV_DEBUG": "false",
    "CARGO_TARGET_DIR": str(CLONE / "target"),
    "INSTA_UPDATE": "no",
    "PROPTEST_MAX_SHRINK_ITERS": "0",
    "RUST_BACKTRACE": "0",
}


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=CLONE, check=True)


def update_clone() -> None:
    CLONE.mkdir(parents=True, exist_ok=True)
    run("git", "init", "--quiet")
    run("git", "fetch", "--quiet", ROOT, "HEAD")
    run("git", "checkout", "--quiet", "--force", "--detach", "FETCH_HEAD")


def files_of(module: str, root: Path) -> list[Path]:
    """The source files of a module, from the workspace's root. There must be some."""
    crate, *names = module.split("::")
    stem = root.joinpath("crates", crate.replace("_", "-"), "src", *names)
    files = [*stem.parent.glob(f"{stem.name}.rs"), *sorted(stem.rglob("*.rs"))]
    if not files:
        raise LookupError(f"there is no module {module}: correct MODULES in tests/mutants.py")
    return [file.relative_to(root) for file in files]


def cargo_mutants(*options: str) -> list[str]:
    files = [f"--file={file}" for module in MODULES for file in files_of(module, CLONE)]
    return ["cargo", "mutants", "--workspace", *files, *options]


def draw(names: list[str], count: int, seed: int) -> list[str]:
    """Those with the lowest hashes. Line numbers are left out, so edits barely change a draw."""
    seen = collections.Counter[str]()

    def ticket(name: str) -> bytes:
        change = re.sub(r":\d+:\d+", "", name, count=1)
        seen[change] += 1
        return hashlib.sha256(f"{seed} {change} {seen[change]}".encode()).digest()

    return sorted(names, key=ticket)[:count]


def try_out(every: list[str], name: str, targets: str) -> str:
    """Runs some test targets on one mutant, and gives the outcome."""
    shutil.rmtree(RESULTS, ignore_errors=True)
    command = cargo_mutants(
        *("--in-place", "--baseline=skip", "--test-tool=nextest"),
        f"--timeout={DEADLOCK_SECONDS}",
        # A shard of one, since --re lets through every mutant that deletes a field.
        *("--sharding=round-robin", f"--shard={every.index(name)}/{len(every)}"),
        *(f"--test-package={package}" for package in PACKAGES),
        f"--cargo-arg={targets}",
    )
    # It fails if the mutant survives, so its lists say whether it worked.
    ran = subprocess.run(command, cwd=CLONE, capture_output=True, text=True, check=False)
    for outcome in ("caught", "timeout", "unviable", "missed"):
        listed = RESULTS / f"{outcome}.txt"
        if listed.exists() and listed.read_text().splitlines() == [name]:
            return outcome
    sys.exit(f"cargo-mutants didn't try {name}\n{ran.stdout}{ran.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=150, help="how many mutants to draw")
    parser.add_argument("--seed", type=int, default=0, help="which draw to make")
    parser.add_argument("--only", default="", metavar="REGEX", help="try only these of the draw")
    options = parser.parse_args()

    os.environ.update(ENVIRONMENT)
    update_clone()
    every = subprocess.check_output(cargo_mutants("--list"), cwd=CLONE, text=True).splitlines()
    drawn = {it for it in draw(every, options.count, options.seed) if re.search(options.only, it)}

    outcomes = {name: "missed" for name in every if name in drawn}
    for targets, seconds in TEST_SETS:
        survivors = [name for name, outcome in outcomes.items() if outcome == "missed"]
        if not survivors:
            break
        os.environ[RUNNER] = f"prlimit --core=0 --cpu={seconds} --data={MEMORY_BYTES}"
        run("cargo", "nextest", "run", *(f"--package={it}" for it in PACKAGES), targets)
        for name in survivors:
            outcomes[name] = try_out(every, name, targets)
            print(f"{outcomes[name]:8} {name}", flush=True)

    totals = collections.Counter(outcomes.values())
    print(
        f"{len(drawn)} of {len(every)} mutants: {totals['unviable']} don't compile, "
        f"{totals['caught']} fail a test, {totals['timeout']} time out, {totals['missed']} survive"
    )


if __name__ == "__main__":
    main()
