"""Tilery as a back end for ONNX's own tests: ``onnx.backend.test.BackendTest(tl.onnx.backend)``.

Models run on the current device. One that Tilery refuses raises ``unittest.SkipTest`` with the
reason, since the suite counts its own exception for that as a pass.
"""

import contextlib
import unittest
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._errors import UnsupportedError
from .._host import NDArray
from ._model import Inputs, Model, load

__all__ = ["Prepared", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


@contextlib.contextmanager
def _refusals_skipped() -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise unittest.SkipTest(str(error)) from error


class Prepared:
    """A model that is ready to run."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Inputs | NDArray, **options: Any) -> list[NDArray]:
        """The outputs for these inputs."""
        with _refusals_skipped():
            return self.model.run([inputs] if isinstance(inputs, np.ndarray) else inputs)


def supports_device(device: str) -> bool:
    """Whether ONNX's name for a device is that of the CPU, which the simulator runs on."""
    return device.split(":")[0] == "CPU"


def is_compatible(model: Any, device: str = "CPU", **options: Any) -> bool:
    """Always true for the CPU, so that ``prepare`` can say what a model lacks."""
    return supports_device(device)


def prepare(model: Any, device: str = "CPU", **options: Any) -> Prepared:
    """Loads an ``onnx.ModelProto``."""
    with _refusals_skipped():
        return Prepared(load(model))


def run_model(model: Any, inputs: Inputs, device: str = "CPU", **options: Any) -> list[NDArray]:
    """Loads a model and runs it once."""
    return prepare(model).run(inputs)


def run_node(
    node: Any, inputs: Sequence[NDArray], device: str = "CPU", **options: Any
) -> list[NDArray]:
    """Runs one ``onnx.NodeProto``, at ``opset_version`` or else the newest opset."""
    import onnx

    named = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
    infos = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(it.dtype), it.shape
        )
        for name, it in named.items()
    ]
    outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = onnx.helper.make_opsetid(
        "", options.get("opset_version", onnx.defs.onnx_opset_version())
    )
    graph = onnx.helper.make_graph([node], "node", infos, outputs)
    return run_model(onnx.helper.make_model(graph, opset_imports=[opset]), named)
