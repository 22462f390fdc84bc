"""Factorisations, FFTs and complex arrays at sizes that take several blocks, against SciPy."""

import numpy as np
import pytest
import safetensors.numpy
import scipy.linalg
import tilery as tl
import tilery.numpy as tnp

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


def matrices(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_near(actual, expected, roundings):
    actual = np.asarray(actual)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert np.linalg.norm(actual - expected) <= roundings * np.finfo(
        expected.dtype
    ).eps * np.linalg.norm(expected)


@pytest.fixture(
    params=[{"tiles": 7}, {}, {"tiles": 16, "host": True}], ids=["few", "chip", "mirror"]
)
def anywhere(request):
    with tl.Device(**request.param) as device:
        yield device


@pytest.mark.parametrize(
    "shape", [(1, 1), (75, 75), (90, 37), (37, 90), (2, 3, 41, 41), (500, 3, 3)], ids=str
)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_lu_has_lapacks_pivots(anywhere, shape, dtype):
    a = matrices(shape, dtype)
    for actual, expected in zip(tl.linalg.lu(a), scipy.linalg.lu(a), strict=True):
        np.testing.assert_allclose(np.asarray(actual), expected, atol=1e-11)


@pytest.mark.parametrize("dtype", DTYPES)
def test_solvers(anywhere, dtype):
    a, b = matrices((2, 70, 70), dtype), matrices((70, 5), dtype, 1)
    a = (a + 20 * np.eye(70)[::-1]).astype(dtype)
    assert_near(tl.linalg.solve(a, b), np.linalg.solve(a, b), 50)
    assert_near(tl.linalg.inv(a), np.linalg.inv(a), 50)
    assert_near(tl.linalg.det(a / 20), np.linalg.det(a / 20), 200)
    positive = a @ a.mT.conj()
    assert_near(tl.linalg.cholesky(positive), np.linalg.cholesky(positive), 50)
    for lower, unit in (True, False), (False, False), (False, True):
        triangle = a[0, ::-1] / 20
        expected = scipy.linalg.solve_triangular(triangle, b, lower=lower, unit_diagonal=unit)
        assert_near(tl.linalg.solve_triangular(triangle, b, lower, unit), expected, 50)


@pytest.mark.parametrize("shape", [(70, 45), (2, 9, 40)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_svd(shape, dtype):
    a = matrices(shape, dtype)
    a[..., 1, :] = a[..., 0, :]
    u, values, vh = map(np.asarray, tl.linalg.svd(a))
    assert_near(values, np.linalg.svd(a, compute_uv=False), 100)
    rank = min(shape[-2:])
    assert_near(u[..., :rank] * values[..., None, :] @ vh[..., :rank, :], a, 200)
    for basis in u, vh:
        assert_near(
            basis @ basis.mT.conj(),
            np.broadcast_to(np.eye(basis.shape[-1], dtype=dtype), basis.shape),
            200,
        )


FACTORINGS = {
    "cholesky": tl.linalg.cholesky,
    "lu": tl.linalg.lu,
    "inv": tl.linalg.inv,
    "svd": tl.linalg.svd,
    "triangle": lambda a: tl.linalg.solve_triangular(a, a),
}


@pytest.mark.parametrize("name", FACTORINGS)
def test_a_programs_size_does_not_grow_with_the_matrix(name):
    def nodes(size):
        with tl.Device():
            program = tl.jit(FACTORINGS[name]).compile(tl.TensorType((size, size), np.float32))
        return program.lowered().count(" = ")

    # There are sixteen times the steps. The plans of single ops differ with the size.
    assert 0 < nodes(2048) < 3 * nodes(128)


def test_a_saved_program_runs_the_same(tmp_path):
    def work(a):
        return [*(f(a) for f in FACTORINGS.values()), tnp.fft.fft2(a).array]

    a = matrices((40, 40), np.complex64)
    a = a @ a.T.conj()
    program = tl.jit(work).compile(a)
    program.save(tmp_path / "dense.tilery")
    loaded = tl.Program.load(tmp_path / "dense.tilery")({"real": a.real, "imag": a.imag})
    np.testing.assert_array_equal(np.asarray(loaded[2]["imag"]), np.asarray(program(a)[2]).imag)
    np.testing.assert_array_equal(np.asarray(loaded[-1]["real"]), np.asarray(program(a)[-1]).real)


@pytest.mark.parametrize(
    "function",
    [
        lambda np, a: np.linalg.solve(a, a[0] ** 2).sum(),
        lambda np, a: np.linalg.det(a) + np.linalg.slogdet(a + 1j * a.T)[1],
        lambda np, a: (np.linalg.cholesky(a @ a.T) * a).sum(),
        lambda np, a: (np.linalg.svdvals(a) ** 3).sum(),
        lambda np, a: (
            abs(np.fft.fft2(a * (1 + 2j))).sum() + (np.fft.irfft(np.fft.rfft(a) ** 2) ** 2).sum()
        ),
    ],
)
def test_gradients_match_differences(function):
    a, way = matrices((6, 6), float) + 3 * np.eye(6), matrices((6, 6), float, 1)
    slope = np.asarray(tl.grad(lambda it: function(tnp, it))(tnp.array(a)))
    rise = function(np, a + 1e-6 * way) - function(np, a - 1e-6 * way)
    assert (slope * way).sum() == pytest.approx(rise / 2e-6, rel=1e-6)


@pytest.mark.parametrize("length", [1, 2, 97, 360, 4096, 65536, 3 * 5 * 7 * 11 * 13, 50021])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_an_fft_of_any_length(length, dtype):
    z = matrices((length,), dtype)
    with tl.Device():
        assert_near(tnp.fft.fft(z), np.fft.fft(z), 30)
        assert_near(tnp.fft.irfft(tnp.fft.rfft(z.real), length), z.real, 30)


def test_an_fft_along_a_split_axis_is_an_exchange():
    z = matrices((64, 64), np.complex64)
    with tl.Device(tiles=8) as device:
        rows = tl.shard(z, tl.Mesh(range(8), rows=8), ("rows",))
        with device.profile() as profile:
            result = np.fft.fft2(rows)
        assert_near(result, np.fft.fft2(z), 10)
    assert profile.host_bytes == 0
    assert profile.exchange_bytes >= z.nbytes * 7 / 8


READERS = {
    ".npy": np.load,
    ".npz": lambda path: np.load(path)["arr_0"],
    ".safetensors": lambda path: safetensors.numpy.load_file(path)["arr_0"],
}


@pytest.mark.parametrize("name", ["z.npy", "z.npz", "z.safetensors"])
def test_complex_files(tmp_path, name):
    z, path = matrices((3, 4), np.complex64), tmp_path / name
    tl.save_tensor(path, tl.shard(z))
    np.testing.assert_array_equal(tl.load_tensor(path), z, strict=True)
    np.testing.assert_array_equal(READERS[path.suffix](path), z, strict=True)
