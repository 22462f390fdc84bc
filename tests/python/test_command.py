"""The ``tilery`` command that the package installs."""

import json
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
import tilery as tl
from onnx_models import model, node

REFERENCE = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
ACTUAL = REFERENCE + np.eye(3, 4, dtype=np.float32) / 4


@pytest.fixture
def tilery(tmp_path):
    np.save(tmp_path / "actual.npy", ACTUAL)
    np.savez(tmp_path / "reference.npz", y=REFERENCE)
    np.save(tmp_path / "odd.npy", [np.nan, np.inf])
    script = shutil.which("tilery", path=sysconfig.get_path("scripts"))

    def run(line):
        return subprocess.run([script, *line.split()], cwd=tmp_path, capture_output=True, text=True)

    return run


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.mark.parametrize(
    ("line", "status", "text"),
    [
        ("compare actual.npy reference.npz --atol 0.3", 0, "PASSED"),
        ("compare actual.npy reference.npz", 1, "3 of 12 elements"),
        ("compare odd.npy odd.npy --equal-nan", 0, "PASSED"),
        ("compare actual.npy lost.npy", 2, "lost.npy"),
        ("stats actual.npy", 0, "f32[3, 4]"),
        ("frobnicate", 2, "Usage: tilery"),
    ],
)
def test_exit_statuses(tilery, line, status, text):
    done = tilery(line)
    spoken, silent = (done.stderr, done.stdout) if status == 2 else (done.stdout, done.stderr)
    assert (done.returncode, silent) == (status, "") and text in spoken


def test_json_agrees_with_numpy(tilery):
    done = tilery("compare actual.npy reference.npz --json")
    (output,) = strict_json(done.stdout)["outputs"]
    error = abs(ACTUAL.astype(np.float64) - REFERENCE)
    assert (done.returncode, output["name"], output["mismatches"]) == (1, "y", 3)
    assert (output["max_abs"], output["max_rel"]) == (error.max(), (error / abs(REFERENCE)).max())

    (tensor,) = strict_json(tilery("stats actual.npy --json").stdout)["tensors"]
    assert tensor["std"] == pytest.approx(ACTUAL.std(dtype=np.float64), rel=1e-12)
    assert tensor["histogram"]["counts"] == np.histogram(ACTUAL)[0].tolist()


def test_json_stays_valid_without_finite_values(tilery):
    (output,) = strict_json(tilery("--json compare odd.npy odd.npy").stdout)["outputs"]
    assert (output["max_abs"], output["actual"]["mean"]) == ("NaN", None)


def test_the_module_runs_too():
    printed = subprocess.check_output([sys.executable, "-m", "tilery", "--version"], text=True)
    assert printed.split() == ["tilery", tl.__version__]


@pytest.mark.parametrize(("plan", "reason"), [("op", "a weight is in"), ("program", "is loaded")])
def test_inspect_explains_a_plan(tilery, tmp_path, plan, reason):
    weights = {"w": np.ones((64, 64), np.float32)}
    proto = model([node("MatMul", "x,w")], {"x": np.ones((32, 64), np.float32)}, weights=weights)
    (tmp_path / "dense.onnx").write_bytes(proto.SerializeToString())
    done = tilery(f"inspect dense.onnx --explain --plan {plan}")
    assert "Layouts" in done.stdout and reason in done.stdout
