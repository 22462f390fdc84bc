"""Searches tile counts, memory sizes and topologies for the best chip for a model.

    python examples/design_search.py [--workers N | --scheduler ADDRESS]

Each design is only estimated, so it needs no data. The two options need ``tilery[dask]``.
"""

import argparse
import contextlib

import numpy as np
import tilery as tl

BATCH, WIDTH, HIDDEN, LAYERS = 256, 512, 2048, 2
GRID = {
    "tiles": [64, 256, 1024],
    "tile_kib": [64, 256, 624],
    "topology": ["crossbar", "torus", "mesh"],
}


def model(x):
    """Two residual layers, whose weights stay on the tiles."""
    random = np.random.default_rng(0)
    for _ in range(LAYERS):
        up, down = (random.random(it, np.float32) for it in [(WIDTH, HIDDEN), (HIDDEN, WIDTH)])
        x = x + tl.nn.gelu(x @ up) @ down
    return x


def evaluate(tiles, tile_kib, topology):
    spec = tl.Spec("mk2", tiles=tiles, tile_bytes=tile_kib * 1024, tile_topology=topology)
    with tl.Device(spec):
        program = tl.jit(model, plan="program").compile(tl.TensorType((BATCH, WIDTH), np.float32))
        profile = program.estimate()
    return {"cycles": profile.device_cycles, "peak_kib": profile.fullest_tile[1] // 1024}


def main(grid=GRID, client=None):
    rows = tl.sweep(evaluate, grid, client)
    print(rows)
    fitting = [row for row in rows if row["error"] is None]
    # A chip's memory stands in for its price.
    best = min(fitting, key=lambda it: it["result"]["cycles"] * it["tiles"] * it["tile_kib"])
    print(f"\n{len(fitting)} of {len(rows)} designs fit. The best for its memory is:")
    print("{tiles} tiles of {tile_kib} KiB, joined by a {topology}".format(**best))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, help="start this many workers on this machine")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="use a Dask cluster that is running")
    options, client = parser.parse_args(), contextlib.nullcontext()
    if options.scheduler or options.workers:
        from dask.distributed import Client

        local = {"n_workers": options.workers, "threads_per_worker": 1, "dashboard_address": None}
        client = Client(options.scheduler) if options.scheduler else Client(**local)
    with client as connected:
        main(client=connected)
