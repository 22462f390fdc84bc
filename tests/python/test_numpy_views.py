"""Views, assignment and promotion of ``tilery.numpy``, against NumPy."""

import numpy as np
import pytest
import tilery as tl
import tilery.numpy as tnp

DTYPES = [np.int32, np.float64, np.complex64]


def random_key(random, shape):
    def along(length):
        if length and random.random() < 0.25:
            return int(random.integers(-length, length))
        start, stop = (
            None if random.random() < 0.6 else int(random.integers(-length - 1, length + 2))
            for _ in "ab"
        )
        return slice(start, stop, [None, None, 2, -1, -2, 3][random.integers(6)])

    keys = [along(it) for it in shape[: random.integers(len(shape) + 1)]]
    if random.random() < 0.2:
        keys.insert(random.integers(len(keys) + 1), None)
    return (*keys, ...)


def random_step(random, arrays):
    """A function of the module and the arrays so far. It returns a new one, or else writes."""
    at = int(random.integers(len(arrays)))
    x = arrays[at]
    key, order = random_key(random, x.shape), random.permutation(x.ndim).tolist()
    data = random.integers(-9, 9, x[key].shape[random.integers(x[key].ndim + 1) :])
    alike = [
        it for it, other in enumerate(arrays) if other.shape == x.shape and other.dtype == x.dtype
    ]
    other, mask = random.choice(alike), random.random(x.shape) < 0.5
    rows = random.integers(len(x), size=3) if x.ndim and len(x) else ...
    lengths = [it for it in (2, 3, 4) if x.size and x.size % it == 0] or [1]
    shape = (int(random.choice(lengths)), -1) if x.size else (0,)
    views = [
        lambda xp, a: a[at][key],
        lambda xp, a: a[at][key],
        lambda xp, a: a[at].transpose(order),
        lambda xp, a: a[at].reshape(shape),
        lambda xp, a: a[at].ravel(),
        lambda xp, a: a[at].copy(),
        lambda xp, a: a[at].real,
        lambda xp, a: xp.flip(a[at])[...],
    ]
    writes = [
        lambda xp, a: a[at].__setitem__(key, data),
        lambda xp, a: a[at].__setitem__(key, xp.asarray(data)),
        lambda xp, a: a[at].__setitem__(..., a[other]),
        lambda xp, a: a[at].__setitem__(key, xp.flip(a[at][key])),
        lambda xp, a: a[at][key].__iadd__(data),
        lambda xp, a: a[at].__isub__(a[other]),
        lambda xp, a: xp.negative(a[other], out=a[at]),
        lambda xp, a: a[at].__setitem__(xp.asarray(mask), 7),
        lambda xp, a: a[at].__setitem__(xp.asarray(mask), xp.arange(mask.sum())),
        lambda xp, a: a[at].__setitem__(rows, a[other][rows] + 1),
    ]
    is_view = random.random() < 0.45 and x.ndim > 0
    choices = views if is_view else writes
    return is_view, choices[random.integers(len(choices))]


@pytest.mark.parametrize("seed", range(120))
def test_random_programs_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 4, 6, 9, 24], random.integers(1, 4))
    first = random.integers(-99, 99, shape).astype(DTYPES[seed % 3])
    with tl.Device(tiles=int(random.choice([1, 5, 64])), host=seed % 5 == 0):
        theirs, ours = [first.copy()], [tnp.array(first)]
        for _ in range(30):
            is_view, step = random_step(random, theirs)
            for module, arrays in (np, theirs), (tnp, ours):
                result = step(module, arrays)
                arrays += [result] * is_view
        for actual, expected in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def test_an_element_that_was_read_keeps_its_value():
    a = tnp.arange(4.0)
    a[0], a[3] = a[3], a[0]
    total = a[1]
    total += 5
    assert (a.tolist(), float(total)) == ([3, 1, 2, 0], 6)


