"""Loading a model, and running it."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _checks, _native
from .._array import as_tensor
from .._device import current_device
from .._errors import ArgumentError, KindError, failure
from .._host import NDArray, to_numpy
from .._program import Benchmark, Program

Inputs: TypeAlias = Sequence[object] | Mapping[str, object]


class Model:
    """An ONNX model, from ``load``. It compiles once for each device and set of input sizes.

    It uses the device of the innermost ``with`` block, or else the one that it was loaded under.
    """

    def __init__(self, native: _native.Model, layout: str) -> None:
        self._native, self._layout, self._device = native, layout, current_device()

    @property
    def input_names(self) -> list[str]:
        """The inputs that it takes at run time, which are those with no initializer."""
        return [name for name, _ in self._native.inputs]

    @property
    def output_names(self) -> list[str]:
        """The outputs, in the order in which ``run`` returns them."""
        return self._native.output_names

    @property
    def open_dims(self) -> list[str]:
        """The dimensions that have no size yet. An unnamed one is called ``input[axis]``."""
        return self._native.open_dims

    def run(self, inputs: Inputs = (), outputs: Sequence[str] | None = None) -> list[NDArray]:
        """Runs the model on a list of arrays, or a dict of them by name.

        With ``outputs``, it gives those alone, and runs only the nodes that they need.
        """
        if not isinstance(outputs, list | tuple | None):
            raise failure(KindError, f"run: outputs is {outputs!r}", "give a list of names")
        wanted = self.output_names if outputs is None else outputs
        names = [_checks.text(it, "a name") for it in wanted]
        device = current_device(self._device)._native
        arrays = list(map(to_numpy, self._native.run(device, self._tensors(inputs), names)))
        return (
            [np.asarray(it, order="F") for it in arrays] if self._layout != "row_major" else arrays
        )

    def compile(self, inputs: Inputs | None = None) -> Program:
        """The program for the sizes in ``dims``, or for inputs like these.

        It takes the inputs in order, except that any which decides a shape is built in. It returns
        a list of the outputs.
        """
        device, tensors = (
            current_device(self._device),
            None if inputs is None else self._tensors(inputs),
        )
        taken = [name for name, decides_shape in self._native.inputs if not decides_shape]
        compiled = self._native.compile(device._native, tensors)
        return Program._flat(device, compiled, taken, self.output_names)

    def save(self, path: _checks.FilePath, inputs: Inputs | None = None) -> None:
        """Writes ``compile(inputs)`` as a ``.tilery`` file, which ``Program.load`` reads."""
        self.compile(inputs).save(path)

    def benchmark(
        self, iterations: int = 5, *, evict_caches: bool = False, seed: int = 0
    ) -> Benchmark:
        """Times ``compile()`` on seeded random inputs."""
        return self.compile().benchmark(iterations, evict_caches=evict_caches, seed=seed)

    def schedule(self) -> str:
        """The supersteps of ``compile()``, under the names of the model's nodes."""
        return self.compile().schedule()

    def explain(self) -> str:
        """The layouts and the reshards of ``compile()``, with their reasons."""
        return self.compile().explain()

    def lowered(self) -> str:
        """The graph of ``compile()``."""
        return self.compile().lowered()

    def _tensors(self, inputs: Inputs) -> list[_native.Tensor]:
        if isinstance(inputs, Mapping):
            named = [(_checks.text(key, "a name"), as_tensor(it)) for key, it in inputs.items()]
            return self._native.by_name(named)
        if not isinstance(inputs, list | tuple):
            message = f"the inputs must be a list or a dict, not {type(inputs).__name__}"
            raise failure(KindError, message, "put a single array in a list")
        return [as_tensor(array) for array in inputs]

    def __repr__(self) -> str:
        return repr(self._native)


def load(
    path_or_bytes: Any,
    dims: Mapping[str, int] | None = None,
    layout: str = "row_major",
    *,
    plan: str = "program",
) -> Model:
    """Reads a model from a path, from its bytes, or from an ``onnx.ModelProto``.

    ``dims`` fixes the sizes of named dimensions. ``layout`` is ``"row_major"`` or
    ``"column_major"``, for the arrays that ``run`` returns. One ``UnsupportedError`` lists all that
    Tilery lacks. ``plan`` is as for ``jit``.
    """
    if layout not in ("row_major", "column_major"):
        message = f"load: there is no layout {layout!r}"
        raise failure(ArgumentError, message, 'choose "row_major" or "column_major"')
    if not isinstance(dims, Mapping | None):
        raise failure(KindError, f"load: dims is {dims!r}", 'give a dict, such as {"batch": 1}')
    sizes = [
        (_checks.text(name, "a dimension"), _checks.count(size, name))
        for name, size in (dims or {}).items()
    ]

    source: bytes | str
    if hasattr(path_or_bytes, "SerializeToString"):
        source = path_or_bytes.SerializeToString()
    elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
        source = bytes(path_or_bytes)
    else:
        source = _checks.path(path_or_bytes)
    return Model(_native.Model(source, sizes, _checks.plan(plan)), layout)
