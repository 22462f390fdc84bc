"""Masked elements never come in as the values under the mask."""

import collections

import numpy as np
import pytest
import tilery as tl
import tilery.onnx
from onnx_models import model, node

DATA = np.float32([1, 2, 9999])


class Variable:
    """Like a netCDF variable, which reads as a masked array."""

    def __array__(self, dtype=None, copy=None):
        return np.ma.array(DATA, mask=[0, 0, 1])


def negate(data):
    source = model([node("Neg", "x")], {"x": DATA}).SerializeToString()
    return tl.onnx.load(source).run({"x": data})


ENTRANCES = {
    "shard": tl.shard,
    "put_sharded": lambda a: tl.tile_put_sharded(a, range(3)),
    "put_replicated": lambda a: tl.tile_put_replicated(a, [0]),
    "constant": lambda a: tl.tile_constant_replicated(a, [0]),
    "stats": tl.stats,
    "actual": lambda a: tl.compare(a, DATA),
    "reference": lambda a: tl.compare({"x": DATA}, {"x": a}),
    "operand": lambda a: tl.shard(DATA) + a,
    "scatter": lambda a: tl.scatter_reduce(a, [0, 0, 0], 1),
    "onnx": negate,
}
MASKED = {
    "array": np.ma.array(DATA, mask=[0, 0, 1]),
    "element": [1.0, 2.0, np.ma.masked],
    "rows": [[DATA], (DATA,), collections.deque([np.ma.array(DATA, mask=[0, 0, 1])])],
    "variable": Variable(),
}


@pytest.mark.parametrize("form", MASKED)
@pytest.mark.parametrize("entrance", ENTRANCES)
def test_masked_elements_are_refused(device, entrance, form):
    with pytest.raises(ValueError, match=r"hides 1 of its(.|\n)*fill it"):
        ENTRANCES[entrance](MASKED[form])


def test_so_are_arguments_files_numbers_and_indices(device, tmp_path):
    masked, index = MASKED["array"], np.ma.array([0, 1], mask=[0, 1])
    x = tl.tile_put_sharded(DATA, range(3))
    for attempt in [
        lambda: tl.jit(tl.shard)(masked),
        lambda: tl.jit(tl.shard).compile(DATA).run(masked),
        lambda: tl.save_tensor(tmp_path / "x.npy", masked),
        lambda: tl.save_tensors(tmp_path / "x.npz", {"x": masked}),
        lambda: x + np.ma.masked,
        lambda: tl.shard(DATA) * np.ma.array(2.0, mask=True),
        lambda: tl.shard(DATA)[index],
        lambda: tl.tile_gather(x, index, [0, 1]),
        lambda: tl.tile_put_replicated(DATA, [np.ma.array(1, mask=True)]),
        lambda: tl.vertex(lambda shard: masked)(x),
    ]:
        with pytest.raises(ValueError, match="fill it"):
            attempt()
    assert not list(tmp_path.iterdir())


def test_an_array_with_nothing_masked_is_plain_data():
    assert tl.stats(np.ma.array([1.0, 2.0], mask=False)).mean == 1.5
    assert tl.stats(MASKED["array"].filled(np.nan)).mean == 1.5


def test_a_list_that_holds_itself_is_refused():
    endless = [1.0]
    endless.append(endless)
    with pytest.raises(ValueError, match="can't read this"):
        tl.stats(endless)
