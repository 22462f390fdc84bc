"""The Python programs in ``examples/``."""

import pathlib
import re
import runpy
import types

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.csgraph

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples"


def example(name):
    return types.SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


def solve(matrix, b, tiles, **options):
    """Runs the example's solver on a dense matrix, whose zeros it leaves out."""
    program = example("conjugate_gradients")
    width = np.count_nonzero(matrix, axis=1).max()
    columns = np.argsort(matrix == 0, axis=1, kind="stable")[:, :width]
    arrays = np.take_along_axis(matrix, columns, axis=1), columns, b
    x, steps = program.conjugate_gradients(*(program.by_rows(a, tiles) for a in arrays), **options)
    return np.asarray(x).ravel(), int(steps)


@pytest.mark.parametrize("tiles", [1, 5, 12])
def test_conjugate_gradients_match_a_direct_solver(device, tiles):
    random = np.random.default_rng(tiles)
    factor = scipy.sparse.random_array((60, 60), density=0.04, rng=random).toarray()
    matrix, b = factor @ factor.T + np.eye(60), random.standard_normal(60)
    np.testing.assert_allclose(solve(matrix, b, tiles)[0], np.linalg.solve(matrix, b), atol=1e-8)


def test_conjugate_gradients_take_a_step_for_each_distinct_eigenvalue(device):
    matrix = np.diag(np.tile([1.0, 2.0, 5.0], 4))
    assert solve(matrix, np.ones(12), 4)[1] == 3
    assert solve(matrix, np.ones(12), 4, max_steps=2)[1] == 2
    x, steps = solve(matrix, np.zeros(12), 4)
    assert steps == 0 and not x.any()


def test_conjugate_gradients_solve_the_poisson_problem(capsys):
    example("conjugate_gradients").main(side=8, tiles=4)
    assert float(re.search(r"residual: (\S+)", capsys.readouterr().out)[1]) < 1e-9


def test_the_pipeline_gives_the_same_values_in_fewer_cycles():
    random = np.random.default_rng(0)
    batches = random.standard_normal((8, 12, 8, 64), np.float32)
    first, second = random.standard_normal((2, 64, 64), np.float32) / 8
    (results, pipelined), (same, lockstep) = (
        example("pipeline").run(batches, first, second, it) for it in (False, True)
    )
    np.testing.assert_allclose(results, np.tanh(np.tanh(batches @ first) @ second), atol=1e-5)
    np.testing.assert_array_equal(same, results)
    assert pipelined.exchange_bytes == batches.nbytes
    assert pipelined.cycles < 0.75 * lockstep.cycles


def test_pagerank_and_distances_of_a_matrix_market_file(tmp_path):
    graph = example("pagerank").random_graph(60, 150)
    scipy.io.mmwrite(tmp_path / "graph.mtx", graph)
    rank, distance = example("pagerank").main(tmp_path / "graph.mtx")

    links = graph.toarray() != 0
    degree = links.sum(axis=1, keepdims=True)
    moves = np.where(degree > 0, links / np.maximum(degree, 1), 1 / 60)
    expected = np.linalg.solve(np.eye(60) - 0.85 * moves.T, np.full(60, 0.15 / 60))
    np.testing.assert_allclose(rank, expected, atol=1e-5)
    hops = scipy.sparse.csgraph.shortest_path(links, unweighted=True, indices=rank.argmax())
    np.testing.assert_array_equal(distance, np.nan_to_num(hops, posinf=-1))


def test_a_file_that_is_no_graph_gets_a_message(tmp_path):
    (tmp_path / "words.mtx").write_text("hello")
    scipy.io.mmwrite(tmp_path / "wide.mtx", scipy.sparse.eye_array(2, 3))
    for name, text in ("words", "Matrix Market"), ("wide", "square"), ("none", "can't read"):
        with pytest.raises(SystemExit, match=text):
            example("pagerank").main(tmp_path / f"{name}.mtx")


def test_the_error_on_a_mesh_falls_with_the_square_of_its_spacing():
    coarse, fine = (example("unstructured_mesh").main(unknowns) for unknowns in (100, 1600))
    assert fine < coarse / 8 and fine < 2e-3


def test_the_design_search_prefers_a_crossbar_and_reports_what_does_not_fit():
    grid = {"tiles": [64], "tile_kib": [16, 624], "topology": ["crossbar", "mesh"]}
    *small, crossbar, mesh = example("design_search").main(grid)
    assert all(isinstance(row["error"], MemoryError) for row in small)
    assert crossbar["result"]["cycles"] < mesh["result"]["cycles"]
