"""The classes of a program's results, as a file names them.

A file holds no code, and loading imports nothing. So a class is looked for among the modules that
are imported already. Failing that, a named tuple or a dataclass gets a new class with the same name
and fields, and a subclass gives way to the standard class that it extends.
"""

import collections
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

from ._errors import KindError, failure
from ._tree import Extras, Structure

_PLAIN = (type(None), bool, int, float, str)
_STANDARD = (collections.OrderedDict, collections.defaultdict, collections.Counter)
_FACTORIES = {it.__name__: it for it in (bool, int, float, str, tuple, list, set, dict)}


def without_classes(tree: Structure) -> Structure:
    """The same tree in plain tuples, lists and dicts."""
    tree = tree.without_handles()
    return Structure(tree.base, tree.keys, tuple(map(without_classes, tree.children)))


def describe(tree: Structure) -> Iterator[dict[str, Any] | None]:
    """An entry for each node, parents first. A leaf's or a plain container's is ``None``."""
    if tree.kind is None or tree.kind is tree.base:
        yield None
    else:
        extras = tree.extras or Extras({})
        _check_fields(tree.kind, extras.fixed)
        is_whole = extras.aliased == () and all(type(it) in _PLAIN for it in extras.fixed.values())
        kinds = [tree.kind] * is_whole + [it for it in _STANDARD if issubclass(tree.kind, it)]
        factories = (name for name, it in _FACTORIES.items() if it is extras.default_factory)
        yield {
            "name": tree.kind.__name__,
            "paths": [[kind.__module__, *kind.__qualname__.split(".")] for kind in kinds],
            "fields": _fields(tree.kind),
            "attributes": {name: it for name, it in extras.fixed.items() if type(it) in _PLAIN},
            "default_factory": next(factories, None),
        }
    for child in tree.children:
        yield from describe(child)


def with_classes(tree: Structure, entries: Iterator[Any]) -> Structure:
    """Undoes ``without_classes``. Bad entries raise a ``KeyError``, a ``TypeError`` or the like."""
    entry = next(entries, None)
    tree = tree._replace(children=tuple([with_classes(it, entries) for it in tree.children]))
    if entry is None or tree.base not in (tuple, list, dict):
        return tree
    fields, fixed = entry["fields"], dict(entry["attributes"])
    found = (_find(*path) for path in entry["paths"])
    kind = next((it for it in found if _suits(it, tree, fields)), None)
    if kind is None and fields is not None:
        kind = _new_class(entry["name"], fields, tree)
    if kind is None:
        return tree
    has_attributes = kind.__dictoffset__ != 0 or dataclasses.is_dataclass(kind)
    extras = Extras(fixed if has_attributes else {}, _FACTORIES.get(entry["default_factory"]))
    return tree._replace(kind=kind, flat=None, extras=extras)


def _new_class(name: str, fields: list[str], tree: Structure) -> type:
    if tree.base is tuple:
        return collections.namedtuple(name, fields, rename=True)
    return dataclasses.make_dataclass(name, fields)


def _check_fields(kind: type, fixed: dict[str, Any]) -> None:
    for name in _fields(kind) or ():
        if type(fixed.get(name)) not in _PLAIN:
            held = type(fixed[name]).__name__
            message = (
                f"save: the result {kind.__name__}.{name} is a {held}, which a file can't hold"
            )
            raise failure(KindError, message, "return device arrays, plain numbers and strings")


def _fields(kind: Any) -> list[str] | None:
    if issubclass(kind, tuple | list | dict):
        return list(getattr(kind, "_fields", ())) or None
    return [field.name for field in dataclasses.fields(kind)]


def _find(module: str, *names: str) -> Any:
    found = sys.modules.get(module)
    for name in names:
        found = getattr(found, "__dict__", {}).get(name)
    return found


def _suits(kind: object, tree: Structure, fields: list[str] | None) -> bool:
    if not isinstance(kind, type) or tree._replace(kind=kind).base is not tree.base:
        return False
    is_container = issubclass(kind, tuple | list | dict) or dataclasses.is_dataclass(kind)
    return is_container and _fields(kind) == fields
