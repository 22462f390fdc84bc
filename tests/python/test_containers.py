"""Containers come back as the class that went in, and loops nest as deep as the manual says."""

import collections
import dataclasses

import numpy as np
import pytest
import tilery as tl

Pair = collections.namedtuple("Pair", "z a")


class Point(tuple):
    def __new__(cls, z, a):
        return super().__new__(cls, (z, a))


class Layers(list):
    def __init__(self, name, *layers):
        super().__init__(layers)
        self.name = name


class Table(dict):
    pass


class Attributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


@dataclasses.dataclass(frozen=True, slots=True)
class State:
    z: object
    a: object
    name: str = "state"


@dataclasses.dataclass
class Checked:
    z: object
    a: object

    def __post_init__(self):
        assert isinstance(self.z, int | tl.TileShardedArray)


def reordered(z, a):
    ordered = collections.OrderedDict(a=a, z=z)
    ordered.move_to_end("a")
    return ordered


SAVED_WHOLE = [
    *(Pair, Point, State, Checked, reordered),
    lambda z, a: {"z": z, "a": a},
    lambda z, a: Table(z=z, a=a),
    lambda z, a: Layers("encoder", z, a),
    lambda z, a: collections.defaultdict(list, z=z, a=a),
    lambda z, a: [Table(inner=State(Pair(z, None), (a,)))],
]
MAKERS = [*SAVED_WHOLE, lambda z, a: Attributes(z=z, a=a)]


def put(value):
    return tl.tile_put_sharded([value], [2])


def shown(tree):
    """All that can be seen of a tree, with each array as its one number."""
    if isinstance(tree, tl.TileShardedArray):
        return int(tree)
    if dataclasses.is_dataclass(tree):
        return type(tree), [shown(getattr(tree, it.name)) for it in dataclasses.fields(tree)]
    if not isinstance(tree, tuple | list | dict):
        return tree
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    named = [*getattr(tree, "__dict__", {}).items(), (0, getattr(tree, "default_factory", None))]
    return type(tree), [(key, shown(it)) for key, it in [*items, *named]]


@pytest.mark.parametrize("make", MAKERS)
def test_through_jit_loops_and_branches(way, make):
    def same(tree):
        assert type(tree) is type(make(0, 0))
        return tree

    def f(tree):
        tree = tl.fori_loop(0, 2, lambda i, it: same(it), same(tree))
        _, tree = tl.while_loop(lambda c: c[0] < 2, lambda c: (c[0] + 1, same(c[1])), (0, tree))
        return tl.cond(True, same, same, tree)

    assert shown(way(lambda: f(make(put(1), put(2))))) == shown(make(1, 2))
    with way.device:
        assert shown(way(f, make(put(1), put(2)))) == shown(make(1, 2))


@pytest.mark.parametrize("make", SAVED_WHOLE)
def test_through_a_program_and_its_file(device, tmp_path, make):
    program = tl.jit(lambda tree: tree).compile(make(put(0), put(0)))
    program.save(tmp_path / "first.tilery")
    tl.Program.load(tmp_path / "first.tilery").save(tmp_path / "second.tilery")
    for it in (program, tl.Program.load(tmp_path / "second.tilery")):
        assert shown(it.run(make(put(1), put(2)))) == shown(make(1, 2))


def test_a_file_stands_in_for_classes_that_it_cannot_find(device, tmp_path):
    class Local(collections.OrderedDict):
        pass

    named, data = collections.namedtuple("Named", "x"), dataclasses.make_dataclass("Data", "xy")
    f = tl.jit(lambda x: (named(x), data(x, "label"), Local(x=x)))
    f.compile(put(0)).save(tmp_path / "program.tilery")
    one, two, three = tl.Program.load(tmp_path / "program.tilery").run(put(5))
    assert [int(one.x), int(two.x), two.y, int(three["x"])] == [5, 5, "label", 5]
    assert [type(it).__name__ for it in (one, two, three)] == ["Named", "Data", "OrderedDict"]
    with pytest.raises(TypeError, match=r"Data\.y is a function"):
        tl.jit(lambda x: data(x, put)).compile(put(0)).save(tmp_path / "program.tilery")


def test_fields_name_the_arrays_of_a_runner(device):
    program = tl.jit(lambda s: State(s.a, s.z)).compile(State(put(0), put(0)))
    with tl.Runner(program) as runner:
        outputs = {"z": np.zeros(1, int), "a": np.zeros(1, int)}
        runner.wait(runner.execute_async({"s.z": [1], "s.a": [2]}, outputs))
    assert outputs == {"z": [2], "a": [1]}


def test_the_class_and_its_labels_are_part_of_the_key(device):
    f = tl.jit(lambda tree: (type(tree).__name__, getattr(tree, "name", None)))
    trees = [{"z": 0}, Table(z=0), Layers("a", 0), Layers("b", 0), State(0, 0), State(0, 0, "c")]
    for tree in trees:
        assert f(tree) == (type(tree).__name__, getattr(tree, "name", None))
    with pytest.raises(TypeError, match=r"name='a'.*name='b'"):
        f.compile(Layers("a", 0)).run(Layers("b", 0))


def test_any_dict_can_stand_for_another(way):
    def body(i, carry):
        return {"a": carry["a"] + 1, "z": carry["z"]}

    result = way(lambda: tl.fori_loop(0, 2, body, reordered(put(1), put(2))))
    assert shown(result) == shown(reordered(1, 4))


LEVELS = [
    lambda inner, x: tl.fori_loop(0, 1, lambda i, x: inner(x), x),
    lambda inner, x: tl.while_loop(lambda x: x == 0, inner, x),
    lambda inner, x: tl.cond(x == 0, inner, lambda x: x, x),
]


@pytest.mark.parametrize("level", LEVELS, ids=["fori_loop", "while_loop", "cond"])
def test_loops_and_branches_nest_64_deep(way, level, tmp_path):
    def nest(depth):
        return lambda x: level(nest(depth - 1), x) if depth else x + 1

    way.check(lambda: nest(64)(put(0)), expected=[1])
    with way.device:
        tl.jit(nest(64)).compile(put(0)).save(tmp_path / "nested.tilery")
        assert int(tl.Program.load(tmp_path / "nested.tilery").run(put(0))) == 1
        with pytest.raises(ValueError, match="more than 64 deep"):
            tl.jit(nest(65))(put(0))
