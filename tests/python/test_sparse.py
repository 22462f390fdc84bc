"""Sparse matrices, against SciPy and dense NumPy."""

import json

import numpy as np
import pytest
import scipy.sparse
import tilery as tl
from tilery.sparse import Matrix


def draw(seed, dtype=np.float32):
    """Compressed rows that are empty, long, unsorted and repeated. Small integers add exactly."""
    random = np.random.default_rng(seed)
    rows, columns = random.integers(1, 30, 2)
    lengths = random.choice([0, 0, 1, 2, 5, 300], rows, p=[0.2, 0.2, 0.2, 0.2, 0.17, 0.03])
    indptr = np.append(0, lengths.cumsum())
    data, indices = random.integers(-3, 4, indptr[-1]), random.integers(0, columns, indptr[-1])
    csr = data.astype(dtype), indices, indptr, (rows, columns)
    dense = np.zeros((rows, columns), dtype)
    np.add.at(dense, (np.repeat(np.arange(rows), lengths), indices), csr[0])
    return csr, dense, random


@pytest.mark.parametrize("seed", range(16))
def test_products_and_their_gradients(way, seed):
    (data, *pattern), dense, random = draw(seed)
    tiles = [None, range(16), [3], [9, 2, 2, 5] * 10][seed % 4]
    width = [(), (1,), (3,)][seed % 3]
    x, y = (random.integers(-3, 4, (n, *width)).astype(np.float32) for n in dense.shape[::-1])

    def matrix(data):
        return Matrix((data, *pattern), tiles)

    way.check(lambda data, x: matrix(data) @ x, data, x, expected=dense @ x)
    way.check(lambda data, y: matrix(data).T @ y, data, y, expected=dense.T @ y)
    way.check(lambda data, y: y.T @ matrix(data), data, y, expected=y.T @ dense)

    rows = np.repeat(np.arange(len(dense)), np.diff(pattern[1]))
    to_data = (y[rows] * x[pattern[0]]).reshape(len(data), np.prod(width, dtype=int)).sum(axis=1)
    for loss in (
        lambda data, x: ((matrix(data) @ x) * y).sum(),
        lambda data, x: ((matrix(data).T @ y) * x).sum(),
    ):
        way.check(tl.grad(loss, 0), data, x, expected=to_data)
        way.check(tl.grad(loss, 1), data, x, expected=dense.T @ y)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
def test_every_scipy_format(device, format, kind):
    _, dense, random = draw(1)
    x = random.integers(-3, 4, dense.shape[1])
    np.testing.assert_array_equal(Matrix(kind(dense).asformat(format)) @ x, dense @ x, strict=True)


@pytest.mark.parametrize("own", ["bool", "int8", "float16", "float64", "complex64"])
@pytest.mark.parametrize("other", ["bool", "int32", "float16", "complex128"])
def test_dtypes_promote_as_in_numpy(device, own, other):
    random = np.random.default_rng(0)

    def values(dtype, *shape):
        real, imag = random.integers(0, 3, (2, *shape))
        return (real + 1j * imag if "complex" in dtype else real).astype(dtype)

    dense, x = values(own, 5, 4), values(other, 4, 2)
    m = Matrix((dense.ravel(), np.tile(range(4), 5), range(0, 21, 4), (5, 4)), range(7))
    np.testing.assert_array_equal(m @ x, dense @ x, strict=True)


def test_halves_are_added_in_float32(device):
    m = Matrix((np.ones(5000, np.float16), np.zeros(5000, int), [0, 5000], (1, 1)), [0, 1])
    assert (m @ np.ones(1, np.float16)).item() == 5000


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 4)])
def test_a_matrix_with_no_entries(device, shape):
    m = Matrix(scipy.sparse.csr_array(shape))
    np.testing.assert_array_equal(m @ np.ones(shape[1]), np.zeros(shape[0]), strict=True)
    np.testing.assert_array_equal(m.T @ np.ones((shape[0], 2)), np.zeros((shape[1], 2)))


