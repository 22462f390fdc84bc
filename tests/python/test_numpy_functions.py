"""The functions of ``tilery.numpy``. Each line runs with both modules as ``np``."""

import numpy as np
import pytest
import tilery as tl
import tilery.numpy as tnp

RANDOM = np.random.default_rng(0)
HOLEY = RANDOM.normal(size=(5, 7))
HOLEY[[0, 2, 2], [1, 1, 6]] = np.nan
DATA = {
    "x": RANDOM.normal(size=(5, 7)),
    "v": RANDOM.normal(size=300),
    "w": RANDOM.random(7),
    "i": RANDOM.integers(0, 6, (5, 7)),
    "z": RANDOM.normal(size=(5, 7, 2)) @ [1, 1j],
    "a": RANDOM.normal(size=(3, 6, 6)),
    "h": HOLEY,
}

CREATION = """
    np.arange(2, 20, 3), np.arange(1, 0, -0.3), np.arange(4, dtype=np.float32), np.arange(0)
    np.linspace(0, 1, 7), np.linspace(w, 2, 3), np.linspace(1, 2, 4, False, True)
    np.logspace(0, 2, 5), np.geomspace(1, 8, 4), np.eye(3, 5, 1), np.identity(2, int)
    np.tri(3, 4, -1), np.full((2, 7), w), np.zeros_like(z), np.ones((2, 0)), np.full_like(i, 2.7)
    np.array([w, w], ndmin=3), np.copy(x.T), np.mgrid[0:3, 0:1:4j], np.ogrid[0:2, 1:4]
    np.meshgrid(w, v[:2]), np.indices((2, 3)), np.r_[1:4, w]
    np.fromfunction(lambda r, c: r * c, (3, 4)), x[np.ix_([0, 2], [1, 3])], np.c_[w, w]
    np.hanning(6), np.hamming(5), np.blackman(1), np.vander(w, 3), np.fromiter(range(3), int)
    np.diagflat(w[:2], 1)
"""
ARRANGING = """
    np.concatenate([x, i], 1), np.stack([z, x], -1), np.hstack([w, 1]), np.vstack([x, w])
    np.dstack([x, x]), np.block([[x, x], [w, w]]), np.split(v, 3), np.array_split(x, 3, 1)
    np.unstack(i), np.rot90(x), np.roll(z, 2, 1), np.tile(w, (2, 2)), np.repeat(w, i[0])
    np.pad(x, 1, "reflect"), np.resize(w, (3, 4)), np.append(x, w), np.delete(x, [1, 3], 1)
    np.insert(w, [1, 4], 9), np.insert(x, 1, w, 0), np.tril(z), np.take(w, i + 4, mode="wrap")
    np.take_along_axis(x, i, 1), np.compress(w > 0.5, x, 1), np.diag(x, 1)
    np.select([x > 1, x < 0], [x, i], 5), np.choose(i % 2, [x, w]), np.where(x > 0)
    np.where(i, z, 0), np.triu_indices(4, 1), np.tril_indices(3), np.atleast_3d(w)
    x.reshape(7, 5, order="F"), x.flat[3:9], np.apply_along_axis(np.sort, 0, x)
    np.broadcast_arrays(w, x), np.moveaxis(a, 0, -1), np.extract(i, x)
"""
REDUCING = """
    x.sum(0), i.prod(1), z.mean(), x.var(1, ddof=1), z.std(0), x.max(1, keepdims=True), i.argmin()
    np.ptp(x), np.sum(x, where=x > 0), np.max(x, initial=9), np.mean(x, 1, where=i < 5)
    np.average(x, 1, w), i.all(0), np.nansum(h, 0), np.nanprod(h), np.nanmean(h, 1), np.nanvar(h, 0)
    np.nanstd(h), np.nanmax(h, 1), np.nanmin(h), np.nanargmax(h, 1), np.nancumsum(h)
    np.nanmedian(h, 0), np.nanpercentile(h, [10, 80], 1), np.median(v), np.median(h, 1)
    np.quantile(x, [0, 0.3, 1], 0), np.percentile(i, 40), np.count_nonzero(i, 0)
    np.cumulative_sum(x, axis=1, include_initial=True), z.cumprod(1), z.prod(0), np.trace(x, 1)
    np.cov(x), np.cov(w, x[0], bias=True), np.corrcoef(x, rowvar=False), np.bincount(i[0], w, 9)
    np.histogram(v), np.histogram(v, 5, (-1, 1), True), np.histogram(w, [0, 0.2, 1], weights=w)
    np.histogram2d(v[:99], v[99:198], 4), np.allclose(x, x + 1e-12), np.array_equal(i, i)
    np.isclose(h, h), np.add.outer(w, i), np.maximum.reduce(x, 1), np.bitwise_or.reduce(i)
    np.minimum.accumulate(x), np.add.reduce(z)
"""
SHORTHANDS = """
    np.piecewise(x, [x < 0, x > 1], [np.abs, 3, np.square]), np.unwrap(9 * x), np.matvec(z, w)
    np.vecmat(z[0], x.T), np.triu_indices_from(x, 2), np.tril_indices_from(x), [*np.ndenumerate(w)]
    np.vectorize(lambda p, q: p if p > q else -q)(w, x[0]), np.frombuffer(w.tobytes())
"""
SEARCHING = """
    np.sort(h), np.argsort(i, 0, stable=True), np.sort(z), np.lexsort(i), np.partition(v, 9)[9]
    np.nonzero(i), np.argwhere(x > 1), np.flatnonzero(v > 9), v[v > 0], z[i > 2], x[:, w > 0.5]
    np.unique(i, True, True, True), np.unique(h), np.unique(i % 2, axis=1)
    np.unique_counts(np.sort(i[0])), np.searchsorted(np.sort(v), x)
    np.searchsorted([1, 2, 2], i, "right"), np.digitize(x, [1, 0, -1]), np.isin(i, [1, 4])
    np.isin(v, v[::2]), np.union1d(i, [9]), np.intersect1d(i, [2, 9]), np.setdiff1d(i, [2])
    np.unravel_index(i, (2, 3)), np.ravel_multi_index((i[0], i[1]), (6, 6))
"""
NUMERICS = """
    x @ w, z @ z.T, np.dot(a, a[0]), np.vdot(z, z), np.inner(x, w), np.outer(w, z)
    np.kron(x, i[:2]), np.vecdot(z, z), np.einsum("ij,kj->ik", z, x)
    np.tensordot(a, a, 2 * [[0, 1]]), np.cross(x[:, :3], w[:3]), np.clip(x, -w, 1), np.round(z, 1)
    np.sinc(x), np.nan_to_num(h), np.modf(x), np.divmod(i, 4), np.ldexp(x, i)
    np.diff(x, 2, prepend=0), np.gradient(x), np.gradient(w, np.cumsum(w)), np.trapezoid(x, w)
    np.interp(x, np.sort(w), w, left=-1), np.polyval(w, x), np.polyfit(w, x[0], 2)
    np.bitwise_count(i)
    [np.convolve(v, w[:n], mode) for mode in ("full", "same", "valid") for n in (4, 7)]
    [np.correlate(*pair, "same") for pair in ((z[0], z[1, :4]), (w[:4], w))], np.convolve(v, v)
    z + x, z * z[0], 1 / z, z**2, z**0.5, 2**z, abs(z), np.angle(z), z.conj(), z == z[0], np.sign(z)
    -z, np.exp(z), np.log(z), np.sqrt(z), np.sin(z), np.cosh(z), np.tan(z), np.arcsin(z)
    np.arctanh(z), np.log1p(z)
"""
TRANSFORMS = """
    np.fft.fft(z), np.fft.ifft(z, 9, 0, "ortho"), np.fft.fftn(a), np.fft.ifft2(z, (4, 8))
    np.fft.fft(i), np.fft.rfft(v), np.fft.irfft(z), np.fft.rfftn(a), np.fft.irfft2(z, (5, 13))
    np.fft.hfft(z), np.fft.ihfft(x), np.fft.fftfreq(7, 0.1), np.fft.rfftfreq(8), np.fft.fftshift(x)
    np.fft.ifftshift(z, 1)
"""
ALGEBRA = """
    np.linalg.solve(a, a[0, 0]), np.linalg.inv(a), np.linalg.det(a), np.linalg.slogdet(z[:, :5])
    np.linalg.cholesky(z @ z.T.conj()), np.linalg.cholesky(a @ a.mT, upper=True)
    np.linalg.matrix_power(a, -3), np.linalg.svdvals(z), np.linalg.pinv(z), np.linalg.lstsq(x.T, w)
    np.linalg.matrix_rank(np.outer(w, w)), np.linalg.eigvalsh(a)
    abs(np.linalg.eigh(z[:, :5], "U")[1]), abs(np.linalg.qr(a).R), np.linalg.cond(a)
    [np.linalg.norm(x, it) for it in (None, 1, 2, -2, "nuc", np.inf)]
    np.linalg.vector_norm(z, axis=0, ord=3), np.linalg.multi_dot([x, x.T, x]), np.linalg.trace(a)
    np.linalg.pinv(np.ones((0, 1, 2)))
"""
LINES = [
    line.strip()
    for group in (
        CREATION,
        ARRANGING,
        REDUCING,
        SHORTHANDS,
        SEARCHING,
        NUMERICS,
        TRANSFORMS,
        ALGEBRA,
    )
    for line in group.strip().splitlines()
]


