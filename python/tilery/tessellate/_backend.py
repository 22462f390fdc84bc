"""Changes the ``jax`` module to what the IPU's fork of JAX 0.3 offered."""

import functools
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.extend.core
import jax.extend.linear_util

from .._global import shard
from ..jax import jit
from ..jax._internals import is_tracing
from ._device import DeviceArray, IpuDevice, on_device
from ._primitive import HasTileCalls, wants_tiles

_OUR_OPTIONS = ("static_argnums", "static_argnames", "donate_argnums")
_xla_jit = jax.jit


class _Jitted:
    """A function that runs on the tiles, or with no backend named, where its work belongs."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any], is_ipu: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._is_ipu, self._on_xla = is_ipu, _xla_jit(function, **options)
        self._on_tiles = functools.cache(
            lambda: jit(function, **{it: options.get(it) for it in _OUR_OPTIONS})
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_ipu and is_tracing():
            return self._on_xla(*args, **kwargs)
        leaves = jax.tree.leaves((args, kwargs))
        if not self._is_ipu and not any(isinstance(it, DeviceArray) for it in leaves):
            token = wants_tiles.set(True)
            try:
                return self._on_xla(*args, **kwargs)
            except HasTileCalls:
                self._is_ipu = True
            finally:
                wants_tiles.reset(token)
        return on_device(self._on_tiles()(*args, **kwargs))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        """``compile`` is Tilery's, and the rest are JAX's."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._on_tiles() if name == "compile" else self._on_xla, name)


def _jit(fun: Callable[..., Any] | None = None, **options: Any) -> Any:
    if fun is None:
        return functools.partial(_jit, **options)
    backend, device = options.pop("backend", None), options.pop("device", None)
    is_ipu = backend == "ipu" or isinstance(device, IpuDevice)
    if is_ipu or (backend is None and device is None):
        return _Jitted(fun, options, is_ipu)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return _xla_jit(fun, backend=backend, device=device, **options)


def _answering(name: str, answer: Any) -> None:
    """Makes a function of a backend's name give ``answer`` for the IPU."""
    original = getattr(jax, name)

    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        return answer if "ipu" in (*args, *kwargs.values()) else original(*args, **kwargs)

    setattr(jax, name, function)


def add_ipu() -> None:
    xla_put, xla_update = jax.device_put, jax.config.update

    def device_put(x: Any, device: Any = None, **options: Any) -> Any:
        if not isinstance(device, IpuDevice):
            return xla_put(x, device, **options)
        return (
            x
            if is_tracing()
            else jax.tree.map(lambda it: DeviceArray(shard(jit(lambda it: it)(it))), x)
        )

    def update(name: str, value: Any) -> None:
        """The IPU's settings are dropped: a Tilery device has its own."""
        if name in ("jax_platforms", "jax_platform_name"):
            value = ",".join(it for it in (value or "").split(",") if it != "ipu")
        if not name.startswith("jax_ipu_"):
            xla_update(name, value)

    class Flags:
        def __setattr__(self, name: str, value: Any) -> None:
            update(name, value)

    vars(jax).update(jit=functools.wraps(_xla_jit)(_jit), device_put=device_put)
    vars(jax.config).update(update=update, FLAGS=Flags())
    for name in ("devices", "local_devices"):
        _answering(name, [IpuDevice()])
    for name in ("device_count", "local_device_count"):
        _answering(name, 1)


def restore_moved_names() -> None:
    shaped, extended = jax.core.ShapedArray, jax.extend.core
    moved: dict[Any, dict[str, Any]] = {
        jax: {"ShapedArray": shaped, "tree_map": jax.tree.map, "tree_leaves": jax.tree.leaves},
        jax.core: {
            it: getattr(extended, it)
            for it in ("Primitive", "Jaxpr", "ClosedJaxpr", "Literal", "Var")
        },
        jax.interpreters.xla: {"DeviceArray": jax.Array, "ShapedArray": shaped},
        jax.numpy: {"DeviceArray": jax.Array},
        jax.random: {"KeyArray": jax.Array},
    }
    for module, names in moved.items():
        vars(module).update(names)
    modules: dict[str, Any] = {
        "config": {"config": jax.config},
        "abstract_arrays": {"ShapedArray": shaped},
        "linear_util": vars(jax.extend.linear_util),
    }
    for name, contents in modules.items():
        module = sys.modules.setdefault(f"jax.{name}", types.ModuleType(f"jax.{name}"))
        vars(module).update(
            {it: value for it, value in contents.items() if not it.startswith("__")}
        )
        vars(jax).setdefault(name, module)
