"""Linear algebra from Python, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg
import tilery as tl


def random(*shape, dtype=np.float64):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_near(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(np.asarray(ours), theirs, atol=1e-12, strict=True)


def assert_factors(a, product, q):
    bound = 3 * max(a.shape) * np.finfo(a.dtype).eps
    assert np.linalg.norm(product - a) <= bound * np.linalg.norm(a)
    assert np.linalg.norm(q.T @ q - np.eye(q.shape[1])) <= bound


def wide(arrays):
    return [np.asarray(array).astype(np.float64) for array in arrays]


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (12, 5), (4, 9)])
def test_qr_is_numpys(way, shape):
    assert_near(way(tl.linalg.qr, random(*shape)), np.linalg.qr(random(*shape)))


@pytest.mark.parametrize("size", [1, 2, 9])
def test_hessenberg_is_scipys(way, size):
    a = random(size, size)
    assert_near(way(tl.linalg.hessenberg, a), scipy.linalg.hessenberg(a, calc_q=True))


@pytest.mark.parametrize("size", [1, 6, 11])
def test_eigh_is_numpys_up_to_signs(way, size):
    a = random(size, size)
    (values, vectors), expected = wide(way(tl.linalg.eigh, a)), np.linalg.eigh(a)
    assert_near([values, vectors * np.sign(vectors[0] * expected.eigenvectors[0])], expected)


@pytest.mark.parametrize(("size", "tiles"), [(101, 7), (192, 1472)])
def test_large_matrices(size, tiles):
    a = random(size, size, dtype=np.float32)
    low_rank = a[:, :9] @ a[:, :9].T
    with tl.Device(tiles=tiles):
        q, r = wide(tl.jit(tl.linalg.qr)(a))
        assert_factors(a, q @ r, q)
        h, q = wide(tl.jit(tl.linalg.hessenberg)(a))
        assert_factors(a, q @ h @ q.T, q)
        for symmetric in (a + a.T, low_rank + low_rank.T):
            values, q = wide(tl.jit(tl.linalg.eigh)(symmetric))
            assert_factors(symmetric, q * values @ q.T, q)


def test_the_limit_on_sweeps(way):
    def info(a):
        return tl.linalg.eigh(a, max_sweeps=1, return_info=True)[2]

    found = way(info, random(8, 8))
    assert int(found.sweeps) == 1 and not found.converged
    way.fails(ValueError, "not converge", lambda a: tl.linalg.eigh(a, max_sweeps=1), random(8, 8))


@pytest.mark.parametrize("method", [None, "cannon", "summa"])
def test_matmul(way, method):
    a, b = random(50, 33), random(33, 70)
    assert_near([way(lambda a, b: tl.linalg.matmul(a, b, method=method), a, b)], [a @ b])


def test_work_stays_on_the_given_tiles(device):
    with device.profile() as profile:
        tl.linalg.eigh(random(9, 9), tiles=[5, 11])
        tl.linalg.qr(random(9, 9), tiles=[11])
        tl.linalg.hessenberg(random(9, 9), tiles=[5])
    assert np.flatnonzero(profile.peak_bytes).tolist() == [5, 11]


def test_bad_arguments(way):
    way.fails(TypeError, "f32 or f64", lambda a: tl.linalg.qr(a), np.eye(2, dtype=np.int32))
    way.fails(ValueError, "not square", lambda a: tl.linalg.eigh(a), np.ones((2, 3)))
    way.fails(ValueError, "NaN", lambda a: tl.linalg.eigh(a), np.full((2, 2), np.nan))
    way.fails(ValueError, "max_sweeps", lambda a: tl.linalg.eigh(a, max_sweeps=-1), np.eye(2))
    way.fails(ValueError, "summa", lambda a: tl.linalg.matmul(a, a, method="fox"), np.eye(2))
    way.fails(ValueError, "method", lambda a: tl.linalg.matmul(a, a, tiles=[0]), np.eye(2))