def assert_same(actual, expected, where=""):
    if isinstance(expected, tuple | list):
        for at, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{where}[{at}]")
        return
    np.testing.assert_allclose(
        np.asarray(actual), np.asarray(expected), rtol=1e-9, atol=1e-11, err_msg=where, strict=True
    )


@pytest.mark.parametrize("host", [False, True], ids=["device", "mirror"])
@pytest.mark.parametrize("line", LINES)
def test_a_line_gives_numpys_answer(line, host):
    with tl.Device(tiles=12, host=host):
        ours = eval(line, {"np": tnp, **{name: tnp.array(it) for name, it in DATA.items()}})
        assert_same(ours, eval(line, {"np": np, **DATA}))


def test_functions_that_write():
    def written(np):
        x, i = np.array(DATA["x"]), np.array(DATA["i"])
        np.add.at(x, (i[0] % 5, i[1]), 2.0)
        np.maximum.at(x[1], i[2], x[2])
        np.fill_diagonal(x, 4)
        np.put(x, [3, 30], [-1, -2])
        np.put_along_axis(x, i[:, :1], 8, 1)
        np.copyto(x, i, where=i == 3)
        np.exp(x, out=x, where=i == 1)
        np.putmask(x, i == 2, [5, 6])
        np.place(x, i == 4, [7, 8, 9])
        x[3].sort()
        np.sum(x, 0, out=x[4])
        return x

    assert_same(written(tnp), written(np))


