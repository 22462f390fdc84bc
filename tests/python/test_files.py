"""Tensor files, written and read back by NumPy and safetensors."""

import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tilery as tl

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SHAPES = [(), (0,), (3, 0, 2), (5,), (2, 3, 4)]
ARRAYS = {
    f"{dtype} {shape}": np.random.default_rng(3).uniform(0, 100, shape).astype(dtype)
    for dtype in DTYPES
    for shape in SHAPES
}
PLAIN = np.arange(600, dtype=np.float32).reshape(20, 30)


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, name, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_every_form_of_npy_gives_the_same_values(tmp_path, version, order, byte_order):
    path = tmp_path / "ARRAY.NPY"
    for array in ARRAYS.values():
        with path.open("wb") as file:
            stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
            np.lib.format.write_array(file, stored, version)
        np.testing.assert_array_equal(tl.load_tensor(path), array, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_archives_from_numpy(tmp_path, monkeypatch, save, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    path = tmp_path / "arrays.npz"
    save(path, **ARRAYS)
    assert (b"PK\x06\x06" in path.read_bytes()) == zip64
    assert_same(tl.load_tensors(path), ARRAYS)


def test_files_from_safetensors(tmp_path):
    arrays = ARRAYS | {"bf16": PLAIN.astype(ml_dtypes.bfloat16)}
    safetensors.numpy.save_file(arrays, tmp_path / "a.SafeTensors", metadata={"by": "a test"})
    assert_same(tl.load_tensors(tmp_path / "a.SafeTensors"), arrays)


def test_peers_read_what_tilery_writes(tmp_path):
    tl.save_tensors(tmp_path / "a.NPZ", ARRAYS)
    with np.load(tmp_path / "a.NPZ") as archive:
        assert_same(dict(archive), ARRAYS)
    tl.save_tensors(tmp_path / "a.safetensors", ARRAYS)
    assert_same(safetensors.numpy.load_file(tmp_path / "a.safetensors"), ARRAYS)
    for array in ARRAYS.values():
        tl.save_tensor(tmp_path / "a.npy", array.T)
        np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), array.T, strict=True)


def test_a_tile_array_is_saved(tmp_path, device):
    tl.save_tensor(tmp_path / "a.npy", tl.tile_put_sharded(PLAIN[:2], (5, 1)))
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), PLAIN[:2], strict=True)


def refusal(path):
    with pytest.raises(ValueError, match=path.name) as caught:
        tl.load_tensors(path)
    assert isinstance(caught.value, tl.TileryError)
    return str(caught.value).replace(str(path), "")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", np.save),
        ("a.npz", np.savez_compressed),
        ("a.safetensors", lambda path, array: safetensors.numpy.save_file({"a": array}, path)),
    ],
)
def test_a_truncated_file_is_refused(tmp_path, name, save):
    path = tmp_path / name
    save(path, PLAIN)
    whole = path.read_bytes()
    for length in range(10, len(whole), 37):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(path)


def promise_terabytes(file):
    header = {"descr": "<f4", "fortran_order": False, "shape": (2**20, 2**20)}
    np.lib.format.write_array_header_1_0(file, header)


@pytest.mark.parametrize(
    ("cause", "write"),
    [
        ("cut short", promise_terabytes),
        ("pickle", lambda file: np.save(file, np.array([{}]), allow_pickle=True)),
        ("pickle", lambda file: pickle.dump(PLAIN, file)),
        ("c32", lambda file: np.save(file, PLAIN.astype(np.clongdouble))),
        ("c32", lambda file: np.savez(file, z=PLAIN.astype(np.clongdouble))),
        ("not a .npy", lambda file: np.savetxt(file, PLAIN)),
    ],
)
def test_the_cause_of_a_refusal_is_named(tmp_path, cause, write):
    with (tmp_path / "a.npy").open("wb") as file:
        write(file)
    assert cause in refusal(tmp_path / "a.npy")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, PLAIN)
    with pytest.raises(ValueError, match="one tensor"):
        tl.save_tensors(path, {"a": 1, "b": 2})
    with pytest.raises(TypeError, match="mapping"):
        tl.save_tensors(path, PLAIN)
    assert list(tmp_path.iterdir()) == [path] and (np.load(path) == PLAIN).all()


def test_every_spelling_of_a_dtype_is_read_as_numpy_reads_it(tmp_path):
    names = [name for name in np.sctypeDict if name != "a"]
    sized = [f"{kind}{width}" for kind in "iuf" for width in (2, 4, 8)] + ["b1", "i1", "u1"]
    codes = [*"?bBhHiIlLqQpPefd", *sized]
    path = tmp_path / "x.npy"
    for descr in [*names, *(order + code for order in ["", *"<>=|"] for code in codes)]:
        dtype = np.dtype(descr)
        if dtype.kind not in "biuf" or dtype.char == "g" or dtype.isbuiltin == 2:
            continue
        header = f"{{u'descr': u'{descr}', u'fortran_order': True, u'shape': (2L, 3L)}}\n".encode()
        data = np.arange(6).astype(dtype).tobytes()
        path.write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + data)
        with pytest.warns(UserWarning, match="Python 2"):
            expected = np.load(path).astype(dtype.newbyteorder("="))
        np.testing.assert_array_equal(tl.load_tensor(path), expected, strict=True, err_msg=descr)


@pytest.mark.parametrize("name", ["../../up", "/up"])
def test_a_name_that_leads_out_of_an_archive_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="leads out of the archive"):
        tl.save_tensors(tmp_path / "x.npz", {name: [1]})
    assert not list(tmp_path.iterdir())
