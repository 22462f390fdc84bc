"""The calls around a gradient: their options, their costs and their errors."""

import numpy as np
import pytest
import tilery as tl

X = np.float32([1, 2, 3])


def values(tree):
    return {name: it.tolist() for name, it in tree.items()}


def test_containers_positions_and_further_results(way):
    def loss(scale, label, weights):
        assert label == "any"
        return scale * (weights["a"] * weights["b"]).sum(), {"a": weights["a"] + 1}

    def run(scale, weights):
        return tl.value_and_grad(loss, (0, -1), has_aux=True)(scale, "any", weights)

    (value, aux), (to_scale, to_weights) = way(run, 2.0, {"a": X, "b": X * 2, "unused": X})
    assert (float(value), values(aux), float(to_scale)) == (56, {"a": [2, 3, 4]}, 28)
    assert values(to_weights) == {"a": [4, 8, 12], "b": [2, 4, 6], "unused": [0, 0, 0]}


def test_a_pullback_works_many_times(device):
    value, pullback, aux = tl.vjp(lambda x: (x * x, x.argmax()), X, has_aux=True)
    assert (value.tolist(), int(aux)) == ([1, 4, 9], 2)
    assert [pullback(row)[0].tolist() for row in np.eye(3, dtype=np.float32)] == np.diag(
        2 * X
    ).tolist()
    with pytest.raises(ValueError, match=r"cotangent of f32\[3\] is f32\[2\]"):
        pullback(X[:2])


def test_stop_gradient_holds_at_every_order(way):
    def loss(x):
        return (x**3 * tl.jit(tl.stop_gradient)(x)).sum()

    way.check(tl.grad(loss), X, expected=3 * X**3)
    way.check(tl.grad(lambda x: tl.grad(loss)(x).sum()), X, expected=6 * X**2)


@tl.vertex
def cubed(x):
    return x**3


def test_a_vertex_takes_a_rule(way):
    ruled = tl.custom_vjp(cubed)
    ruled.defvjp(lambda x: (cubed(x), x), lambda x, g: (g * x * x * 3,))

    def loss(a):
        return tl.fori_loop(
            0, 2, lambda _, x: ruled(x), tl.tile_put_sharded(a, range(3))
        ).array.sum()

    way.check(tl.grad(loss), X, expected=9 * X**8)


def test_a_rule_replaces_the_true_derivative(way):
    @lambda f: tl.custom_vjp(f, nondiff_argnums=(0,))
    def clipped(limit, x, count):
        return x

    clipped.defvjp(
        lambda limit, x, count: (x, None), lambda limit, _, g: (np.clip(g, 0, limit), None)
    )
    way.check(tl.grad(lambda x: (clipped(5, x, 7) ** 2).sum()), X, expected=np.float32([2, 4, 5]))


def test_a_traced_vertex_needs_no_rule(way):
    @tl.vertex(compile="trace")
    def smoothed(x):
        return x * np.pad(x[1:], (0, 1))

    def loss(a):
        return smoothed(tl.tile_put_sharded(a[None], [2])).array.sum()

    way.check(tl.grad(loss), X, expected=np.float32([2, 4, 2]))


def test_errors_name_the_line_and_the_remedy(way):
    def looping(x):
        return tl.while_loop(lambda x: x.sum() < 9, lambda x: x * 2, x).sum()

    def opaque(a):
        return cubed(tl.tile_put_sharded(a, range(3))).array.sum()

    for loss, remedy in (looping, "fixed bounds"), (opaque, "custom_vjp"):
        with pytest.raises(tl.TileryError, match=remedy) as caught:
            way(tl.grad(loss), X)
        assert f"{__file__}:{loss.__code__.co_firstlineno + 1}" in str(caught.value)
        stopped = tl.grad(lambda x, f=loss: x.sum() + f(tl.stop_gradient(x)))
        way.check(stopped, X, expected=np.ones_like(X))
    way.fails(TypeError, "float dtype", lambda x: tl.grad(np.sum)(x), np.int32([1]))
    way.fails(ValueError, "not one element", lambda x: tl.grad(np.sin)(x), X)
    way.fails(TypeError, "has_aux", lambda x: tl.grad(lambda x: (x.sum(), x))(x), X)
    way.fails(ValueError, "no argument 1", lambda x: tl.grad(np.sum, 1)(x), X)


def test_what_would_give_a_wrong_gradient_is_refused(device):
    def closing_over(x):
        scaled = tl.custom_vjp(lambda y: x * y)
        scaled.defvjp(lambda y: (y, None), lambda _, g: (g,))
        return scaled(x).sum()

    def noisy(x):
        return (x * tl.random.normal([0], (3,)).array).sum()

    program = tl.jit(np.sum).compile(X)
    for loss, text in (
        (closing_over, "closes over"),
        (tl.checkpoint(noisy), "random"),
        (program.run, "compiled"),
    ):
        with pytest.raises(tl.TileryError, match=text):
            tl.grad(loss)(X)


def test_check_grads_catches_a_wrong_rule(device):
    wrong = tl.custom_vjp(lambda x: np.sin(x))
    wrong.defvjp(lambda x: (np.sin(x), x), lambda x, g: (g * np.cos(x) * 1.001,))
    with pytest.raises(AssertionError, match="finite differences"):
        tl.testing.check_grads(wrong, (np.float64(X),))


def layers(x):
    for _ in range(4):
        x = np.sin(x)
    return x


def cost(loss):
    with tl.Device(tiles=1):
        x = tl.shard(np.linspace(0, 1, 512, dtype=np.float32))
        program = tl.jit(tl.grad(loss)).compile(x)
        profile = program.estimate()
        return int(profile.peak_bytes.max()), profile.cycles, np.asarray(program.run(x))


def repeated(trips, body):
    return lambda x: tl.fori_loop(0, trips, lambda _, x: body(x), x).sum()


def test_a_loop_stores_in_step_with_its_trips():
    (few, quick, _), (many, slow, _) = (cost(repeated(it, layers)) for it in (10, 40))
    assert many - few == 30 * 4 * 512 * 4
    assert slow == pytest.approx(4 * quick, rel=0.05)


@pytest.mark.parametrize("unrolled", [False, True])
def test_checkpoint_trades_memory_for_cycles(unrolled):
    def loss(body):
        return (
            (lambda x: body(body(body(body(body(body(x)))))).sum())
            if unrolled
            else repeated(10, body)
        )

    (stored, quick, expected), (saved, slow, gradient) = (
        cost(loss(it)) for it in (layers, tl.checkpoint(layers))
    )
    assert saved < 0.6 * stored and slow > quick
    np.testing.assert_array_equal(gradient, expected)


def test_a_scan_goes_back_in_step_with_its_rows(device):
    def cycles(rows):
        def loss(xs):
            return tl.scan(lambda c, x: (np.tanh(c + x), c), xs[0], xs)[1].sum()

        return (
            tl.jit(tl.grad(loss))
            .compile(tl.shard(np.ones((rows, 64), np.float32)))
            .estimate()
            .cycles
        )

    assert cycles(800) < 12 * cycles(80)


def test_a_backward_pass_is_saved_with_its_program(device, tmp_path):
    tl.jit(tl.grad(repeated(3, lambda x: x * x))).compile(X).save(tmp_path / "slope.tilery")
    assert (
        np.asarray(tl.Program.load(tmp_path / "slope.tilery").run(X)).tolist()
        == (8 * X**7).tolist()
    )
