"""Two calls share a program only if the function could not tell them apart."""

import collections
import dataclasses
import datetime
import enum
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import tilery as tl

P = collections.namedtuple("P", "a b")
Q = collections.namedtuple("Q", "b a")
Level = enum.IntEnum("Level", "LOW")


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: object
    note: object = dataclasses.field(default=None, compare=False)


@dataclasses.dataclass(unsafe_hash=True)
class Mutable:
    value: object


@dataclasses.dataclass(eq=False)
class ByIdentity:
    value: object


class ByValue:
    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return self.value == other.value

    def __hash__(self):
        return hash(self.value)

    def __repr__(self):
        return f"ByValue({self.value!r})"


def noon(hours_east):
    zone = datetime.timezone(datetime.timedelta(hours=hours_east))
    return datetime.datetime(2000, 1, 1, 12 + hours_east, tzinfo=zone)


EQUAL_PAIRS = [
    *[(1, it) for it in (True, 1.0, np.int8(1), Fraction(1), Decimal(1), 1 + 0j, Level.LOW)],
    *[(kind(0.0), kind(-0.0)) for kind in (float, np.float16, np.float32, np.longdouble, Decimal)],
    (np.float32(1), np.float64(1)),
    (0j, complex(0, -0.0)),
    (Decimal("1.0"), Decimal("1.00")),
    (range(0), range(2, 2)),
    (noon(0), noon(1)),
    (P(a=1, b=2), Q(b=1, a=2)),
    (P(1, 2), (1, 2)),
    (Frozen(1, "one note"), Frozen(1, "another")),
    *[(kind(1), kind(1.0)) for kind in (Frozen, Mutable, ByValue)],
    (((frozenset([(0.0,)]),),), ((frozenset([(-0.0,)]),),)),
]


@pytest.mark.parametrize(("one", "other"), EQUAL_PAIRS, ids=repr)
def test_equal_values_that_differ_get_two_programs(device, one, other):
    assert one == other
    show = tl.jit(lambda value: repr(value), static_argnums=0)
    assert [show(one), show(other), show(one)] == [repr(one), repr(other), repr(one)]
    program = show.compile(one)
    assert program.run(one) == repr(one)
    with pytest.raises(ValueError, match="static argument 0 was compiled as"):
        program.run(other)


@pytest.mark.parametrize(
    "make",
    [
        lambda: float("nan"),
        lambda: np.float32("nan"),
        lambda: complex("nan"),
        lambda: Decimal("nan"),
        lambda: Frozen((float("nan"), frozenset([float("nan")]))),
        lambda: ByValue(2.5),
        lambda: tl.Mesh(range(4), x=4),
        lambda: tl.Spec("mk1"),
        lambda: tl.TensorType((2,), "f4"),
        lambda: np.dtype(">f4"),
    ],
)
def test_the_same_value_made_again_is_traced_once(device, make):
    traces = []
    f = tl.jit(lambda value: traces.append(value), static_argnums=0)
    for _ in range(100):
        f(make())
    f.compile(make()).run(make())
    assert len(traces) == 1


@pytest.mark.parametrize("kind", [Mutable, ByIdentity, ByValue])
def test_a_static_argument_that_is_changed_in_place(device, kind):
    read, holder = tl.jit(lambda it: repr(it.value), static_argnums=0), kind(1)
    program = read.compile(holder)
    for holder.value in (1, 1.0, 2, 1, 3):
        assert read(holder) == repr(holder.value)
    assert program.run() == "1"
    with pytest.raises(ValueError, match="has changed since it was compiled"):
        program.run(holder)


def test_dict_keys_and_the_order_of_keywords(device):
    keys = tl.jit(lambda table, **more: repr([*table, *more]))
    for table in ({1: 0}, {True: 0}, {1.0: 0}, {"a": 0, "b": 0}, {"b": 0, "a": 0}):
        assert keys(table) == repr([*table])
    assert (keys({}, b=0, a=0), keys({}, a=0, b=0)) == ("['b', 'a']", "['a', 'b']")
    with pytest.raises(TypeError, match="structure"):
        keys.compile({1: 0}).run({True: 0})


def test_each_device_has_its_own_program():
    f = tl.jit(lambda: tl.tile_put_sharded([0.0], [0]) / 0)
    with tl.Device(tiles=2):
        assert np.isnan(np.asarray(f())).all()
    with tl.Device(tiles=2, check_finite=True), pytest.raises(tl.TileryError, match="NaN"):
        f()


def test_none_means_no_arguments(device):
    f = tl.jit(lambda x: x + x, static_argnums=None, static_argnames=None, donate_argnums=None)
    assert np.asarray(f(np.ones(1))).tolist() == [2]
    for option, value in [("static_argnums", 0.5), ("static_argnames", 0), ("donate_argnums", "x")]:
        with pytest.raises(TypeError, match=option):
            tl.jit(lambda x: x, **{option: value})
