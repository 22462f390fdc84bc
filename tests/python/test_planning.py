"""Where the planners put arrays and work, and what `plan="program"` adds."""

import pickle

import numpy as np
import pytest
import tilery as tl
from onnx_models import model, node

RANDOM = np.random.default_rng(0)


def whole_numbers(*shape):
    return RANDOM.integers(-2, 3, shape).astype(np.float32)


@pytest.mark.parametrize("elements", [64, 3000, 100_000, 200_000])
def test_arrays_of_one_size_fill_the_chip(elements):
    data = np.ones(elements, np.float32)
    with tl.Device(tiles=61, tile_bytes=1 << 17) as device:
        count = int(0.75 * 61 * (1 << 17) / data.nbytes)
        kept = [tl.shard(data) for _ in range(count)]
        assert device.memory_used().sum() >= count * data.nbytes
        np.testing.assert_array_equal(kept[0] + kept[-1], 2 * data)


def test_a_full_chip_spills_onto_the_next():
    with tl.Device(tiles=8, tile_bytes=1 << 16, chips=3) as device:
        kept = [tl.shard(np.ones(4096, np.float32)) for _ in range(16)]
        assert not device.memory_used()[8:].any()
        kept += [tl.shard(np.ones(4096, np.float32)) for _ in range(50)]
        assert device.memory_used().reshape(3, 8).any(1).all()


def test_the_tiles_that_an_array_fell_on_change_no_bit_and_no_trace():
    a, b = RANDOM.normal(size=(2, 96, 96)).astype(np.float32)
    traces = []

    def f(a, b):
        traces.append(None)
        return (np.tanh(a @ b) * a).sum(0)

    with tl.Device(tiles=64, tile_bytes=1 << 16):
        expected, jitted = np.asarray(f(tl.shard(a), tl.shard(b))), tl.jit(f)
        pairs = [(tl.shard(a), tl.shard(b)) for _ in range(12)]
        assert len({it.layout for it, _ in pairs}) > 1
        for pair in pairs:
            np.testing.assert_array_equal(f(*pair), expected)
            np.testing.assert_array_equal(jitted(*pair), expected)
    assert len(traces) == 1 + len(pairs) + 1


@pytest.mark.parametrize("plan", ["op", "program"])
def test_independent_ops_run_side_by_side(plan):
    def cycles(count):
        pairs = [[tl.TensorType((48, 48), "f4")] * 2] * count
        products = tl.jit(lambda pairs: [np.sin(a @ b) for a, b in pairs], plan=plan)
        return products.compile(pairs).estimate().device_cycles

    with tl.Device():
        assert cycles(6) < 4 * cycles(1)


def test_weight_gathers_stay_near_their_uses():
    mesh = tl.Mesh(range(4), c=4)

    def layers(x, weights):
        for w in weights:
            x = x @ w.reshard(mesh, (None, None))
        return x

    with tl.Device(tiles=1, chips=4, tile_bytes=1 << 26) as device:
        x = tl.shard(np.zeros((64, 256), np.float32), mesh, ("c",))
        weights = [tl.shard(np.zeros((256, 256), np.float32), mesh, ("c",)) for _ in range(16)]
        with device.profile() as eager:
            layers(x, weights)
        compiled = tl.jit(layers).compile(x, weights).estimate()
    assert compiled.fullest_tile[1] <= 1.1 * eager.fullest_tile[1]


def scattered_gram(data, mesh, atol):
    """Checks ``h.T @ h`` with its rows split like those of ``h``. Gives ``h`` and the estimate."""

    def scattered(h):
        return (h.T @ h).reshard(mesh, ("c", None))

    h = tl.shard(data, mesh, ("c", None))
    np.testing.assert_array_equal(tl.jit(scattered)(h), scattered(h))
    np.testing.assert_allclose(scattered(h), data.T @ data, atol=atol)
    return h, tl.jit(scattered).compile(h).estimate()


