"""The asynchronous runner."""

import concurrent.futures
import gc
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
import tilery as tl

X = np.arange(6, dtype=np.float32).reshape(3, 2)


def doubler(hook=lambda: None):
    """Doubles one row of two integers, and refuses a negative one."""

    @tl.vertex
    def double(x):
        hook()
        if x[0] < 0:
            raise KeyError(int(x[0]))
        return 2 * x

    return tl.jit(double).compile(tl.TensorType((1, 2), np.int32, [0])).with_names("x", "y")


def submit(runner, n):
    (output,) = runner.get_outputs()
    return runner.execute_async([np.int32([[n, 1]])], [output]), output


def test_buffers(device):
    runner = tl.Runner(doubler())
    assert runner.get_input_tensors() == [tl.TensorInfo("x", (1, 2), np.dtype("int32"))]
    (x,), (y,) = runner.get_inputs(), runner.get_outputs()
    np.asarray(x)[:] = 3
    assert memoryview(x).tolist() == [[3, 3]] and not runner.get_inputs()[0].any()
    runner.wait(runner.execute_async({"x": x}, {"y": y}))
    assert y.get_tensor() == runner.get_output_tensors()[0] and type(y + 1) is np.ndarray
    assert repr(y) == "TensorBuffer('y', shape=(1, 2), dtype=int32, [[6, 6]])"


@pytest.mark.parametrize("host", [False, True])
def test_strides_and_global_arrays(host):
    with tl.Device(tiles=8, host=host):
        x = tl.shard(X, tl.Mesh(range(2), x=2), ("x", None))
        runner = tl.Runner(tl.jit(lambda x: ((x + 1).T, x.sum())).compile(x))
    source, target = np.asfortranarray(X), np.zeros((4, 3), ">f4")
    frozen, total = source.view(), runner.get_outputs()[1]
    frozen.flags.writeable = False
    job = runner.execute_async([frozen], [target[::-2], total])
    source[:] = -1
    runner.wait(job)
    assert target.tolist() == [[0, 0, 0], [2, 4, 6], [0, 0, 0], [1, 3, 5]] and total == 15


def test_refusals(device):
    runner = tl.Runner(doubler())
    (x,), (y,) = runner.get_inputs(), runner.get_outputs()
    for kind, text, call in [
        (ValueError, "got 2 inputs", lambda: runner.execute_async([x, x], [y])),
        (TypeError, '"x" is f64', lambda: runner.execute_async([x / 2], [y])),
        (ValueError, r'"y" is i32\[2\]', lambda: runner.execute_async([x], [y[0]])),
        (ValueError, "read-only", lambda: runner.execute_async([x], [np.broadcast_to(y, (1, 2))])),
        (TypeError, "not a buffer", lambda: runner.execute_async([x], [[[0, 0]]])),
        (TypeError, "a list or a dict", lambda: runner.execute_async(x, y)),
        (ValueError, "isn't batched", lambda: runner.execute_async([x], [y], dynamic=True)),
        (ValueError, "unknown", lambda: runner.wait(7)),
        (ValueError, "unknown", lambda: runner.wait(submit(tl.Runner(doubler()), 1)[0])),
        (ValueError, "timeout", lambda: runner.wait(submit(runner, 1)[0], -1)),
        (ValueError, "no tensor", lambda: tl.Runner(doubler(), batched="z")),
        (TypeError, "must be a Program", lambda: tl.Runner(doubler)),
    ]:
        with pytest.raises(kind, match=text) as caught:
            call()
        assert isinstance(caught.value, tl.TileryError)


def test_timeouts_failures_and_cancelling(device):
    gate, threads = threading.Event(), set()
    with tl.Runner(doubler(lambda: (threads.add(threading.get_ident()), gate.wait()))) as runner:
        (a, from_a), (b, from_b), (c, from_c) = (submit(runner, n) for n in (1, -2, 3))
        with pytest.raises(TimeoutError):
            runner.wait(a, 0.02)
        assert runner.cancel(c) and runner.wait_any([a, b, c]) is c
        gate.set()
        for _ in range(2):
            with pytest.raises(KeyError, match="-2"):
                runner.wait(b)
            with pytest.raises(tl.TileryError, match="cancelled"):
                runner.wait(c)
            runner.wait(a, 0)
    assert [it[0, 0] for it in (from_a, from_b, from_c)] == [2, 0, 0]
    assert len(threads) == 1 and threading.get_ident() not in threads
    with pytest.raises(ValueError, match="closed"):
        submit(runner, 1)


def test_threads_share_a_runner(device):
    runner = tl.Runner(doubler(), queue_depth=2)

    def outcome(n):
        job, output = submit(runner, n)
        try:
            runner.wait(job)
        except KeyError as error:
            return error.args[0]
        return output[0, 0] // 2

    numbers = [n if n % 5 else -n for n in range(1, 400)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(outcome, numbers)) == numbers


def test_nothing_is_kept_of_a_job(device):
    runner = tl.Runner(doubler())

    def failed():
        job, _ = submit(runner, -1)
        with pytest.raises(KeyError):
            runner.wait(job)
        return job

    kept = [weakref.ref(submit(runner, n)[1].base) for n in (1, -1)] + [weakref.ref(failed())]
    gc.collect()
    assert [it() for it in kept] == [None] * 3


def test_dynamic_batches_in_fixed_point(device):
    program = tl.jit(lambda x: -x).compile(tl.TensorType((2,), np.int8)).with_names(outputs="y")
    runner = tl.Runner(program, fix_points={"x": 2, "y": 2}, batched=("x", "y"))
    x, raw, real = np.float32([0.625, -0.625, 40, np.nan, 1]), np.zeros(5, "i1"), np.zeros(5, "f4")
    for output in (raw, real):
        runner.wait(runner.execute_async([x], [output], dynamic=True))
    assert raw.tolist() == [-3, 2, -127, 0, -4] and (real * 4 == raw).all()


@pytest.mark.parametrize("ending", ["", "del runner", "raise SystemExit"])
def test_leaving_python_with_jobs_in_flight(ending):
    script = f"""if True:
        import numpy as np, tilery as tl
        step = tl.vertex(lambda x: x + 1)
        forever = tl.jit(lambda x: tl.while_loop(lambda x: x == x, step, x))
        runner = tl.Runner(forever.compile(tl.TensorType((1,), np.int32, [0])))
        jobs = [runner.execute_async(runner.get_inputs(), runner.get_outputs()) for _ in range(9)]
        try:
            runner.wait(jobs[0], 0.1)
        except TimeoutError:
            print("running")
        {ending}
    """
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"running\n", b"")
