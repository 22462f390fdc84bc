"""``shard_map`` and sharding constraints, against JAX on eight virtual devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilery as tl
import tilery.jax
from jax import lax
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

pytestmark = pytest.mark.usefixtures("device")

X = np.random.default_rng(1).normal(size=(16, 32)).astype(np.float32)
AXES = ["a", "b", ("a", "b"), ("b", "a")]
HALVES = [[0, 3], [2, 1]]


def real_mesh(**options):
    return Mesh(np.array(jax.devices()).reshape(2, 4), ("a", "b"), **options)


def ring(axis):
    size = lax.axis_size(axis)
    return [(it, (it + 1) % size) for it in range(size)]


COLLECTIVES = {
    "psum": lax.psum,
    "pmean": lax.pmean,
    "all_gather": lambda x, axis: lax.all_gather(x, axis, axis=1).reshape(len(x), -1),
    "all_gather tiled": lambda x, axis: lax.all_gather(x, axis, axis=1, tiled=True),
    "psum_scatter": lambda x, axis: lax.psum_scatter(x, axis, scatter_dimension=1, tiled=True),
    "all_to_all": lambda x, axis: lax.all_to_all(x, axis, 1, 0, tiled=True),
    "all_to_all back": lambda x, axis: lax.all_to_all(x, axis, 0, 1, tiled=True),
    "ppermute": lambda x, axis: lax.ppermute(x, axis, ring(axis)),
    "ppermute of some": lambda x, axis: lax.ppermute(x, axis, ring(axis)[1:]),
    "axis_index": lambda x, axis: x * lax.axis_index(axis),
}
OTHERS = {
    "extremes": lambda x: lax.pmax(x, "a") - lax.pmin(x, ("a", "b")),
    "groups": lambda x: lax.psum(x, "b", axis_index_groups=HALVES),
    "gathered groups": lambda x: lax.all_gather(x, "b", axis_index_groups=HALVES, tiled=True),
    "untiled": lambda x: lax.all_to_all(lax.psum_scatter(x.reshape(2, 4, 8), "a"), "b", 0, 1),
    "vmapped": jax.vmap(lambda row: lax.psum(row, ("rows", "b")), axis_name="rows"),
    "ring loop": lambda x: lax.fori_loop(
        0, 3, lambda i, it: i * x + lax.ppermute(it, "b", ring("b")), x
    ),
    "until all are small": lambda x: lax.while_loop(
        lambda it: lax.pmax(abs(it).max(), ("a", "b")) > 0.1, lambda it: it / 2, x
    ),
}


def mapped(function, mesh, **options):
    return jax.shard_map(
        function, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"), **options
    )


def assert_as_jax(function, *operands):
    expected = jax.jit(function)(*operands)
    np.testing.assert_allclose(
        tilery.jax.jit(function)(*operands), expected, rtol=1e-5, atol=1e-5, strict=True
    )


@pytest.mark.parametrize("axis", AXES, ids=str)
@pytest.mark.parametrize("name", COLLECTIVES)
def test_collective_and_its_gradient(name, axis):
    function = mapped(lambda x: COLLECTIVES[name](x, axis), real_mesh())
    assert_as_jax(function, X)
    assert_as_jax(jax.grad(lambda x: jnp.sin(function(x)).sum()), X)


@pytest.mark.parametrize("name", OTHERS)
def test_other_collectives(name):
    assert_as_jax(mapped(OTHERS[name], real_mesh(), check_vma=False), X)


def test_pbroadcast_gives_all_the_source():
    function = mapped(lambda x: lax.pbroadcast(x, "b", 2), real_mesh(), check_vma=False)
    np.testing.assert_array_equal(tilery.jax.jit(function)(X), np.tile(X[:, 16:24], 4))


def test_copies_and_some_axes_only():
    def product(x, w):
        return lax.psum(x @ w, "b")

    specs = {"in_specs": (P(None, "b"), P("b")), "out_specs": P()}
    assert_as_jax(jax.shard_map(product, mesh=real_mesh(), **specs), X, X.T)
    assert_as_jax(jax.shard_map(product, mesh=real_mesh(), axis_names={"b"}, **specs), X, X.T)


def test_a_whole_chip_needs_no_devices():
    mesh, x = AbstractMesh((1472,), ("t",)), np.arange(1472 * 2, dtype=np.float32)
    total = jax.shard_map(lambda x: lax.psum(x, "t"), mesh=mesh, in_specs=P("t"), out_specs=P("t"))
    with tl.Device():
        result = tilery.jax.jit(total)(x)
    assert result.shards.tiles == tuple(range(1472))
    np.testing.assert_array_equal(result, np.tile(x.reshape(-1, 2).sum(0), 1472))
    with pytest.raises(ValueError, match="1472 members, and the device has 16 tiles"):
        tilery.jax.jit(total)(x)


def test_the_profile_shows_a_gather_become_a_scatter():
    gathered = mapped(
        lambda x: lax.all_gather(x, "b", tiled=True), AbstractMesh((2, 4), ("a", "b"))
    )
    text = tilery.jax.jit(jax.grad(lambda x: (gathered(x) ** 2).sum())).compile(X).schedule()
    assert "all_gather" in text and "reduce_scatter" in text


def test_constraints_become_layouts():
    sharding = NamedSharding(real_mesh(), P(None, ("b", "a")))
    explicit = NamedSharding(real_mesh(axis_types=(AxisType.Explicit,) * 2), sharding.spec)
    for function in [
        lambda x: lax.with_sharding_constraint(x + 1, sharding),
        lambda x: jax.device_put(x + 1, sharding),
        jax.jit(lambda x: x + 1, out_shardings=sharding),
        lambda x: jax.reshard(x + 1, explicit),
    ]:
        result = tilery.jax.jit(function)(X)
        assert result.layout == (tl.Mesh(range(8), a=2, b=4), (None, ("b", "a")))
        np.testing.assert_array_equal(result, X + 1)


def test_a_mesh_with_a_member_for_each_chip_is_of_chips():
    rows = NamedSharding(AbstractMesh((2,), ("data",)), P("data"))
    total = tilery.jax.jit(lambda x: lax.with_sharding_constraint(x, rows).sum(0))
    with tl.Device(tiles=8, chips=2) as device, device.profile() as profile:
        np.testing.assert_allclose(total(X), X.sum(0), atol=1e-5)
    assert profile.link_bytes > 0
