import gc
import os

import numpy as np
import pytest
import tilery as tl
from browsing import browser, reader  # noqa: F401

# JAX reads this when it is imported.
os.environ["JAX_NUM_CPU_DEVICES"] = "8"


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also run whole ONNX models")


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and not item.config.getoption("--large"):
        pytest.skip("whole models need tests/run python --large")


class Way:
    """One way to run a function of host data: on the mirror or the device, with or without jit."""

    def __init__(self, host, jit):
        self.device = tl.Device(tiles=16, host=host)
        self.host, self.jit = host, jit

    def __call__(self, function, *args):
        with self.device:
            return (tl.jit(function) if self.jit else function)(*args)

    def check(self, function, *args, expected, tiles=None):
        result = self(function, *args)
        np.testing.assert_array_equal(np.asarray(result), expected, strict=True)
        assert tiles is None or result.tiles == tuple(tiles)

    def fails(self, kind, text, function, *args):
        with pytest.raises(kind, match=text) as caught:
            self(function, *args)
        assert isinstance(caught.value, tl.TileryError)
        assert f"at {function.__code__.co_filename}:" in str(caught.value)


@pytest.fixture(params=["mirror", "mirror-jit", "device", "device-jit"])
def way(request):
    way = Way(host=request.param.startswith("mirror"), jit=request.param.endswith("jit"))
    yield way
    if way.device.memory_used().any():
        gc.collect()  # A caught exception holds its frames in a cycle.
        assert not way.device.memory_used().any(), "memory leaked"


@pytest.fixture
def device():
    with tl.Device(tiles=16) as device:
        yield device
