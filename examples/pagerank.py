"""PageRank and breadth-first search on a graph, each as one loop on the tiles.

    python examples/pagerank.py [GRAPH.mtx]

Entry (i, j) of the Matrix Market file is a link from i to j. With no file, the graph is random.
It needs SciPy.
"""

import argparse

import numpy as np
import scipy.io
import scipy.sparse
import tilery as tl


@tl.jit(static_argnames=("damping", "tolerance", "max_steps"))
def pagerank(incoming, degree, damping=0.85, tolerance=1e-6, max_steps=200):
    """``incoming[j, i]`` is 1 for a link from i to j, and ``degree`` counts each node's links."""
    count = degree.shape[0]

    def unsettled(state):
        steps, _, change = state
        return (change > tolerance) & (steps < max_steps)

    def step(state):
        steps, rank, _ = state
        followed = damping * (incoming @ (rank / np.maximum(degree, 1)))
        # The rest is spread evenly: the random jumps, and the rank of nodes with no links.
        new = followed + (1 - followed.sum()) / count
        return steps + 1, new, abs(new - rank).sum()

    steps, rank, _ = tl.while_loop(unsettled, step, (0, np.full_like(degree, 1 / count), 1.0))
    return rank, steps


@tl.jit
def distances(incoming, is_start):
    """The fewest links from a starting node to each node, or -1 if there is no path."""

    def step(state):
        depth, frontier, distance = state
        reached = (incoming @ frontier > 0) & (distance < 0)
        return depth + 1, reached, np.where(reached, depth + 1, distance)

    start = 0, is_start, is_start.astype(np.int32) - 1
    return tl.while_loop(lambda state: state[1].any(), step, start)[2]


def random_graph(nodes=20_000, links=200_000):
    """A few nodes get most of the links, as on the web."""
    random = np.random.default_rng(0)
    ends = random.integers(0, nodes, links), (nodes * random.random(links) ** 4).astype(int)
    return scipy.sparse.coo_array((np.ones(links), ends), (nodes, nodes))


def read_graph(path):
    try:
        graph = scipy.sparse.coo_array(scipy.io.mmread(path))
    except (OSError, ValueError) as error:
        raise SystemExit(f"can't read {path} as a Matrix Market file: {error}") from None
    if graph.shape[0] != graph.shape[1] or graph.shape[0] == 0:
        raise SystemExit(f"{path} has shape {graph.shape}, but a graph needs a square matrix")
    return graph


def main(path=None):
    links = ((read_graph(path) if path else random_graph()).tocsr() != 0).astype(np.float32)
    with tl.Device("mk2") as device:
        incoming, degree = tl.sparse.Matrix(links.T), tl.shard(links.sum(axis=1))
        with device.profile() as profile:
            rank, steps = pagerank(incoming, degree)
        rank = np.asarray(rank)
        distance = np.asarray(distances(incoming, tl.shard(np.arange(len(rank)) == rank.argmax())))

    print(f"{len(rank):,} nodes and {links.nnz:,} links: {int(steps)} steps")
    for node in np.argsort(-rank, kind="stable")[:5]:
        print(f"  node {node + 1:<8} has rank {rank[node]:.5f}")
    print(f"The first reaches {(distance > 0).sum():,} others, within {distance.max()} links.\n")
    print(profile.summary())
    return rank, distance


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graph", nargs="?", help="a Matrix Market file, which may be gzipped")
    main(parser.parse_args().graph)