def test_a_seed_gives_numpys_numbers():
    def drawn(np):
        generator, rows = np.random.default_rng(3), np.arange(9)
        generator.shuffle(rows)
        np.random.seed(1)
        return rows, generator.normal(size=3), np.random.rand(2, 2)

    assert all(isinstance(it, tnp.ndarray) for it in drawn(tnp))
    assert_same(drawn(tnp), drawn(np))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: tnp.i0, "numpy.i0"),
        (lambda: tnp.linalg.eig, "numpy.linalg.eig"),
        (lambda: np.roots(tnp.ones(3)), "numpy.roots"),
        (lambda: tnp.subtract.reduce(tnp.ones(3)), "numpy.subtract.reduce"),
    ],
)
def test_what_is_lacking_is_named(call, name):
    with pytest.raises(NotImplementedError, match=name):
        call()


def test_a_shape_that_depends_on_data_is_read_back_and_charged(device):
    x = tnp.arange(5000)
    with device.profile() as profile:
        chosen = x[x % 7 == 0]
    assert chosen.tolist() == list(range(0, 5000, 7))
    assert 0 < profile.host_bytes <= 8
    with pytest.raises(TypeError, match="depends on data"):
        tl.jit(lambda it: it[it > 0])(x)


@pytest.mark.parametrize(("dtype", "is_found"), [(np.float64, True), (np.float32, False)])
def test_a_finding_says_when_f64_dominates(device, dtype, is_found):
    x = tnp.ones((200, 200), dtype)
    with device.profile() as profile:
        tnp.tanh(x @ x)
    assert ("in software" in str(profile)) == is_found


@pytest.mark.parametrize("name", ["inv", "cholesky"])
def test_a_singular_matrix_is_numpys_error(name):
    with pytest.raises(np.linalg.LinAlgError):
        getattr(tnp.linalg, name)(tnp.ones((3, 3)))
