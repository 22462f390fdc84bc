"""Nested containers, as a flat list of leaves and a structure.

The containers are tuples, lists, dicts, their subclasses, and dataclasses. One is rebuilt without
calling its constructor, which may take other arguments, or compute on its items.
"""

import collections
import dataclasses
import enum
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ._errors import ArgumentError, failure
from ._exact import attributes, exact

_DEEPEST = 100
_CONTAINERS = (tuple, list, dict, type(None))
_PLAIN_KEYS = {str, int}
_BRACKETS: dict[type, str] = {tuple: "()", list: "[]", dict: "{}"}


class Node:
    """An array that is made of other arrays, which are its children."""

    __slots__ = ()
    _keys: tuple[str, ...] = ()
    """Its children's names. With none it is a *handle*, which its one child can stand for."""

    def _children(self) -> list[Any]:
        raise NotImplementedError

    @classmethod
    def _of_children(cls, children: list[Any]) -> Any:
        raise NotImplementedError


COMPLEX: list[type[Node]] = []
"""The class that complex host data becomes, once that is defined."""


class Extras:
    """What a container has beside its children. It is fixed in a trace, like a static argument."""

    def __init__(
        self,
        fixed: dict[str, Any],
        default_factory: Any = None,
        aliased: tuple[str, ...] | None = (),
    ) -> None:
        self.fixed = fixed
        """Its attributes."""
        self.default_factory = default_factory
        self.aliased = aliased
        """The items of a dict that are attributes too. ``None`` if it is its own ``__dict__``."""
        self.fixed_key = exact(fixed)
        self._key = (self.fixed_key, exact(default_factory), aliased)

    def __reduce__(self) -> tuple[Any, ...]:
        return Extras, (self.fixed, self.default_factory, self.aliased)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extras) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class Structure(NamedTuple):
    """The containers of a tree, without its leaves. A trace can't tell two equal ones apart."""

    kind: type | None
    """``None`` for a leaf."""
    keys: tuple[Hashable, ...] = ()
    """A dict's keys, or a dataclass's fields."""
    children: tuple["Structure", ...] = ()
    flat: type | None = None
    """The kind, if it is a list, tuple or named tuple of leaves. Those need no recursion."""
    extras: Extras | None = None
    exact_keys: Hashable = None
    """Tells the keys ``1``, ``1.0`` and ``True`` apart."""

    @property
    def base(self) -> type | None:
        """The built-in container that holds the same children. A dataclass's is ``dict``."""
        if self.kind is None or self.kind is type(None):
            return self.kind
        return next((it for it in (tuple, list) if issubclass(self.kind, it)), dict)

    def without_handles(self) -> "Structure":
        """The same tree, with each handle's array in its place."""
        if self.kind and issubclass(self.kind, Node) and not self.keys:
            return self.children[0].without_handles()
        return self._replace(children=tuple(it.without_handles() for it in self.children))

    def rebuild(self, leaves: Iterable[Any]) -> Any:
        """Takes only the leaves that it needs, so they may be endless."""
        if self.flat:
            items = islice(leaves, len(self.children))
            return list(items) if self.flat is list else tuple.__new__(self.flat, items)
        return self._rebuild(iter(leaves))

    def _rebuild(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        if self.kind is type(None):
            return None
        children = [child._rebuild(leaves) for child in self.children]
        if self.kind is dict:
            return dict(zip(self.keys, children, strict=True))
        if self.kind is tuple or self.kind is list:
            return self.kind(children)
        if issubclass(self.kind, Node):
            return self.kind._of_children(children)
        return _instance(self.kind, self.keys, children, self.extras or _NO_EXTRAS)

    def __str__(self) -> str:
        if self.kind is None or self.kind is type(None):
            return "*" if self.kind is None else "None"
        items = [str(child) for child in self.children]
        if self.base is dict:
            items = [f"{key!r}: {item}" for key, item in zip(self.keys, items, strict=True)]
        elif fields := getattr(self.kind, "_fields", None):
            items = [f"{field}={item}" for field, item in zip(fields, items, strict=False)]
        items += [f"{name}={it!r}" for name, it in (self.extras or _NO_EXTRAS).fixed.items()]
        text = ", ".join(items) + ("," if self.kind is tuple and len(items) == 1 else "")
        brackets = _BRACKETS.get(self.kind)
        return f"{brackets[0]}{text}{brackets[1]}" if brackets else f"{self.kind.__name__}({text})"


_LEAF = Structure(None)
_NO_EXTRAS = Extras({})


def _instance(kind: Any, keys: tuple[Any, ...], children: list[Any], extras: Extras) -> Any:
    """An instance of a subclass, or of a dataclass."""
    made: Any
    named = dict(extras.fixed)
    if issubclass(kind, tuple):
        try:
            made = tuple.__new__(kind, children)
        except TypeError:  # A class that is written in C has a constructor of its own.
            made = kind(children)
    elif issubclass(kind, list):
        made = list.__new__(kind)
        list.extend(made, children)
    elif issubclass(kind, dict):
        base: Any = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
        made, items = base.__new__(kind), dict(zip(keys, children, strict=True))
        for key, child in items.items():
            base.__setitem__(made, key, child)
        if isinstance(made, collections.defaultdict):
            named["default_factory"] = extras.default_factory
        if extras.aliased is None:
            named["__dict__"] = made
        named.update((name, items[name]) for name in extras.aliased or ())
    else:
        made = object.__new__(kind)
        named.update(zip(keys, children, strict=True))
    for name, value in named.items():
        object.__setattr__(made, name, value)
    return made


def flatten(tree: Any, like: Structure | None = None) -> tuple[list[Any], Structure]:
    """The leaves and the structure. Dict keys follow those of ``like`` if they are the same."""
    leaves: list[Any] = []
    return leaves, _flatten(tree, like or _LEAF, leaves, 0)


def _flatten(tree: Any, like: Structure, leaves: list[Any], depth: int) -> Structure:
    if depth > _DEEPEST:
        message = f"containers are nested more than {_DEEPEST} deep"
        raise failure(ArgumentError, message, "check that none holds itself")
    if not _is_container(tree):
        leaves.append(tree)
        return _LEAF
    kind: type = type(tree)
    if tree is None:
        return Structure(kind)
    if isinstance(tree, Node) or is_complex(tree):
        node: Any = kind if isinstance(tree, Node) else COMPLEX[0]
        parts = tree._children() if isinstance(tree, Node) else [tree.real, tree.imag]
        return Structure(
            node, node._keys, tuple(_flatten(it, _LEAF, leaves, depth + 1) for it in parts)
        )

    keys: tuple[Hashable, ...] = ()
    extras = exact_keys = None
    is_bare = kind is tuple or kind is list or (kind is not dict and _is_bare_named_tuple(kind))
    if not is_bare and kind is not dict:
        tree, extras = _split(tree)
    if isinstance(tree, dict):
        keys = tuple(tree)
        if like.keys and like.keys != keys and set(like.keys) == set(keys):
            own = {key: key for key in keys}
            keys = tuple([own[key] for key in like.keys])
        if not _PLAIN_KEYS.issuperset(map(type, keys)):
            exact_keys = exact(keys)
        tree = [tree[key] for key in keys]
    models = like.children if len(like.children) == len(tree) else [_LEAF] * len(tree)
    pairs = zip(tree, models, strict=True)
    children = tuple([_flatten(*pair, leaves, depth + 1) for pair in pairs])
    is_flat = is_bare and children.count(_LEAF) == len(children)
    return Structure(kind, keys, children, kind if is_flat else None, extras, exact_keys)


def is_complex(data: object) -> bool:
    """Whether it is complex host data."""
    return isinstance(data, complex) or (
        isinstance(data, np.ndarray | np.generic) and data.dtype.kind == "c"
    )


def handles(tree: Any) -> Iterator[Any]:
    """The arrays in a tree that can be written to."""
    if isinstance(tree, Node):
        yield from () if tree._keys else [tree]
    elif _is_container(tree) and tree is not None and not is_complex(tree):
        children = tree if type(tree) in (tuple, list, dict) else _split(tree)[0]
        for child in children.values() if isinstance(children, dict) else children:
            yield from handles(child)


def _is_container(value: object) -> bool:
    if isinstance(value, (_CONTAINERS, Node)) or is_complex(value):
        return True
    # One that NumPy can read is host data.
    return not hasattr(value, "__array__") and dataclasses.is_dataclass(type(value))


def _is_bare_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields") and not kind.__dictoffset__


def _split(tree: Any) -> tuple[Any, Extras | None]:
    """The children of a subclass's or a dataclass's instance, and what else it has."""
    fixed = attributes(tree)
    if isinstance(tree, (tuple, list)):
        return tree, Extras(fixed) if fixed else None
    if isinstance(tree, dict):
        items = dict(dict.items(tree) if type(tree).__iter__ is dict.__iter__ else tree.items())
        factory = tree.default_factory if isinstance(tree, collections.defaultdict) else None
        aliased = tuple(name for name, it in fixed.items() if name in items and items[name] is it)
        fixed = {name: it for name, it in fixed.items() if name not in aliased}
        is_own_dict = getattr(tree, "__dict__", None) is tree
        return items, Extras(fixed, factory, None if is_own_dict else aliased)

    names = [field.name for field in dataclasses.fields(tree) if hasattr(tree, field.name)]
    names += [name for name, it in fixed.items() if hasattr(type(it), "__array__")]
    values = {name: getattr(tree, name) for name in names}
    items = {name: it for name, it in values.items() if not _is_label(it)}
    return items, Extras({name: it for name, it in (fixed | values).items() if name not in items})


def _is_label(field: object) -> bool:
    """Whether a field of a dataclass is something that could never be an array."""
    is_function = bool(callable(field)) and not _is_container(field)
    return is_function or isinstance(field, str | bytes | enum.Enum | np.dtype)


def leaves_like(tree: Any, expected: Structure, names: tuple[str, str]) -> list[Any]:
    """The leaves of a tree that must have the expected structure. ``names`` are for the error."""
    kind: type = type(tree)
    if kind is expected.flat and len(tree) == len(expected.children):
        leaves = [it for it in tree if not _is_container(it)]
        if len(leaves) == len(tree):
            return leaves
    leaves, structure = flatten(tree, expected)
    if structure != expected and not _can_stand_for(
        structure.without_handles(), expected.without_handles()
    ):
        message = f"{names[0]} has the structure {expected}, but {names[1]} has {structure}"
        raise failure(_StructureError, message, "both must nest their arrays in the same way")
    return leaves


def _can_stand_for(given: Structure, expected: Structure) -> bool:
    """Any dict can stand for another with its keys, and a NumPy scalar for a plain key."""

    def outline(it: Structure) -> object:
        keys = [key.item() if isinstance(key, np.generic) else key for key in it.keys]
        kind = dict if it.kind and issubclass(it.kind, dict) else it.kind
        return kind, exact(keys), len(it.children)

    has_other_attributes = given.kind is expected.kind and (
        (given.extras or _NO_EXTRAS).fixed_key != (expected.extras or _NO_EXTRAS).fixed_key
    )
    if has_other_attributes or outline(given) != outline(expected):
        return False
    return all(map(_can_stand_for, given.children, expected.children))


class _StructureError(ArgumentError, TypeError):
    """Two trees differ. JAX raises a ``TypeError`` for that."""