def test_padding_never_meets_an_infinity(device):
    m = Matrix(([1.0, 2.0, 3.0], [1, 1, 0], [0, 1, 2, 3], (3, 2)), [0, 1])
    assert np.asarray(m @ [np.inf, 1]).tolist() == [1, 2, np.inf]


def test_a_matrix_is_an_argument_of_jit_and_grad_and_is_saved(device, tmp_path):
    csr, dense, _ = draw(2)
    m, x = Matrix(csr), np.arange(dense.shape[1], dtype=np.float32)
    product = tl.jit(lambda m, x: m.T @ (m @ x))
    for scale in 1, 2:
        scaled = m.with_data(m.data * scale)
        np.testing.assert_array_equal(product(scaled, x), scale**2 * dense.T @ (dense @ x))
    np.testing.assert_array_equal(tl.grad(lambda m: (m @ x).sum())(m).data, x[csr[1]])

    tl.jit(lambda x: m @ x).compile(x).save(tmp_path / "sparse.tilery")
    np.testing.assert_array_equal(tl.Program.load(tmp_path / "sparse.tilery").run(x), dense @ x)


def test_a_wide_operand_goes_through_in_panels():
    dense = scipy.sparse.random_array((40, 40), density=0.5, rng=0, dtype=np.float32)
    x = np.random.default_rng(0).standard_normal((40, 200), np.float32)
    with tl.Device(tiles=16, tile_bytes=32_000):
        np.testing.assert_allclose(Matrix(dense) @ x, dense @ x, atol=1e-5)


def test_power_law_rows_are_balanced():
    random, count = np.random.default_rng(0), 100_000
    rows = (count * random.random(10**6) ** 6).astype(int)
    a = scipy.sparse.csr_array(
        (np.ones(10**6, np.float32), (rows, random.integers(0, count, 10**6))), (count, count)
    )
    with tl.Device() as device:
        m = Matrix(a)
        assert device.memory_used().sum() <= 1.5 * a.nnz * (4 + 4)
        x = tl.shard(np.ones(count, np.float32))
        with device.profile() as profile:
            product = m @ x
    np.testing.assert_array_equal(product, a.sum(axis=1))
    series = json.loads(profile.to_json())["tiles"]["compute_cycles"]
    cycles = np.concatenate([[it[0]] * it[1] if isinstance(it, list) else [it] for it in series])
    assert cycles.max() <= 1.5 * cycles.mean() and profile.exchange_bytes < 5 * a.nnz


@pytest.mark.parametrize(
    ("kind", "text", "csr"),
    [
        (IndexError, r"indices\[1\] is 3", ([1, 2], [0, 3], [0, 2], (1, 3))),
        (ValueError, r"indptr\[2\] is 1, after 2", ([1, 2], [0, 1], [0, 2, 1, 2], (3, 3))),
        (ValueError, "indptr runs from 0 to 1", ([1, 2], [0, 1], [0, 1], (1, 3))),
        (ValueError, "indptr has 2 entries", ([1], [0], [0, 1], (2, 3))),
        (ValueError, "has 1 entries", ([1, 2], [0], [0, 1], (1, 3))),
        (TypeError, "give integers", ([1], [0.0], [0, 1], (1, 3))),
        (ValueError, "limit", ([], [], [0, 0], (1, 2**40))),
        (TypeError, "csr_array", np.eye(4)),
    ],
)
def test_bad_rows_are_typed_errors(device, kind, text, csr):
    with pytest.raises(kind, match=text) as caught:
        Matrix(csr)
    assert isinstance(caught.value, tl.TileryError)


def test_a_wrong_operand_is_a_typed_error(device):
    m = Matrix(scipy.sparse.eye_array(3))
    with pytest.raises(ValueError, match="a vector of 3 elements"):
        m @ np.ones(4)
    with pytest.raises(TypeError, match="only multiplies a dense"):
        m @ m
