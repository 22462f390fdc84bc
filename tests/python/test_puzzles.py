"""The checker passes good answers, and tells each bad one what is wrong."""

import pathlib
import runpy

import numpy as np
import pytest
import tilery as tl
from puzzle_answers import GOOD, NAIVE
from tilery import ops
from tilery.puzzles import Puzzle

COURSE = pathlib.Path(__file__).parents[2] / "docs" / "course"
SOLUTIONS = runpy.run_path(str(COURSE / "solutions.py"))

each_puzzle = pytest.mark.parametrize("name", tl.puzzles.names())


def check(name, answer):
    return Puzzle(name).check(answer, seed=0)


def fault(name, answer, topic):
    attempt = check(name, answer)
    assert not attempt and list(attempt.faults) == [topic], attempt
    assert "\nHint: " in attempt.faults[topic]
    return attempt.faults[topic]


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def on_the_host(name, arguments):
    """The right results, and their tiles, worked out on the mirror from host data."""
    with tl.Device(host=True):
        models = Puzzle(name).inputs(0)
        placed = [
            tl.tile_put_sharded(it, model.tiles) if hasattr(model, "tiles") else it
            for it, model in zip(arguments, models, strict=True)
        ]
        return [(np.asarray(it), it.tiles) for it in as_tuple(SOLUTIONS[name](*placed))]


@each_puzzle
def test_the_worked_solution_and_others_pass(name):
    assert GOOD[name]
    for answer in SOLUTIONS[name], *GOOD[name]:
        attempt = check(name, answer)
        assert attempt.passed and attempt and not attempt.faults, attempt
        assert str(attempt).startswith(f"{name}: passed.")
        tl.testing.assert_within_budget(attempt.profile, **Puzzle(name).budget)


@each_puzzle
def test_a_naive_answer_is_right_but_over_budget(name):
    assert NAIVE[name]
    for answer, figure in NAIVE[name]:
        attempt = check(name, answer)
        assert not attempt.passed and "the values are right" in str(attempt)
        assert f"the limit is {Puzzle(name).budget[figure]}" in attempt.faults[figure]
        assert "\nHint: " in attempt.faults[figure]


@each_puzzle
@pytest.mark.parametrize("put", [tl.tile_put_sharded, tl.tile_constant_sharded])
def test_an_answer_computed_on_the_host_fails(name, put):
    def answer(*arguments):
        return [put(*it) for it in on_the_host(name, [np.asarray(it) for it in arguments])]

    assert "np.asarray(it)" in fault(name, answer, "host")


@each_puzzle
def test_a_remembered_answer_fails_even_on_the_same_seed(name):
    remembered = on_the_host(name, [np.asarray(it) for it in Puzzle(name).inputs(0)])
    text = fault(name, lambda *_: [tl.tile_constant_sharded(*it) for it in remembered], "values")
    assert "a constant can't be right" in text


@each_puzzle
def test_a_round_trip_through_the_host_fails(name):
    def there_and_back(x):
        piece = tl.Piece(x, over=len(x), route=lambda shard: (shard, shard))
        return tl.tile_put_sharded(tl.tile_exchange(piece, None, x.shape), x.tiles)

    attempt = check(name, lambda *xs: [there_and_back(it) for it in as_tuple(SOLUTIONS[name](*xs))])
    assert "host_bytes" in attempt.faults


@each_puzzle
def test_slightly_wrong_values_fail(name):
    def answer(*arguments):
        *rest, last = as_tuple(SOLUTIONS[name](*arguments))
        return *rest, last * 1.01

    assert "should be" in fault(name, answer, "values")


def test_vertices_that_pass_data_through_a_variable_fail():
    seen = {}

    @tl.vertex(cycles=200)
    def remember(x, ctx):
        seen[ctx.shard] = x
        return x

    @tl.vertex(cycles=200)
    def recall(x, ctx):
        return seen[7 - ctx.shard][::-1]

    assert "no byte went from tile to tile" in fault(
        "reverse", lambda x: recall(remember(x)), "host"
    )


def test_a_vertex_that_carries_state_between_shards_fails():
    carried = [0]

    @tl.vertex(cycles=200)
    def carry_on(x, ctx):
        sums = np.cumsum(x) + np.float32(carried[0] if ctx.shard else 0)
        carried[0] = sums[-1]
        return sums

    assert "carry_on" in fault("running_total", carry_on, "error")


def test_a_vertex_cannot_name_any_price():
    def centre(cycles):
        return tl.vertex(cycles=cycles)(lambda x: x - x.mean(axis=1, keepdims=True))

    assert check("centre", centre(122))
    assert "claims 121 cycles" in fault("centre", centre(121), "price")
    sin, cos = tl.vertex(lambda x: np.sin(x)), tl.vertex(lambda x: np.cos(x))
    assert "built-in ops" in fault("lend", lambda a, b: (sin(a), cos(b)), "price")


def test_wrong_values_name_the_tiles_and_an_element():
    def wraps_around(grid):
        return SOLUTIONS["add_neighbours"](tl.collectives.halo(grid, 1))

    text = fault("neighbours", wraps_around, "values")
    assert "Wrong tiles: 0, 3." in text and "the halo wraps around" in text


