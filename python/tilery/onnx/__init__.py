"""ONNX models, as programs on the tiles. Only ``backend`` needs the ``onnx`` package."""

from .._errors import UnsupportedError
from . import backend
from ._model import Model, load

__all__ = ["Model", "UnsupportedError", "backend", "load"]
