"""Vertices with compile="numba"."""

import subprocess
import sys

import numba
import numpy as np
import pytest
import tilery as tl

TILES = (9, 2, 5)
ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)


def rows():
    return tl.tile_put_sharded(ROWS, TILES)


@tl.vertex(outputs=lambda x, **_: (x, tl.TensorType((), np.int64)), compile="numba")
def capped_totals(x, totals, place, *, cap, weights, mode, ctx):
    total = 0.0
    for i in range(len(x)):
        if mode == "weighted":
            total += x[i] * weights[i]
        totals[i] = min(total, cap)
    place[()] = ctx.tile * 10 + ctx.shard


def test_it_fills_its_outputs_from_parameters_and_its_place(way):
    for cap in 10.0, 25.5:
        options = {"cap": cap, "weights": np.array([1, 2, 1, 0]), "mode": "weighted"}
        totals, places = way(lambda it=options: capped_totals(rows(), **it))
        assert (np.asarray(totals) == np.minimum(np.cumsum(ROWS * [1, 2, 1, 0], 1), cap)).all()
        assert np.asarray(places).tolist() == [90, 21, 52]


@tl.vertex(inplace=0, compile="numba")
def add_to(x, y):
    for i in range(len(x)):
        x[i] += y[i]


def test_it_works_in_place(way):
    def function():
        y = rows()
        return add_to(add_to(rows(), y), y)

    way.check(function, expected=3 * ROWS)


@numba.njit
def element(x, at):
    return x[at]


@tl.vertex(compile="numba")
def fragile(x, out, mistake):
    beyond = int(x[0]) * 1_000_000_000
    if mistake == 0:
        out[beyond] = 1
    elif mistake == 1:
        out[0] = element(x, beyond)
    elif mistake == 2:
        out[0] = x[np.array([beyond])][0]
    elif mistake == 3 and beyond:
        raise ValueError("too large")


@pytest.mark.parametrize(("mistake", "kind"), [*enumerate([IndexError] * 3 + [ValueError])])
def test_a_failure_names_the_vertex_and_the_lowest_tile(device, mistake, kind):
    with pytest.raises(kind, match=r"vertex `fragile` failed on tile 2 \(shard 1\)"):
        fragile(rows(), mistake=mistake)
    assert not np.asarray(fragile(rows(), mistake=4)).any()


def test_it_runs_on_the_pool_with_no_python(device):
    program = tl.jit(add_to).compile(rows(), rows())
    many = tl.tile_put_sharded(np.ones((500, 4), np.float32), [0] * 500)
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code.co_name))
    try:
        add_to(many + 0, many)
    finally:
        sys.setprofile(None)
    assert "add_to" not in calls and "_fill" not in calls
    assert (np.asarray(program.run(rows(), rows())) == 2 * ROWS).all()


def test_it_is_saved_by_name(device, tmp_path):
    tl.jit(add_to).compile(rows(), rows()).save(tmp_path / "add.tilery")
    loaded = tl.Program.load(tmp_path / "add.tilery", [add_to])
    assert (np.asarray(loaded.run(rows(), rows())) == 2 * ROWS).all()


def writes_an_input(x, out):
    x[0] = 1


def returns(x, out):
    return x


def has_no_output(x):
    pass


@pytest.mark.parametrize(
    ("body", "text"),
    [(writes_an_input, "readonly"), (returns, "returns a value"), (has_no_output, "f.x, out.")],
)
def test_a_body_that_does_not_suit_is_refused(device, body, text):
    with pytest.raises(TypeError, match=text) as caught:
        tl.vertex(compile="numba")(body)(rows())
    assert isinstance(caught.value, tl.TileryError)


def test_halves_are_refused(device):
    with pytest.raises(TypeError, match="float16 array"):
        add_to(rows().astype(np.float16), rows())


def test_without_numba_the_mirror_works_and_the_device_says_what_to_install():
    script = """
import sys; sys.modules["numba"] = None
import tilery as tl
def copy(x, out): out[:] = x
copy = tl.vertex(compile="numba")(copy)
with tl.Device(host=True): print(copy(tl.tile_put_sharded([[7]], [0])))
copy(tl.tile_put_sharded([[7]], [0]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "[[7]]" in done.stdout and 'pip install "tilery[numba]"' in done.stderr
