"""``tilery run``, ``compile``, ``inspect`` and ``bench``, on ONNX models and saved programs."""

import json
import pathlib

import numpy as np
import onnx
import pytest
import tilery as tl
from onnx_models import by_onnx_runtime, model, node

RANDOM = np.random.default_rng(0)
X, B = RANDOM.normal(size=(3, 4)).astype("f4"), RANDOM.normal(size=5).astype("f4")
DENSE = model(
    [node("Gemm", "x,w,b", "logits", name="dense"), node("Softmax", "logits", name="normalise")],
    {"x": ("f4", ["batch", 4]), "b": B},
    "y,logits",
    {"w": RANDOM.normal(size=(4, 5)).astype("f4")},
)


@pytest.fixture
def tilery(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    onnx.save(DENSE, "dense.onnx")
    np.save("x.npy", X)
    np.save("b.npy", B)
    np.savez("both.npz", b=B, x=X)

    def run(line, status=0):
        actual = tl._native.command(line.split())
        out, err = capfd.readouterr()
        assert actual == status, out + err
        return json.loads(out) if "--json" in line else out + err

    return run


def assert_right(outputs, x=X):
    for actual, expected in zip(outputs, by_onnx_runtime(DENSE, {"x": x, "b": B}), strict=True):
        np.testing.assert_allclose(np.asarray(actual), expected, atol=1e-5)


@pytest.mark.parametrize("source", ["dense.onnx", "dense.tilery"])
def test_run_inspect_and_bench(tilery, source):
    assert "Wrote dense.tilery" in tilery("compile dense.onnx --dim batch=3 -o dense.tilery")
    for inputs in ("-i x.npy -i b.npy", "-i b=b.npy -i x.npy", "--input both.npz"):
        ran = tilery(f"run {source} {inputs} --output y.npz --check --report run.html --json")
        assert list(np.load("y.npz")) == ["y", "logits"] and ran["check"]["passed"]
        assert_right(np.load("y.npz").values())
    assert "normalise" in pathlib.Path("run.html").read_text()

    sized = f"{source} --dim batch=3" if source.endswith("onnx") else source
    seen, timed = tilery(f"inspect {sized} --lowered --json"), tilery(f"bench {sized} -n 2 --json")
    assert seen["inputs"][0] == {"name": "x", "dtype": "float32", "shape": [3, 4]}
    assert "dot_general" in seen["lowered"] and seen["schedule"] is None
    assert seen["totals"]["cycles"] == timed["cycles"] == ran["totals"]["cycles"] > 0
    assert timed["iterations"] == 2 and timed["host_seconds"]["min"] > 0
    assert "dense" in tilery(f"inspect {sized} --schedule")
    assert ".rs:" not in tilery(f"run {source} -i both.npz")

    for line, text in [
        ("run {} -i x.npy", '"b" is missing'),
        ("run {} -i z=x.npy -i b.npy", 'no input "z"'),
        ("run {} -i b.npy -i x.npy", 'input "x" is f32[5]'),
        ("run {} -i both.npz -i x=x.npy", "given twice"),
        ("run {} -i both.npz -o both.npz", "this command reads"),
        ("inspect {} --dim rows=2", 'no dimension "rows"'),
        ("bench {} -n 0", "at least one iteration"),
    ]:
        message = tilery(line.format(source), 2)
        assert text in message and ".rs:" not in message


def test_missing_sizes(tilery):
    for command in ("inspect", "bench"):
        assert '"batch" has no size, so 1 is used' in tilery(f"{command} dense.onnx")
    assert "--dim batch=SIZE" in tilery("compile dense.onnx -o dense.tilery", 2)


def test_the_device_is_saved_and_can_be_changed(tilery):
    onnx.save(model([node("Mul", "x,x")], {"x": B}), "square.onnx")
    np.save("tiny.npy", np.full(5, 1e-20, "f4"))
    tilery("compile square.onnx -o square.tilery --device bow --tiles 4 --chips 2")
    assert tilery("devices square.tilery --json")["devices"][0]["tiles"] == 8
    assert tilery("inspect square.tilery --device mk1 --json")["device"]["name"] == "mk1"
    for source in ("square.onnx", "square.tilery"):
        for flag in ("", "--flush-denormals"):
            tilery(f"run {source} -i tiny.npy -o y.npy --threads 1 {flag}")
            assert np.load("y.npy").any() == (not flag)


def test_a_check_can_fail(tilery):
    # The mirror has no clocks.
    x = tl.TensorType(X.shape, X.dtype, range(3))
    tl.jit(lambda x: tl.cycle_count(x + x)[1]).compile(x).save("clock.tilery")
    assert not tilery("run clock.tilery -i x.npy --check --json", 1)["check"]["passed"]


def test_an_input_that_decides_a_shape_is_built_in(tilery):
    shape = np.int64([2, 6])
    onnx.save(model([node("Reshape", "x,shape")], {"shape": shape, "x": X}), "reshape.onnx")
    np.save("shape.npy", shape)
    tilery("compile reshape.onnx -i shape.npy -i x.npy -o reshape.tilery")
    for line in ("reshape.tilery", "reshape.onnx -i shape.npy"):
        tilery(f"run {line} -i x.npy -o y.npy")
        assert (np.load("y.npy") == X.reshape(2, 6)).all()


def test_a_saved_model_runs_through_the_runner(tilery):
    tilery("compile dense.onnx --dim batch=2 --output by_command.tilery")
    loaded = tl.onnx.load("dense.onnx", dims={"batch": 2})
    loaded.save("by_call.tilery")
    for path in ("by_command.tilery", "by_call.tilery"):
        program = tl.Program.load(path)
        assert (program.input_names, program.output_names) == (["x", "b"], ["y", "logits"])
        assert program.estimate().cycles == loaded.benchmark(1).cycles
        assert_right(program.run(X[:2], B), X[:2])
        outputs = [np.zeros((3, 5), "f4") for _ in range(2)]
        with tl.Runner(program, batched=("x", "y", "logits")) as runner:
            runner.wait(runner.execute_async([X, B], outputs, dynamic=True))
        assert_right(outputs)
