"""A compiled vertex sees what an eager one would, although it runs long after its trace."""

import dataclasses
import functools
import types
from array import array as packed

import numpy as np
import pytest
import tilery as tl

STEPS = (1, 10, 100)
OFFSET = 0
settings = types.ModuleType("settings")


def zero():
    return tl.tile_put_sharded(np.zeros(2), (3, 1))


def first(x):
    return np.asarray(x)[0]


def offset():
    return OFFSET


class Adder:
    def __init__(self):
        self.k, self.log, self.me = 0, [], self

    def __call__(self, s):
        self.log.append(self.k)
        return s + self.me.k


@dataclasses.dataclass(slots=True)
class Slotted:
    k: int = 0

    def add(self, s):
        return s + self.k


# Each gives a function that adds a number, and the means to change that number.
def cell():
    k = 0

    def change(value):
        nonlocal k
        k = value

    return lambda s: s + k, change


def global_variable():
    return lambda s: s + OFFSET, lambda k: globals().update(OFFSET=k)


def global_of_a_helper():
    return lambda s: s + sum(offset() for _ in "1"), lambda k: globals().update(OFFSET=k)


def module_attribute():
    return lambda s: s + settings.k, lambda k: setattr(settings, "k", k)


def defaults():
    def add(s, k=0):
        return s + k

    return add, lambda k: setattr(add, "__defaults__", (k,))


def keyword_defaults():
    def add(s, *, k=0):
        return s + k

    return add, lambda k: add.__kwdefaults__.update(k=k)


def array():
    k = np.zeros((2, 3))[:, ::2]
    return lambda s: s + k[1, 1], k.fill


def nested_containers():
    table = {"rows": ([0], "unused")}
    return lambda s: s + table["rows"][0][-1], table["rows"][0].append


def builtin_method():
    table = {}
    get = table.get
    return lambda s: s + get("k"), lambda k: table.update(k=k)


def partial():
    k = np.zeros(())
    return functools.partial(np.add, k), k.fill


def partial_keywords():
    add = functools.partial(lambda s, k: s + k, k=0)
    return add, lambda k: add.keywords.update(k=k)


def callable_object():
    adder = Adder()
    return adder, lambda k: setattr(adder, "k", k)


def bound_method():
    slotted = Slotted()
    return slotted.add, lambda k: setattr(slotted, "k", k)


def namespace():
    options = types.SimpleNamespace()
    return lambda s: s + options.k, lambda k: setattr(options, "k", k)


def recursive():
    box = [0]

    def add(s, again=True):
        return add(s, False) if again else s + box[0]

    return add, lambda k: box.insert(0, k)


HOLDERS = [
    *(cell, global_variable, global_of_a_helper, module_attribute, defaults, keyword_defaults),
    *(array, nested_containers, builtin_method, partial, partial_keywords, callable_object),
    *(bound_method, namespace, recursive),
]


def test_a_loop_variable(way):
    def f():
        x = zero()
        for k in STEPS:
            x = tl.vertex()(lambda s: s + k)(x)  # noqa: B023
        return x

    way.check(f, expected=[111.0, 111.0])
    tl.testing.assert_matches_reference(f, lambda: np.full(2, 111.0))


@pytest.mark.parametrize("holder", HOLDERS)
def test_each_call_in_a_trace_has_its_own_values(way, holder):
    function, change = holder()
    add = tl.vertex(function)

    def f():
        x = zero()
        for k in STEPS:
            change(k)
            x = tl.fori_loop(0, 2, lambda i, x: add(x), x)
        change(-1)
        return x

    way.check(f, expected=[222.0, 222.0])