def test_global_arrays_convert_for_free_and_stay_values(device):
    value = tl.shard(np.zeros((40, 40)))
    with device.profile() as profile:
        a = tnp.asarray(value)
        before = a.array
    a[3] = 1
    assert profile.cycles == 0
    assert not np.asarray(value).any() and not np.asarray(before).any()
    assert np.asarray(a).sum() == 40


@pytest.mark.parametrize("left", ["?", "i1", "u1", "i8", "u8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize(
    "right",
    [True, 2, 2.0, 2j, np.int16(2), np.float32(2), np.float64(2), np.ones(2, "u4")],
    ids=repr,
)
def test_promotion_is_numpys(left, right):
    for work in lambda a: a * right, lambda a: right / a, lambda a: a.sum() + right:
        assert work(tnp.ones(2, left)).dtype == work(np.ones(2, left)).dtype


@pytest.mark.parametrize("key", [(5, 7), 5, (slice(None), 7)], ids=str)
def test_a_write_costs_what_it_writes(key):
    def cost(rows, columns):
        with tl.Device() as device:
            a = tnp.ones((rows, columns), np.float32)
            a[0, 0] = 2
            with device.profile() as profile:
                a[key] = 3
            assert np.asarray(a).sum() == a.size + 1 + 2 * a[key].size
        return profile.cycles

    grown = (64, 16384) if key == (slice(None), 7) else (16384, 64)
    assert cost(*grown) <= 1.25 * cost(64, 64)


def relax(np, grid):
    for _ in range(2):
        grid[1:-1] += 0.25 * (grid[2:] - grid[:-2])
        np.multiply(grid[0], 2, out=grid[-1])
    return grid.sum()


def test_jit_writes_to_its_arguments():
    expected = np.arange(24.0).reshape(6, 4) ** 2
    grid, compiled = tnp.array(expected), tl.jit(lambda it: relax(tnp, it))
    for _ in range(2):
        assert float(compiled(grid[:, 1:])) == relax(np, expected[:, 1:])
        np.testing.assert_array_equal(np.asarray(grid), expected)


def test_a_loop_index_picks_a_row_to_write():
    def running(a):
        def trip(row, a):
            a[row] += a[row - 1]
            return a

        return tl.fori_loop(1, len(a), trip, a)

    x = np.arange(40).reshape(10, 4)
    np.testing.assert_array_equal(np.asarray(tl.jit(running)(tnp.array(x))), x.cumsum(0))


def test_grad_follows_writes():
    def loss(x):
        y = x.copy()
        y[1:] *= x[:-1]
        y[0] = 0
        return y.sum()

    assert tl.grad(loss)(tnp.array([2.0, 3.0, 5.0])).tolist() == [3, 7, 3]


def test_a_traced_function_may_not_write_to_what_it_closes_over():
    outer = tnp.zeros(3)
    with pytest.raises(TypeError, match="closes over"):
        tl.jit(lambda x: outer.__setitem__(0, x[0]))(tnp.ones(3))
    assert outer.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        (lambda a: a.__setitem__(9, 1), IndexError),
        (lambda a: a.__setitem__(0, [1, 2]), ValueError),
        (lambda a: a.__setitem__(0, 2**70), OverflowError),
        (lambda a: a.__setitem__(a > 2, [1, 2]), ValueError),
        (lambda a: a.__iadd__(0.5), TypeError),
        (lambda a: a[0].__iadd__(a), ValueError),
        (lambda a: a.diagonal().fill(0), ValueError),
        (lambda a: a.reshape(4), ValueError),
        (lambda a: a.swapaxes(0, 2), np.exceptions.AxisError),
    ],
)
def test_a_mistake_is_numpys_error_and_loses_nothing(mistake, kind):
    data = np.arange(6).reshape(2, 3)
    with pytest.raises(kind):
        mistake(data.copy())
    a = tnp.array(data)
    with pytest.raises(kind) as caught:
        mistake(a)
    assert isinstance(caught.value, tl.TileryError)
    assert a.tolist() == data.tolist()
