"""What goes in, and what comes out."""

import array
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import tilery as tl

DTYPES = [*"?bhiqBHIQefd", ml_dtypes.bfloat16]
BASE = np.arange(24, dtype=np.int32).reshape(4, 6)


class HasArray:
    def __array__(self, dtype=None, copy=None):
        return BASE


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes_are_kept(way, dtype):
    data = np.arange(6).reshape(2, 3).astype(dtype)
    way.check(lambda a: tl.tile_put_sharded(a, (3, 1)), data, expected=data, tiles=(3, 1))
    way.check(lambda: tl.tile_constant_sharded(data, (3, 3)), expected=data)
    way.check(lambda: tl.tile_constant_replicated(data, [0]), expected=data[None])


@pytest.mark.parametrize(
    "data",
    [
        [[1, 2], [3, 4]],
        2.5,
        True,
        np.float16(3),
        BASE.T,
        BASE[::-1, 1::2],
        BASE.astype(">f8"),
        np.broadcast_to(BASE[0], (3, 6)),
        np.frombuffer(bytes(range(9)), np.int32, offset=1),
        np.zeros((2, 0, 3)),
        array.array("h", [1, -2]),
        memoryview(b"ab"),
        HasArray(),
    ],
    ids=lambda data: type(data).__name__,
)
def test_anything_that_numpy_reads_is_host_data(way, data):
    expected = np.stack([np.asarray(data)] * 2)
    expected = expected.astype(expected.dtype.newbyteorder("="))
    way.check(lambda: tl.tile_put_replicated(data, (0, 1)), expected=expected)


@pytest.mark.parametrize("data", [[1j], [object()], ["a"], np.zeros(1, "M8[s]"), [2**70], None])
def test_other_dtypes_are_type_errors(way, data):
    way.fails(TypeError, "no dtype", lambda: tl.tile_put_replicated(data, [0]))


def test_ragged_lists_are_value_errors(way):
    way.fails(ValueError, "one shape", lambda: tl.tile_put_sharded([[1], [2, 3]], [0, 1]))


def test_a_bool_byte_other_than_one_is_true(device):
    x = tl.tile_put_sharded(np.uint8([0, 2]).view(bool), [0, 1])
    assert np.asarray(x.astype(np.int8)).tolist() == [0, 1]


@pytest.mark.parametrize(
    "tiles", [(4, 2), [4, 2], range(4, 0, -2), np.uint8([4, 2]), [np.int64(4), 2]], ids=repr
)
def test_tiles_are_any_list_of_integers(way, tiles):
    way.check(lambda: tl.TileShardedArray([1, 2], tiles), expected=np.array([1, 2]), tiles=(4, 2))


@pytest.mark.parametrize("tiles", [[0.0], np.float32([1]), [True], 3, "0", {0}, [[0]], None])
def test_other_tiles_are_refused(way, tiles):
    way.fails(TypeError, "integer", lambda: tl.tile_put_replicated(1, tiles))


@pytest.mark.parametrize("tiles", [[-1], [16], [2**80], range(10**9), range(2**70)], ids=repr)
def test_tiles_must_exist(way, tiles):
    way.fails(ValueError, "no tile|limit", lambda: tl.tile_put_replicated(1, tiles))


def test_numpy_arrays_and_device_arrays_never_share_changes(way):
    data = np.ones((2, 3))
    x = way(lambda a: tl.tile_put_sharded(a, [0, 1]), data)
    data[:] = 5
    np.asarray(x)[:] = 7
    assert (np.asarray(x) == 1).all()


def test_more_than_the_host_has_is_an_error(device):
    with pytest.raises(MemoryError, match="host memory") as caught:
        tl.tile_put_sharded(np.broadcast_to(np.float32(0), (1, 2**44)), [0])
    assert isinstance(caught.value, tl.TileryError)


TAKERS_OF_A_DTYPE = {
    "TensorType": lambda dtype: tl.TensorType((1,), dtype),
    "astype": lambda dtype: tl.tile_put_sharded([1.0], [0]).astype(dtype),
    "global astype": lambda dtype: tl.shard([1.0]).astype(dtype),
    "iota": lambda dtype: tl.ops.iota(dtype=dtype, size=1, tiles=[0]),
    "argmax": lambda dtype: tl.ops.argmax(tl.tile_put_sharded([[1]], [0]), 0, dtype),
    "dot_general": lambda dtype: tl.ops.dot_general(
        *[tl.tile_put_sharded(np.int16([[1]]), [0])] * 2,
        dimension_numbers=(((0,), (0,)), ((), ())),
        preferred_element_type=dtype,
    ),
}


@pytest.mark.parametrize("taker", TAKERS_OF_A_DTYPE)
def test_a_string_names_one_dtype_in_every_call(device, taker):
    make = TAKERS_OF_A_DTYPE[taker]
    assert [make(name).dtype for name in ("int32", "i32", "i4", "<i4")] == [np.int32] * 4
    for ambiguous, remedy in [("i8", '"int8" or "int64"'), ("u8", '"uint8" or "uint64"')]:
        with pytest.raises(TypeError, match=remedy):
            make(ambiguous)


def test_bf16_says_that_it_needs_ml_dtypes():
    script = """
import sys
sys.modules["ml_dtypes"] = None
import tilery as tl
x = tl.tile_put_replicated(1.0, [0])
print(x.astype("float32"))
x.astype("bfloat16").__array__()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "float32" in run.stdout and "pip install ml_dtypes" in run.stderr


def test_data_that_is_copied_in_parts_arrives_whole():
    # Over 128 MiB, strided and in the other byte order.
    data = np.arange(4100 * 4100, dtype=">u8").reshape(4100, 4100)[::-1]
    with tl.Device(host=True):
        assert np.array_equal(np.asarray(tl.tile_put_replicated(data, [0]))[0], data)
