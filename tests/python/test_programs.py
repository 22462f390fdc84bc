"""Saved programs and benchmarks."""

import collections
import pathlib
import subprocess
import sys

import numpy as np
import pytest
import tilery as tl

X = np.arange(15, dtype=np.float32).reshape(3, 5)
Pair = collections.namedtuple("Pair", "w b")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "program.tilery"


def equal(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def test_another_process_gets_the_same_bits_and_profile(device, path):
    def f(x):
        q, r = tl.linalg.qr(np.exp(x.T / 7))
        return q @ r, tl.scatter_reduce(x, np.int32([0, 1, 0, 1, 2]), 3, reduction="max")

    program = tl.jit(f).compile(X)
    program.save(path)
    np.save(path.with_name("x.npy"), X)
    script = """if True:
        import numpy as np, tilery as tl
        program = tl.Program.load("program.tilery")
        with program.device.profile() as profile:
            results = program.run(np.load("x.npy"))
        np.savez("results.npz", *map(np.asarray, results))
        print(profile.summary())
    """
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, cwd=path.parent, text=True)
    with device.profile() as profile:
        expected = program.run(X)
    assert printed == profile.summary() + "\n"
    for actual, wanted in zip(
        np.load(path.with_name("results.npz")).values(), expected, strict=True
    ):
        equal(actual, np.asarray(wanted))


@pytest.mark.parametrize("kind", [tuple, list])
def test_a_flat_sequence_of_results_survives(device, path, kind):
    tl.jit(lambda x: kind([x + x, "text", x])).compile(X).save(path)
    results = tl.Program.load(path).run(X)
    assert type(results) is kind and results[1:-1] == kind(["text"])
    equal(results[0], 2 * X)
    equal(results[2], X)


def test_nesting_kinds_and_names_survive(device, path):
    def f(scale, layer, tiled, *, g):
        return {"y": layer.w * scale + layer.b, "rest": (tiled + tiled, g.T[1:], None, "text")}

    mesh = tl.Mesh(range(4), x=2, y=2)
    tiled, g = tl.tile_put_sharded(X, (5, 1, 2)), tl.shard(X, mesh, ("x", "y"))
    program = tl.jit(f, static_argnums=0).compile(2, Pair(X, X), tiled, g=g)
    program.save(path)
    loaded = tl.Program.load(path)
    assert loaded.device is device and loaded.estimate().summary() == program.estimate().summary()
    assert loaded.input_names == ["layer.w", "layer.b", "tiled", "g"]
    assert loaded.output_names == ["y", "rest.0", "rest.1"]
    for result in (
        loaded.run(Pair(X, X), tiled, g=g),
        loaded.run((X, g), X, g=tiled),
        loaded.run(**dict.fromkeys(loaded.input_names, X)),
    ):
        doubled, view, *constants = result["rest"]
        equal(result["y"], 3 * X)
        equal(doubled, 2 * X)
        equal(view, X.T[1:])
        assert doubled.tiles == (5, 1, 2) and constants == [None, "text"]
    with pytest.raises(ValueError, match=r'input "tiled" is f32\[2, 5\]'):
        loaded.run((X, X), X[1:], g=X)

    program.with_names(outputs=["a", "b", "c"]).save(path)
    assert tl.Program.load(path).output_names == ["a", "b", "c"]
    with pytest.raises(ValueError, match="1 names for 4 inputs"):
        program.with_names("x")


def test_a_donation_is_still_one(device, path):
    x = tl.tile_put_sharded(X, range(3))
    tl.jit(lambda x: x + 1, donate_argnums=0).compile(x).save(path)
    equal(tl.Program.load(path).run(x), X + 1)
    with pytest.raises(ValueError, match="given up"):
        np.asarray(x)


@tl.vertex
def roll(x, by):
    return np.roll(x, by[0])


def test_a_vertex_is_supplied_at_load(device, path):
    x = tl.TensorType(X.shape, X.dtype, range(3))
    tl.jit(lambda x: roll(x, by=(2, "ignored"))).compile(x).save(path)
    with pytest.raises(ValueError, match="vertex `roll`"):
        tl.Program.load(path)
    for target in (device, tl.Device(host=True)):
        equal(tl.Program.load(path, [roll], device=target).run(X), np.roll(X, 2, axis=1))

    saved = path.read_bytes()
    with pytest.raises(TypeError, match="parameter 'by' of vertex `roll`"):
        tl.jit(lambda x: roll(x, by=np.int32([2]))).compile(x).save(path)
    with pytest.raises(TypeError, match="ndarray"):
        tl.jit(lambda x: (x, X)).compile(x).save(path)
    assert path.read_bytes() == saved


def test_a_file_from_rust_and_damaged_ones(path):
    original = pathlib.Path(__file__).parents[1] / "programs" / "nodes-v1.tilery"
    program = tl.Program.load(original)
    results = program.run(np.int32([[1, -2], [3, 4], [5, 6]]), X)
    equal(results[program.output_names.index("half")], X.T / 2)
    data = original.read_bytes()
    for damaged, text in [(data[:-9], "truncated"), (data[:-1] + b"?", "checksum"), (b"", "not a")]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=text):
            tl.Program.load(path)


def test_benchmark(device):
    program = tl.jit(lambda x, at: x[at]).compile(X, np.zeros(20, np.int64))
    times = program.benchmark(3, evict_caches=True)
    assert times.iterations == 3 and 0 < times.min <= min(times.median, times.mean)
    assert times.simulated_seconds == program.estimate().seconds
    assert f"{program.estimate().cycles} cycles" in str(times)
    for iterations in (0, -1):
        with pytest.raises(ValueError, match="iteration"):
            program.benchmark(iterations)


def test_a_file_of_version_1_keeps_its_nesting_and_its_vertex():
    @tl.vertex
    def roll(x, by):
        return np.roll(x, by)

    program = tl.Program.load(pathlib.Path(__file__).with_name("nested-v1.tilery"), [roll])
    x, w = X[:2, :3], X[:, 3:]
    results = program.run({"w": w}, x)
    product, *constants = results["rest"]
    np.testing.assert_array_equal(results["rolled"], np.roll(x, 1, axis=1))
    np.testing.assert_array_equal(product, x @ w)
    assert (program.input_names, constants) == (["layer.w", "x"], ["label", None])
