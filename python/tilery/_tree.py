"""Nested tuples, lists and dicts, as a flat list of leaves and a structure."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ._errors import ArgumentError, failure

_DEEPEST = 100
_CONTAINERS = (tuple, list, dict, type(None))


class Structure(NamedTuple):
    """The containers of a tree, without its leaves."""

    kind: type | None
    """``None`` for a leaf."""
    keys: tuple[Hashable, ...] = ()
    children: tuple["Structure", ...] = ()
    flat: type | None = None
    """The kind, if it is a plain tuple or list of leaves. Most are, and need no recursion."""

    def rebuild(self, leaves: Iterable[Any]) -> Any:
        """Takes only the leaves that it needs, so they may be endless."""
        if self.flat:
            return self.flat(islice(leaves, len(self.children)))
        return self._rebuild(iter(leaves))

    def _rebuild(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        if self.kind is type(None):
            return None
        children = [child._rebuild(leaves) for child in self.children]
        if self.kind is dict:
            return dict(zip(self.keys, children, strict=True))
        return self.kind(*children) if hasattr(self.kind, "_fields") else self.kind(children)

    def __str__(self) -> str:
        return repr(self._rebuild(iter(lambda: ..., None))).replace("Ellipsis", "*")


_LEAF = Structure(None)


def flatten(tree: Any, like: Structure | None = None) -> tuple[list[Any], Structure]:
    """The leaves and the structure. Dict keys follow those of ``like`` if they are the same."""
    leaves: list[Any] = []
    return leaves, _flatten(tree, like or _LEAF, leaves, 0)


def _flatten(tree: Any, like: Structure, leaves: list[Any], depth: int) -> Structure:
    if depth > _DEEPEST:
        message = f"containers are nested more than {_DEEPEST} deep"
        raise failure(ArgumentError, message, "check that none holds itself")
    keys: tuple[Hashable, ...] = ()
    kind: type = type(tree)
    if tree is None:
        return Structure(kind)
    if isinstance(tree, dict):
        kind, keys = dict, like.keys if set(like.keys) == set(tree) else tuple(tree)
        tree = [tree[key] for key in keys]
    elif not isinstance(tree, tuple | list):
        leaves.append(tree)
        return _LEAF
    models = like.children if len(like.children) == len(tree) else [_LEAF] * len(tree)
    pairs = zip(tree, models, strict=True)
    children = tuple([_flatten(*pair, leaves, depth + 1) for pair in pairs])
    is_flat = kind in (tuple, list) and children.count(_LEAF) == len(children)
    return Structure(kind, keys, children, kind if is_flat else None)


def leaves_like(tree: Any, expected: Structure, names: tuple[str, str]) -> list[Any]:
    """The leaves of a tree that must have the expected structure. ``names`` are for the error."""
    kind: type = type(tree)
    if kind is expected.flat and len(tree) == len(expected.children):
        leaves = [it for it in tree if not isinstance(it, _CONTAINERS)]
        if len(leaves) == len(tree):
            return leaves
    leaves, structure = flatten(tree, expected)
    if structure != expected:
        message = f"{names[0]} has the structure {expected}, but {names[1]} has {structure}"
        raise failure(_StructureError, message, "both must nest their arrays in the same way")
    return leaves


class _StructureError(ArgumentError, TypeError):
    """Two trees differ. JAX raises a ``TypeError`` for that."""
