"""The host's memory and disk run out with an error, and long work notices Ctrl-C."""

import contextlib
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest
import tilery as tl
from onnx_models import model, node
from test_processes import PRELUDE, posix, run

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

MIB = 2**20

LIMITED = """
import resource, tilery.onnx

def with_room(mib, work):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + mib * 2**20, before[1]))
    try:
        work()
        return "fits"
    except MemoryError:
        return "MemoryError"
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
"""


def outcomes_with_more_and_more_room(setup, work):
    script = f"print(*(with_room(mib, lambda: {work}) for mib in (2, 6, 12, 20, 30, 45, 70, 900)))"
    outcomes = run(LIMITED + textwrap.dedent(setup) + "\n" + script)
    return outcomes[0], outcomes[-1]


@linux
@pytest.mark.parametrize(
    "work",
    [
        "x + x",
        "tl.tile_map(tl.ops.sort, x, dimension=0)",
        "tl.tile_map(tl.ops.concatenate, x, x, dimension=0)",
        "tl.tile_gather(x, [0] * 4, range(4))",
        "tl.tile_put_replicated(x, range(4))",
    ],
)
def test_the_mirror_runs_out_of_address_space_with_an_error(work):
    setup = """
        with tl.Device(host=True):
            x = tl.tile_put_replicated(np.ones(2**20, np.int32), [0])
    """
    assert outcomes_with_more_and_more_room(setup, work) == ("MemoryError", "fits")


@linux
@pytest.mark.parametrize("form", ["raw", "listed", "external", "bytes"])
def test_so_does_loading_a_model(tmp_path, form):
    weights, path = np.ones(2 * MIB, np.int64), tmp_path / "m.onnx"
    large = model([node("Neg", "w")], {}, weights={"w": weights})
    if form == "listed":
        large.graph.initializer[0].ClearField("raw_data")
        large.graph.initializer[0].int64_data.extend(weights.tolist())
    onnx.save(large, path, save_as_external_data=form == "external")
    setup = f"source = {str(path)!r}" + ("; source = open(source, 'rb').read()" * (form == "bytes"))
    assert outcomes_with_more_and_more_room(setup, "tl.onnx.load(source)") == (
        "MemoryError",
        "fits",
    )


@linux
@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.safetensors", "x.tilery"])
def test_so_does_loading_tensors_or_a_program(tmp_path, name):
    data, path = np.ones((64, 2**16), np.float32), tmp_path / name
    if name == "x.tilery":
        tl.jit(lambda: tl.tile_constant_sharded(data, range(64))).compile().save(path)
    else:
        tl.save_tensor(path, data)
    work = f"tl.{'Program.load' if name == 'x.tilery' else 'load_tensor'}({str(path)!r})"
    assert outcomes_with_more_and_more_room("", work) == ("MemoryError", "fits")


@linux
@pytest.mark.parametrize(
    ("member", "folder", "limit", "usage", "stat"),
    [
        ("0::/outer/inner", "", "memory.max", "memory.current", "anon"),
        (
            "4:memory:/outer/inner",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_rss",
        ),
    ],
    ids=["v2", "v1"],
)
def test_a_nested_cgroups_limit_is_heeded(tmp_path, member, folder, limit, usage, stat):
    """The child alone sees a mock of the cgroup files, in a mount namespace of its own."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    probe = [*unshare, "sh", "-c", "mount --bind /proc/$$/status /proc/$$/cgroup"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a private mount namespace")
    (tmp_path / "member").write_text(member + "\n")
    for path, most in [("outer", 100 * MIB), ("outer/inner", 2**62)]:
        group = tmp_path / "groups" / folder / path
        group.mkdir(parents=True)
        (group / limit).write_text(f"{most}\n")
        # Cached files fill the group, but make way.
        (group / usage).write_text(f"{99 * MIB}\n")
        (group / "memory.stat").write_text(f"{stat} {10 * MIB}\n")
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
        for mib in (128, 70):
            try:
                print(tl.shard(np.zeros(mib * 2**20, np.uint8)).size // 2**20)
            except MemoryError as error:
                print(f"only {90 * 2**20} are free" in str(error))
        print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    """
    mock = 'mount --bind groups /sys/fs/cgroup && mount --bind member /proc/$$/cgroup && exec "$@"'
    python = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    command = [*unshare, "sh", "-c", mock, "sh", *python]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["True", "70", "200"], done.stderr


@posix
def test_a_failed_write_gives_only_the_error(tmp_path):
    script = f"""
        import resource
        arrays = {{"a": np.zeros(3000), "b": np.zeros(3000)}}
        tl.save_tensors({str(tmp_path / "x.npz")!r}, arrays)
        size = os.path.getsize({str(tmp_path / "x.npz")!r})
        for room in [0, 10, 100, 10_000, 24_200, size - 200, size - 1]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, size))
            try:
                tl.save_tensors({str(tmp_path / "y.npz")!r}, arrays)
            except ValueError as error:
                print("too large" in str(error))
    """
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["True"] * 7, "")
    assert [path.name for path in tmp_path.iterdir()] == ["x.npz"]


def test_scopes_nest_a_thousand_deep(device):
    with contextlib.ExitStack() as stack:
        for _ in range(1000):
            stack.enter_context(tl.scope("s"))
        assert np.asarray(tl.shard([1, 2, 3]).sum()) == 6
        with pytest.raises(ValueError, match="more than 1000 deep"):
            stack.enter_context(tl.scope("s"))
    with device.profile() as profile, tl.scope("s"):
        tl.tile_put_replicated(1, [0])
    assert [op.scope for op in profile.ops] == ["s"]


def is_stopped(setup, work):
    """Whether a signal's handler runs again and again during ``work``, and can end it.

    Python holds signals back during a native call, so one that never asked would show one tick.
    """
    return run(
        textwrap.dedent(setup)
        + textwrap.dedent(f"""
        ticks = []
        def tick(number, frame):
            ticks.append((frame.f_code, frame.f_lasti))
            if ticks[-4:] == ticks[-1:] * 4:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, tick)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        try:
            {work}
        except KeyboardInterrupt:
            print("interrupted")
        print(works(tl.shard(np.ones(4))))
    """)
    ) == ["interrupted", "True"]


@posix
@pytest.mark.parametrize(
    ("setup", "work"),
    [
        ("tl.Device(host=True).__enter__(); a = tl.shard(np.ones((3000, 3000), 'f4'))", "a @ a"),
        (
            "tl.Device(chips=256).__enter__(); a = tl.TensorType((60_000, 60_000), 'f4')",
            "tl.jit(lambda a: (tl.shard(a) @ a).T + 1).compile(a).estimate()",
        ),
        (
            "a = dict.fromkeys(map(str, range(100)), np.ones(2**19, 'f2')); c = tl.compare(a, a)",
            "str(c)",
        ),
    ],
    ids=["mirror", "planning", "statistics"],
)
def test_ctrl_c_stops_one_long_call(setup, work):
    assert is_stopped(setup, work)


@posix
def test_ctrl_c_stops_constant_folding(tmp_path):
    nodes = [node("Expand", "one,shape", "a"), node("MatMul", "a,a")]
    weights = {"one": np.float32(1), "shape": [3000, 3000]}
    onnx.save(model(nodes, {}, weights=weights), tmp_path / "m.onnx")
    setup = f"import tilery.onnx; m = tl.onnx.load({str(tmp_path / 'm.onnx')!r})"
    assert is_stopped(setup, "m.run({})")
