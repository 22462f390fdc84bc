"""``tilery.jax.jit`` as its users meet it: arguments, programs, profiles, errors and libraries."""

import inspect

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import tilery as tl
import tilery.jax
from flax import nnx
from flax.training.train_state import TrainState

pytestmark = pytest.mark.usefixtures("device")

X = np.random.default_rng(2).normal(size=(8, 6)).astype(np.float32)


@pytest.fixture(autouse=True)
def jax_defaults():
    with jax.enable_x64(False):
        yield


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(at for at, it in enumerate(lines) if text in it)}"


def test_trees_statics_and_numbers():
    traces = []

    @tilery.jax.jit(static_argnames="power")
    def scaled(layer, power, *, by):
        traces.append(power)
        return {"y": layer["w"] ** power * by, "none": None}

    for power, by in [(2, 0.5), (2, 3.0), (3, 3.0)]:
        result = scaled({"w": X.astype(np.float16)}, power, by=by)
        assert isinstance(result["y"], tl.GlobalArray) and result["none"] is None
        np.testing.assert_allclose(
            result["y"], X.astype(np.float16) ** power * by, rtol=3e-3, atol=1e-6, strict=True
        )
    assert traces == [2, 3]


def test_results_stay_on_the_device_and_can_be_donated(device):
    step = tilery.jax.jit(lambda x: x * 2, donate_argnums=0)
    first = step(X)
    with device.profile() as profile:
        second = step(first)
    assert profile.host_bytes == 0
    np.testing.assert_array_equal(second, 4 * X)
    with pytest.raises(tl.TileryError, match="given up"):
        np.asarray(first)


def test_global_arrays_may_be_closed_over_or_given_to_jax():
    w = tl.shard(X)
    np.testing.assert_array_equal(tilery.jax.jit(lambda x: jnp.add(x, w) * w)(X), 2 * X * X)
    assert jnp.max(w) == X.max()


def test_keys_come_back_as_keys():
    key = jax.random.key(1)
    assert tilery.jax.jit(lambda it: jax.random.fold_in(it, 4))(key) == jax.random.fold_in(key, 4)


def test_a_program_runs_estimates_and_is_saved(tmp_path, device):
    def layer(params, x, scale):
        return jnp.tanh(x @ params["w"]) * scale

    types = {"w": jax.ShapeDtypeStruct((6, 8), np.float32)}, tl.TensorType((8, 6), np.float32)
    program = tilery.jax.jit(layer, static_argnums=2).compile(*types, 2)
    assert isinstance(program, tl.Program) and program.input_names == ["params.w", "x"]
    with device.profile() as profile:
        result = program.run({"w": X.T}, X.astype(np.float64), 2)
    assert profile.cycles == program.estimate().cycles
    np.testing.assert_allclose(result, np.tanh(X @ X.T) * 2, atol=1e-5)
    program.save(tmp_path / "layer.tilery")
    loaded = tl.Program.load(tmp_path / "layer.tilery")
    for again in loaded.run({"w": X.T}, X), program.run(**{"params.w": X.T, "x": X}):
        np.testing.assert_array_equal(again, result)
    with pytest.raises(ValueError, match="static arguments"):
        program.run({"w": X.T}, X, 3)
    with pytest.raises(ValueError, match="the program takes"):
        program.run([X.T], X)


def test_profiles_have_the_users_lines_and_scopes():
    def model(x):
        with jax.named_scope("encoder"):
            hidden = jax.nn.softmax(x)
        return jnp.where(hidden > 0.1, hidden, 0).sum()

    # This file's own text has all the words that are looked for.
    text = tilery.jax.jit(model).compile(X).estimate().to_json(source=False)
    assert "encoder" in text and "site-packages" not in text
    for call in "softmax", "where":
        assert line_of(model, call) in text


def test_an_error_has_the_users_line():
    def wasteful(x):
        rows = jax.shard_map(
            jnp.sin,
            mesh=jax.sharding.AbstractMesh((2,), ("x",)),
            in_specs=jax.P("x"),
            out_specs=jax.P("x"),
        )
        return rows(x)

    with pytest.raises(tl.TileMemoryError, match=line_of(wasteful, "return rows")):
        tilery.jax.jit(wasteful).compile(tl.TensorType((2, 10**6), np.float32))


def test_one_error_lists_all_that_is_lacking():
    def exotic(x):
        jax.debug.print("{}", x)
        narrow = x.astype(jnp.float8_e5m2)
        return jax.lax.map(jax.scipy.special.i1e, x), narrow

    with pytest.raises(NotImplementedError) as caught:
        tilery.jax.jit(exotic)(X)
    for lack, call in [("debug_print", "debug"), ("float8_e5m2", "astype"), ("bessel_i1e", "i1e")]:
        assert f"{lack}, at {line_of(exotic, call)}" in str(caught.value)


def test_nothing_runs_on_xla_by_surprise():
    square = tilery.jax.jit(lambda x: (x * x).sum())
    with pytest.raises(TypeError, match="outermost"):
        jax.grad(square)(X)
    with pytest.raises(NotImplementedError, match=r"jax\.grad"):
        tl.grad(square)(tl.shard(X))
    with pytest.raises(ValueError, match="backend"):
        tilery.jax.jit(square, backend="cpu")
    np.testing.assert_array_equal(tilery.jax.jit(jax.grad(square))(X), 2 * X)


def test_a_loop_of_indexed_updates_moves_rows_and_not_the_array():
    def sweep(x, trips):
        return jax.lax.fori_loop(0, trips, lambda i, x: x.at[i + 1].add(x[i]), x)

    def moved(rows):
        x = tl.TensorType((rows, 64), np.float32)
        few, many = (
            tilery.jax.jit(sweep, static_argnums=1).compile(x, it).estimate() for it in (10, 20)
        )
        return many.exchange_bytes - few.exchange_bytes

    assert moved(4096) == moved(1024) < 10 * 20 * 64 * 4


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, images, training):
        x = nn.max_pool(nn.relu(nn.Conv(4, (3, 3))(images)), (2, 2), (2, 2))
        x = nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x.reshape(len(x), -1, 4)))
        return nn.Dense(3)(nn.Dropout(0.1, deterministic=not training)(x.mean(1)))


def test_flax_trains_with_optax_as_it_does_on_jax():
    images = np.random.default_rng(0).normal(size=(12, 6, 6, 1)).astype(np.float32)
    labels, model = np.arange(12) % 3, Classifier()

    def step(state, key):
        def loss(params):
            logits = model.apply(params, images, True, rngs={"dropout": key})
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        value, gradients = jax.value_and_grad(loss)(state.params)
        return state.apply_gradients(grads=gradients), value

    def losses(jit):
        params = jit(model.init, static_argnums=2)(jax.random.key(0), images, False)
        optimiser = optax.chain(optax.clip_by_global_norm(1), optax.adamw(0.02))
        state, train = TrainState.create(apply_fn=None, params=params, tx=optimiser), jit(step)
        for at in range(8):
            state, value = train(state, jax.random.key(at))
            yield float(value)

    ours = list(losses(tilery.jax.jit))
    np.testing.assert_allclose(ours, list(losses(jax.jit)), rtol=1e-3)
    assert ours[-1] < ours[0]


def test_a_flax_nnx_module_is_a_tree():
    layer = nnx.Linear(6, 2, rngs=nnx.Rngs(0))
    np.testing.assert_allclose(tilery.jax.jit(lambda it, x: it(x))(layer, X), layer(X), atol=1e-6)
