"""Threads, signals and forks."""

import concurrent.futures
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import tilery as tl

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")

PRELUDE = """
import os, signal, threading, time
import numpy as np
import tilery as tl

# A shell starts its background jobs with Ctrl-C ignored, and Python would keep it so.
signal.signal(signal.SIGINT, signal.default_int_handler)

def forever(x, step=lambda x: x + 1):
    return tl.jit(lambda x: tl.while_loop(lambda x: True, step, x))(x)

def works(x):
    return np.asarray(x * 0 + 3).all()
"""


def run(script):
    """A script that hangs fails by the timeout."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_threads_share_a_device_and_a_program(device):
    program = tl.jit(lambda a: tl.tile_put_replicated(a, range(4)) * 2).compile(np.int64(0))
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda n: np.asarray(program.run(n)).tolist(), range(300)))
    assert results == [[2 * n] * 4 for n in range(300)]
    assert not device.memory_used().any()


@posix
@pytest.mark.parametrize(
    ("host", "size", "step"),
    [
        (False, 1, "x + 1"),
        (False, 50_000, "x + 1"),
        (False, 1, "tl.vertex(abs)(x)"),
        (True, 1, "x + 1"),
    ],
)
def test_ctrl_c_stops_an_endless_program_and_the_device_carries_on(host, size, step):
    # The timer's thread can only send the signal if the program has released the GIL.
    assert run(f"""
        with tl.Device(tiles=16, host={host}) as device:
            x = tl.tile_put_replicated(np.ones({size}, np.float32), range(16))
        before = device.memory_used()
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            forever(x, lambda x: {step})
        except KeyboardInterrupt:
            print("interrupted")
        print(works(x), (device.memory_used() == before).all())
    """) == ["interrupted", "True", "True"]


@posix
def test_a_forked_child_can_use_its_parents_device():
    assert run("""
        with tl.Device(threads=2):
            x = tl.tile_put_replicated(np.ones(4096, np.float32), range(1472))
        works(x)
        if os.fork() == 0:
            os._exit(0 if works(x) else 1)
        print(os.wait()[1], works(x))
    """) == ["0", "True"]


@posix
def test_a_child_forked_in_the_middle_of_a_run_gets_an_error_and_can_make_a_device():
    assert run("""
        x = tl.tile_put_replicated(np.ones(4096, np.float32), range(1472))
        running = threading.Event()
        step = tl.vertex(lambda x: running.set() or time.sleep(100))
        threading.Thread(target=forever, args=(x, step), daemon=True).start()
        running.wait()
        if os.fork() == 0:
            try:
                works(x)
            except tl.TileryError as error:
                with tl.Device():
                    y = tl.tile_put_replicated(np.ones(4096, np.float32), range(1472))
                print("forked" in str(error), works(y), flush=True)
            os._exit(0)
        os.wait()
    """) == ["True", "True"]