@pytest.mark.parametrize("holder", HOLDERS)
def test_jit_follows_a_change_and_a_program_keeps_its_values(device, holder):
    function, change = holder()
    add, traces, programs = tl.vertex(function), [], []
    f = tl.jit(lambda x: traces.append(1) or add(x))
    for k in STEPS:
        change(k)
        assert first(f(zero())) == first(f(zero())) == k
        programs.append(f.compile(zero()))
    assert len(traces) == len(STEPS)
    change(-1)
    assert [first(program.run(zero())) for program in programs] == list(STEPS)
    with tl.Runner(programs[0]) as runner:
        outputs = runner.get_outputs()
        runner.wait(runner.execute_async(runner.get_inputs(), outputs))
    assert outputs[0].tolist() == [1, 1]


@pytest.mark.parametrize("by", [np.zeros(1), [0], {0: 0}, bytearray(1), packed("d", [0])])
def test_a_parameter_that_is_changed_in_place(way, by):
    add = tl.vertex(lambda s, by: s + by[0])

    def f():
        x = zero()
        for by[0] in STEPS:
            x = add(x, by=by)
        return x

    way.check(f, expected=[111.0, 111.0])


def test_host_data_is_fixed_when_it_is_traced(device):
    add, data, tiles = tl.vertex(lambda s, by: s + by[0]), np.ones(2), [3, 1]
    f = tl.jit(lambda: (add(tl.tile_constant_sharded(data, tiles), by=data), data))
    f()
    data[:], tiles[:] = 7, [0, 2]
    result, returned = f()
    assert (first(result), result.tiles, returned.tolist()) == (2, (3, 1), [1, 1])


def test_a_vertex_can_keep_logs_and_counters(device):
    log, by_tile, calls, traces = [], {}, 0, []

    @tl.vertex
    def spy(s, ctx):
        nonlocal calls
        calls += 1
        log.append(ctx.tile)
        by_tile[ctx.tile] = by_tile.get(ctx.tile, 0) + 1
        return s

    f = tl.jit(lambda x: traces.append(1) or spy(spy(x)))
    f(zero())
    log.clear()
    spy(zero())
    f(zero())
    assert (log, by_tile, calls, len(traces)) == ([3, 1] * 3, {3: 5, 1: 5}, 10, 1)


def test_a_log_is_kept_beside_a_value_that_changes(device):
    adder = Adder()
    add = tl.vertex(adder)

    def f(x):
        for adder.k in STEPS:
            x = add(x)
        return x

    program = tl.jit(f).compile(zero())
    f(zero())
    assert first(program.run(zero())) == 111 and adder.log == [1, 1, 10, 10, 100, 100] * 2


def test_what_cannot_be_given_back_is_an_error_that_names_it(device):
    class Options:
        k = 0

    scratch = np.zeros(1)

    def reads_a_class(x):
        for Options.k in STEPS:
            x = tl.vertex(lambda s: s + Options.k)(x)
        return x

    def shares_its_scratch(x):
        for scratch[0] in STEPS:
            x = tl.vertex(lambda s: s + np.add(scratch, 1, out=scratch)[0])(x)
        return x

    def reads_a_buffer(x):
        buffer = memoryview(bytearray(1))
        for buffer[0] in STEPS:
            x = tl.vertex(lambda s: s + buffer[0])(x)
        return x

    for f, name in [
        (reads_a_class, "`Options.k` changed"),
        (shares_its_scratch, "to `scratch`"),
        (reads_a_buffer, "`buffer` changed"),
    ]:
        with pytest.raises(tl.TileryError, match=name):
            tl.jit(f)(zero())


def test_a_file_refuses_vertices_that_their_names_do_not_describe(device, tmp_path):
    def adder(k):
        return tl.vertex(lambda s: s + k)

    def changing(x):
        for k in STEPS:
            x = tl.vertex(lambda s: s + k)(x)  # noqa: B023
        return x

    path = tmp_path / "program.tilery"
    for f, text in [(changing, "`k` changed"), (lambda x: adder(1)(adder(2)(x)), "two different")]:
        with pytest.raises(TypeError, match=text):
            tl.jit(f).compile(zero()).save(path)
    tl.jit(lambda x: adder(2)(adder(2)(x))).compile(zero()).save(path)
    assert first(tl.Program.load(path, [adder(2)]).run(zero())) == 4