@pytest.mark.parametrize("columns", [64, 67])
def test_a_sum_that_is_wanted_split_is_a_reduce_scatter(columns):
    mesh, data = tl.Mesh(range(4), c=4), RANDOM.normal(size=(32, columns)).astype(np.float32)
    with tl.Device(tiles=1, chips=4):
        h, estimate = scattered_gram(data, mesh, atol=1e-4)
        half = estimate.exchange_bytes
        whole = tl.jit(lambda h: h.T @ h).compile(h).estimate().exchange_bytes
    assert half == 3 * 4 * -(-columns // 4) * columns * 4 and whole > 1.9 * half


@pytest.mark.parametrize("shape", [(64, 48), (400, 48), (64, 37)])
def test_a_sum_over_chips_that_is_wanted_split_crosses_once(shape):
    mesh, data = tl.Mesh.of_chips(c=4), RANDOM.normal(size=shape).astype(np.float32)
    with tl.Device(tiles=8, chips=4):
        _, estimate = scattered_gram(data, mesh, atol=1e-3)
    assert estimate.link_bytes == 3 * 4 * shape[1] ** 2


@pytest.mark.parametrize("plan", ["op", "program"])
def test_more_chips_are_never_slower(plan):
    def cycles(chips):
        with tl.Device(chips=chips):
            x, w = (tl.shard(np.zeros(it, np.float32)) for it in [(1024, 512), (512, 512)])
            layers = tl.jit(lambda x, w: tl.nn.softmax(np.tanh(x @ w) @ w), plan=plan)
            return layers.compile(x, w).estimate().cycles

    assert cycles(1) == cycles(2) == cycles(16)


def test_a_scatter_is_no_slower_on_more_chips():
    def cycles(chips):
        types = tl.TensorType((200_000, 32), "f4"), tl.TensorType((200_000, 1), "i4")
        with tl.Device(chips=chips):
            scatter = tl.jit(lambda x, i: tl.scatter_reduce(x, i, 50_000, axis=0))
            return scatter.compile(*types).estimate().device_cycles

    assert max(cycles(2), cycles(4)) <= 1.05 * cycles(1)


TOO_LARGE = {
    "a gather": (lambda x, i: x[i], lambda: [whole_numbers(9000), RANDOM.integers(0, 9000, 9000)]),
    "a table": (lambda x, i: x[i], lambda: [whole_numbers(90_000, 4), np.array([5, -1, 45_000])]),
    "a sum of bytes": (np.sum, lambda: [RANDOM.integers(0, 256, 400_000).astype(np.uint8)]),
    "a sum of integers": (np.sum, lambda: [whole_numbers(400_000).astype(np.int32)]),
    "any": (np.any, lambda: [-np.abs(whole_numbers(400_000))]),
    "a variance": (np.var, lambda: [np.tile(np.float32([1, 3]), 200_000)]),
    "an argmax": (np.argmax, lambda: [RANDOM.integers(0, 100_000, 400_000).astype(np.float32)]),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_does_not_fit_at_once_is_split_in_time(name):
    f, arrays = TOO_LARGE[name][0], TOO_LARGE[name][1]()
    with tl.Device(tiles=32, tile_bytes=1 << 14):
        np.testing.assert_array_equal(tl.jit(f)(*arrays), f(*arrays))


@pytest.mark.parametrize("window", [(80, 80), (1, 6000)])
def test_a_window_may_be_larger_than_a_tile(window):
    x = whole_numbers(1, 1, 2 * window[0], window[1] + 3)
    windows = np.lib.stride_tricks.sliding_window_view(x, window, (2, 3))[:, :, ::40, ::2]
    with tl.Device(tiles=32, tile_bytes=1 << 14):
        placed = tl.shard(x)
        means = tl.nn.avg_pool(placed, window, stride=(40, 2))
        np.testing.assert_allclose(means, windows.mean((4, 5)), rtol=1e-6)
        np.testing.assert_array_equal(tl.nn.max_pool(placed, window, stride=(40, 2)), 2)


def test_a_mesh_of_chips_leaves_each_inside_to_the_planner():
    mesh, x, w = tl.Mesh.of_chips(data=2), whole_numbers(256, 96), whole_numbers(96, 80)
    assert pickle.loads(pickle.dumps(mesh)) == mesh != tl.Mesh(range(2), data=2)
    with tl.Device(tiles=16, chips=2) as device:
        rows, copies = tl.shard(x, mesh, ("data",)), tl.shard(w, mesh)
        with device.profile() as forward:
            y = np.maximum(rows @ copies, 0)
        assert forward.link_bytes == 0
        assert min((forward.tile_cycles.reshape(2, 16) > 0).sum(1)) > 1
        with device.profile() as backward:
            gradient = rows.T @ y
        assert backward.link_bytes == 2 * w.nbytes
        np.testing.assert_array_equal(gradient, x.T @ np.maximum(x @ w, 0))
        with pytest.raises(ValueError, match="4 chips, but the device has 2"):
            tl.shard(x, tl.Mesh.of_chips(data=4))
        with pytest.raises(ValueError, match="no tiles of its own"):
            tl.collectives.all_reduce(rows.shards, mesh=mesh)


def test_a_pod_is_estimated_from_types_with_layouts():
    mesh = tl.Mesh.of_chips(data=2, model=4)
    x = tl.TensorType((8192, 4096), "f2", tl.Layout(mesh, ("data", None)))
    w = tl.TensorType((4096, 8192), "f2", layout=tl.Layout(mesh, (None, "model")))
    assert pickle.loads(pickle.dumps(w)) == w != tl.TensorType(w.shape, w.dtype)
    with tl.Device(chips=8):
        profile = tl.jit(np.matmul).compile(x, w).estimate()
    assert (profile.link_bytes, profile.host_bytes) == (0, 0) and profile.utilisation > 0.3


def test_a_barrier_takes_global_arrays():
    with tl.Device(tiles=4) as device:
        x, y = (tl.shard(whole_numbers(600), tl.Mesh([tile], x=1)) for tile in (0, 3))
        with device.profile() as profile:
            a, b = tl.tile_data_barrier(np.tanh(x), y)
        np.testing.assert_array_equal(b, y)
        assert a.shape == (600,) and profile.tile_cycles[0] == profile.tile_cycles[3] > 0


def layer(x, first, second):
    np.sin(x)
    return tl.nn.layer_norm(np.maximum(x @ first, 0) @ second + x)


def test_a_program_plan_is_faster_and_keeps_given_layouts():
    x, first, second = whole_numbers(256, 128), whole_numbers(128, 512), whole_numbers(512, 128)
    mesh = tl.Mesh(range(8), x=8)

    def f(x):
        return layer(x, first, second).reshard(mesh, ("x",))

    with tl.Device():
        placed = tl.shard(x)
        by_op, whole = (tl.jit(f, plan=plan).compile(placed) for plan in ("op", "program"))
        np.testing.assert_allclose(whole(placed), by_op(placed), atol=1e-5)
        assert whole(placed).layout == tl.Layout(mesh, ("x", None))
        profile = whole.estimate()
        assert profile.host_bytes == 0 and all("sin" not in op.operation for op in profile.ops)
        assert profile.cycles < by_op.estimate().device_cycles
        with pytest.raises(ValueError, match='"op" or "program"'):
            tl.jit(f, plan="fast")


def test_preloaded_weights_are_saved_with_their_program(tmp_path):
    x, w = whole_numbers(64, 32), whole_numbers(32, 48)
    with tl.Device():
        program = tl.jit(lambda x: x @ w, plan="program").compile(x)
        assert "when loaded" in program.lowered() and program.estimate().host_bytes == x.nbytes
        program.save(tmp_path / "product.tilery")
        loaded = tl.Program.load(tmp_path / "product.tilery")
        np.testing.assert_array_equal(loaded(x), x @ w)
        assert loaded.estimate().cycles == program.estimate().cycles


def dense_layers(count, width):
    names = ["x", *(f"h{it}" for it in range(count - 1)), "y"]
    weights = {f"w{it}": np.roll(np.eye(width, dtype="f4"), it, 0) for it in range(count)}
    nodes = [node("MatMul", f"{names[it]},w{it}", names[it + 1]) for it in range(count)]
    x = whole_numbers(4, width)
    return model(nodes, {"x": x}, weights=weights), x, np.linalg.multi_dot([x, *weights.values()])


@pytest.mark.parametrize("plan", ["op", "program"])
def test_a_model_that_is_too_large_for_a_chip_is_divided_by_layers(plan):
    proto, x, expected = dense_layers(24, 128)
    with tl.Device(tiles=16, tile_bytes=1 << 16, chips=4) as device, device.profile() as profile:
        np.testing.assert_array_equal(tl.onnx.load(proto, plan=plan).run([x])[0], expected)
    assert 0 < profile.link_bytes <= 4 * x.nbytes


def test_weights_may_take_most_of_a_chip():
    proto, x, expected = dense_layers(12, 128)
    with tl.Device(tiles=16, tile_bytes=1 << 16):
        np.testing.assert_array_equal(tl.onnx.load(proto).run([x])[0], expected)


def test_a_plan_explains_its_layouts_and_its_reshards():
    mesh = tl.Mesh(range(4), x=4)

    def f(x):
        y = np.tanh(x)
        return y.reshard(mesh, (None, "x"))

    with tl.Device():
        text = tl.jit(f).compile(tl.shard(whole_numbers(8, 8), mesh, ("x",))).explain()
    first = f.__code__.co_firstlineno
    made, moved = f"{__file__}:{first + 1}", f"{__file__}:{first + 2}"
    layouts, reshards = text.split("Reshards")
    assert f"tanh at {made}: f32[8, 8] as (x, -)" in layouts and "layout that you gave" in layouts
    assert f"at {moved}: {3 * 64} bytes between tiles, 64 bytes copied" in reshards
    assert f"the result of tanh at {made} is in blocks of (2, 8) on tiles [0..4]" in reshards


def test_host_data_is_sent_once_for_a_whole_loop():
    mask = whole_numbers(40, 40)

    def masked(x):
        return tl.fori_loop(0, 3, lambda _, x: x * mask, x)

    def shifted(x):
        return tl.fori_loop(0, 3, lambda _, x: x + tl.tile_put_replicated(mask, x.tiles), x)

    with tl.Device(tiles=4):
        cases = [
            (masked, tl.shard(mask), mask**4),
            (shifted, tl.tile_put_replicated(mask, range(4)), [4 * mask] * 4),
        ]
        for f, x, expected in cases:
            program = tl.jit(f).compile(x)
            assert program.estimate().host_bytes == mask.nbytes
            np.testing.assert_array_equal(program(x), expected)


@pytest.mark.parametrize("plan", ["op", "program"])
def test_a_wide_product_is_made_a_stretch_at_a_time(plan):
    a, b = whole_numbers(96, 96), whole_numbers(96, 1601)
    with tl.Device(tiles=32, tile_bytes=1 << 17):
        placed = tl.shard(a), tl.shard(b)
        program = tl.jit(np.matmul, plan=plan).compile(*placed)
        np.testing.assert_array_equal(program(*placed), a @ b)
    with tl.Device("bow"):
        placed = (tl.shard(np.zeros((1024, it), np.float16)) for it in (1024, 65_536))
        program = tl.jit(np.matmul, plan=plan).compile(*placed)
        assert "concatenate" in program.lowered() and program.estimate().utilisation > 0.4


def test_a_broadcast_that_starts_a_carry_is_spread_out():
    with tl.Device():
        start = np.broadcast_to(tl.shard(np.float32(1)), (500, 500))
        assert float(tl.fori_loop(0, 2, lambda _, x: x + 1, start).min()) == 3