def test_padding_with_zeros_fails_on_negative_numbers():
    def answer(x):
        return ops.max(SOLUTIONS["largest"](x), 0)

    assert "is 0 and should be -" in fault("largest", answer, "values")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda x: None, "returned None"),
        (lambda x: np.zeros((8, 4)), "ndarray, not a tile array"),
        (lambda x: (it for it in x), "generator, not a tile array"),
        (lambda x: x.array, "tl.tile_put_sharded"),
        (lambda x: list(x), "concatenate"),
        (lambda x: x.astype(np.int32), "is int32"),
        (lambda x: x[:, :2], "should be float32 of shape (8, 4)"),
        (lambda x: x[::-1], "on tiles (7, 6, 5, 4, 3, 2, 1, 0)"),
    ],
)
def test_the_wrong_kind_of_result(answer, said):
    assert said in fault("reverse", answer, "result")


def test_the_wrong_number_of_results_or_elements():
    assert "wants 2 back" in fault("lend", lambda a, b: a, "result")
    assert "64 float32" in fault("spread", lambda a: tl.tile_put_replicated(a, [0, 1]), "result")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda x: 1 // 0, "ZeroDivisionError"),
        (lambda x: x.sum(), "Try tl.ops.reduce_sum."),
        (lambda x: x.T, "Try tl.ops.transpose."),
        (lambda x: ops.concatenat(x), "Try tl.ops.concatenate."),
        (lambda x: x.tolist(), "@tl.vertex"),
        (lambda x: tl.vertex(lambda shard: shard.fill(0))(x), "x.copy()"),
        (lambda x: x[0] + x[1], "tile_map never moves data"),
        (lambda x: tl.vertex(lambda shard: shard[9])(x), "tile 0"),
    ],
)
def test_an_exception_is_explained_with_the_students_lines_alone(answer, said):
    text = fault("reverse", answer, "error")
    assert said in text and f'File "{__file__}"' in text
    assert str(pathlib.Path(tl.__file__).parent) not in text


def test_reading_an_argument_that_is_still_on_the_host():
    text = fault("spread", lambda a: tl.tile_put_sharded(np.split(a, 8), range(8)), "host")
    assert "straight to a put" in text


def test_a_vertex_that_changes_the_shape_is_told_of_outputs():
    inner = tl.vertex(lambda strip: strip[1:-1])
    assert "outputs=" in fault("neighbours", lambda x: inner(tl.collectives.halo(x, 1)), "result")


def test_the_wrong_parameters():
    assert "this puzzle passes (a, b)" in fault("lend", lambda x: x, "error")


def test_an_interrupt_is_not_a_verdict():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check("reverse", interrupted)


def test_a_jitted_answer_passes_whatever_device_is_current():
    with tl.Device(host=True):
        assert check("total", tl.jit(SOLUTIONS["total"]))


def test_inputs_are_fresh_unless_a_seed_repeats_them():
    def inputs_seen(seed=None):
        seen = []
        watch = tl.vertex(lambda x: seen.append(x.tolist()) or x)
        attempt = Puzzle("centre").check(lambda x: SOLUTIONS["centre"](watch(x)), seed=seed)
        return attempt.seed, seen

    (seed, first), (_, second) = inputs_seen(), inputs_seen()
    assert inputs_seen(seed)[1] == first != second


def test_the_inputs_of_a_seed_are_those_that_the_check_starts_with(device):
    (x,) = Puzzle("reverse").inputs(0)
    text = fault("reverse", lambda x: x, "values")
    cells = np.asarray(x).ravel()
    assert x.device is device and f"wrong in {np.sum(cells != cells[::-1])} of 32" in text


def test_bad_arguments(tmp_path):
    puzzle, attempt = Puzzle("reverse"), check("reverse", lambda x: x)
    for kind, said, call in [
        (ValueError, "choose from spread", lambda: Puzzle("revers")),
        (ValueError, "no puzzle", lambda: Puzzle([])),
        (TypeError, "must be a function", lambda: puzzle.check(3)),
        (ValueError, "seed", lambda: puzzle.check(abs, seed=-1)),
        (ValueError, "html", lambda: attempt.save(tmp_path / "page.txt")),
        (ValueError, "can't write", lambda: attempt.save(tmp_path / "missing" / "page.html")),
    ]:
        with pytest.raises(kind, match=said) as caught:
            call()
        assert isinstance(caught.value, tl.TileryError)


def test_a_terminal_gets_the_verdict_and_a_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    check("reverse", lambda x: None).show()
    assert "returned None" in capsys.readouterr().out and not list(tmp_path.iterdir())

    check("reverse", SOLUTIONS["reverse"]).show()
    (page,) = tmp_path.iterdir()
    assert page.as_uri() in capsys.readouterr().out


def test_the_page_opens_on_the_steps_even_of_an_answer_that_failed(reader):
    reader.open(check("reverse", lambda x: np.asarray(ops.neg(x))))
    assert "B = neg(A)" in reader.view.inner_text()


def test_a_notebook_shows_the_verdict_as_text_above_the_steps(reader):
    def answer(x):
        ops.neg(x)
        raise ValueError("</pre><b>bold</b>")

    reader.page.set_content(check("reverse", answer)._repr_html_())
    assert "</pre><b>bold</b>" in reader.page.locator("pre").inner_text()
    assert "B = neg(A)" in reader.page.frame_locator("iframe").locator(".board").inner_text()


def test_the_script_draws_a_picture(browser, tmp_path, monkeypatch):
    script = runpy.run_path(str(COURSE / "images" / "draw.py"))
    monkeypatch.chdir(tmp_path)
    script["run"](COURSE / "4-barriers.md")
    picture = script["photograph"](browser, tmp_path / "together.html", "Timeline").convert("RGB")
    colours = [colour for count, colour in picture.getcolors() if count > 5000]
    assert any(red < 80 < 180 < blue for red, _, blue in colours), "no computing"
    assert any(blue < 80 < 180 < red for red, _, blue in colours), "no exchange"
