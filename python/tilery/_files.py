"""Tensor files: ``.npy``, ``.npz`` and ``.safetensors``."""

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

from . import _checks, _native
from ._array import as_tensor
from ._checks import FilePath
from ._errors import ComplexError, KindError, failure
from ._host import NDArray, as_array, to_numpy, to_tensor


def load_tensor(path: FilePath) -> NDArray:
    """Reads a ``.npy`` file, or a ``.npz`` or ``.safetensors`` file that holds one tensor.

    Raises ``ValueError`` as ``load_tensors`` does, and if the file holds no tensor or several.
    """
    return _loaded(*_native.load_tensor(_checks.path(path)))


def load_tensors(path: FilePath) -> dict[str, NDArray]:
    """Reads every tensor of a file, in its order. That of a ``.npy`` file is named ``arr_0``.

    Raises ``ValueError`` if the file is missing, damaged or of another kind, or holds a dtype that
    Tilery lacks. Pickles are never run.
    """
    return {name: _loaded(*data) for name, data in _native.load_tensors(_checks.path(path))}


def save_tensor(path: FilePath, array: npt.ArrayLike) -> None:
    """Writes one array as ``save_tensors`` does, named ``arr_0`` if the format has names."""
    _native.save_tensor(_checks.path(path), _stored(array))


def save_tensors(path: FilePath, arrays: Mapping[str, npt.ArrayLike]) -> None:
    """Writes named arrays, whole or not at all, in the format that the extension names.

    Raises ``ValueError`` if the extension is another, or if the file can't be written.
    """
    if not isinstance(arrays, Mapping):
        message = f"the arrays must be in a mapping, not in {type(arrays).__name__}"
        raise failure(KindError, message, "give them names in a dict, or use save_tensor")
    named = [(_checks.text(key, "a name"), _stored(it)) for key, it in arrays.items()]
    _native.save_tensors(_checks.path(path), named)


def _loaded(tensor: _native.Tensor, is_complex: bool) -> NDArray:
    array = to_numpy(tensor)
    return array.view(np.promote_types(array.dtype, np.complex64))[..., 0] if is_complex else array


def _stored(array: object) -> tuple[_native.Tensor, bool]:
    try:
        return as_tensor(array), False
    except ComplexError:
        data = as_array(array)
        return to_tensor(np.stack([data.real, data.imag], -1)), True
