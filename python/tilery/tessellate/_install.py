"""Makes TessellateIPU's imports, and JAX's IPU backend, mean Tilery."""

import functools
import importlib.abc
import importlib.machinery
import importlib.metadata
import sys
import types
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _array, _backend, _custom, _device, _map, lax, linalg

_PACKAGE = "tessellate_ipu"
_SUBPACKAGES = ("core", "lax", "lib", "linalg", "utils")
_OTHER_NAMES = {
    "tile_barrier": _array.tile_data_barrier,
    "ipu_hw_cycle_count": _array.ipu_cycle_count,
    "tile_put_sharded_prim": lambda x, tiles: _array.tile_put_sharded(x, tiles).array,
    "tile_put_replicated_prim": lambda x, tiles: _array.tile_put_replicated(x, tiles).array,
    **{it: getattr(npt, it) for it in ("ArrayLike", "DTypeLike", "NDArray")},
    **{"DType": np.dtype, "Shape": tuple[int, ...]},
}


class _Modules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Programs import a name from whichever module defined it, so here each module has them all."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        root, *rest = fullname.split(".")
        if root != _PACKAGE or len(rest) > 2 or (rest and rest[0] not in _SUBPACKAGES):
            return None
        return importlib.machinery.ModuleSpec(fullname, self, is_package=len(rest) < 2)

    def exec_module(self, module: types.ModuleType) -> None:
        public = sys.modules[__package__].__all__
        names = vars(module)
        names["__getattr__"] = functools.partial(_attribute, module.__name__)
        names["__all__"] = {"lax": lax.__all__, "linalg": linalg.__all__}.get(
            module.__name__.split(".")[-1], public
        )
        names["__version__"] = importlib.metadata.version("tilery")


def _attribute(module: str, name: str) -> Any:
    if module == _PACKAGE and name in _SUBPACKAGES:
        return importlib.import_module(f"{module}.{name}")
    if not name.startswith("_"):
        for home in (_array, _map, _custom, _device, lax, linalg):
            if hasattr(home, name):
                return getattr(home, name)
        if name in _OTHER_NAMES:
            return _OTHER_NAMES[name]
        if module.count(".") == 1 and name.startswith("tile_"):
            return importlib.import_module(f"{module}.{name}")
        if module != _PACKAGE:
            return _map.CppName(name, (), {})
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


@functools.cache
def install() -> None:
    """Makes ``import tessellate_ipu``, ``backend="ipu"`` and ``jax.devices("ipu")`` mean Tilery.

    It lasts for the process. A ``jax.jit`` with no backend runs on the tiles if it has tile calls,
    or is given their results. The names that JAX has moved since 0.3 are back in their places.
    """
    sys.meta_path.insert(0, _Modules())
    _backend.add_ipu()
    _backend.restore_moved_names()
