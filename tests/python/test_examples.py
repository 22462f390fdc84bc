"""The Python programs in ``examples/``."""

import pathlib
import re
import runpy
import types

import numpy as np
import pytest
import scipy.sparse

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
