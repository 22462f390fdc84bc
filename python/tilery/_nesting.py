"""The names of a program's arrays, and how its file says that they nest."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _classes
from ._errors import KindError, failure
from ._tree import Structure, flatten

ARRAY = object()
"""Stands for an array in a tree."""

_PLAIN = (type(None), bool, int, float, str)


def positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return []
    return [it.name for it in parameters if it.kind <= it.POSITIONAL_OR_KEYWORD]


def argument_names(function: Callable[..., Any], arguments: Structure) -> list[str]:
    """Each parameter's name, followed by the keys that lead to an array, as in ``layer.w``."""
    known = dict(enumerate(positional_names(function)))
    roots = [known.get(it, f"input{it}") if isinstance(it, int) else it for it in arguments.keys]
    return unique(_paths(arguments.without_handles()._replace(keys=tuple(roots))))


def result_names(results: Structure) -> list[str]:
    """Like ``argument_names``. What has no key or field is ``output0``, ``output1`` and so on."""
    results = results.without_handles()
    if not _labels(results):
        children = (results,) if results.kind is None else results.children
        results = Structure(dict, tuple(f"output{at}" for at in range(len(children))), children)
    return unique(_paths(results))


def _labels(tree: Structure) -> tuple[object, ...]:
    return tree.keys or getattr(tree.kind, "_fields", ())


def _paths(tree: Structure, path: tuple[object, ...] = ()) -> Iterator[str]:
    if tree.kind is None:
        yield ".".join(map(str, path))
    for label, child in zip(_labels(tree) or range(len(tree.children)), tree.children, strict=True):
        yield from _paths(child, (*path, label))


def unique(names: Iterable[str]) -> list[str]:
    """A name that repeats gains underscores."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def dumps(arguments: Any, results: Any) -> str:
    """Only the results keep their classes, since a loaded program takes any for its arguments."""
    encoded = {"arguments": _encode(_plain(arguments)), "results": _encode(_plain(results))}
    classes = list(_classes.describe(flatten(results)[1]))
    return json.dumps(encoded | ({"classes": classes} if any(classes) else {}))


def loads(text: str) -> tuple[Any, Any] | None:
    """The trees that ``dumps`` took, unless the text is malformed."""
    try:
        encoded = json.loads(text)
        leaves, results = flatten(_decode(encoded["results"]))
        results = _classes.with_classes(results, iter(encoded.get("classes", ())))
        return _decode(encoded["arguments"]), results.rebuild(leaves)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return None


def _plain(tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return _classes.without_classes(structure).rebuild(leaves)


def _encode(tree: Any) -> list[Any]:
    if tree is ARRAY:
        return ["array", None]
    if isinstance(tree, dict):
        return ["dict", [[_encode(key), _encode(it)] for key, it in tree.items()]]
    if isinstance(tree, tuple | list):
        return ["tuple" if isinstance(tree, tuple) else "list", [_encode(it) for it in tree]]
    if type(tree) not in _PLAIN:
        message = f"save: a result or a key is a {type(tree).__name__}, which a file can't hold"
        raise failure(KindError, message, "return device arrays, plain numbers and strings")
    return ["constant", tree]


def _decode(encoded: Any) -> Any:
    match encoded:
        case ["array", None]:
            return ARRAY
        case ["dict", list(items)]:
            return {_decode(key): _decode(it) for key, it in items}
        case ["tuple", list(items)]:
            return tuple(map(_decode, items))
        case ["list", list(items)]:
            return list(map(_decode, items))
        case ["constant", value] if type(value) in _PLAIN:
            return value
    raise ValueError(encoded)
