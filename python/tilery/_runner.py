"""The asynchronous runner: a bounded queue of jobs in front of one program."""

import atexit
import contextlib
import dataclasses
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from . import _checks, _native
from ._array import as_tensor
from ._captures import Captures
from ._device import Device
from ._errors import ArgumentError, KindError, TileryError, failure
from ._host import NDArray, dtype_name, numpy_dtype, to_numpy
from ._program import Program

Arrays: TypeAlias = Sequence[Any] | Mapping[str, Any]

atexit.register(_native.close_runners)


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    """One input or output of a ``Runner``."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fix_point: int | None = None
    """At position ``p``, an element ``q`` means ``q * 2**-p``."""
    batched: bool = False
    """Whether its rows are independent, so that a dynamic job may have any number of them."""


class TensorBuffer(np.ndarray[Any, np.dtype[Any]]):
    """Zeroed host memory for one tensor. ``np.asarray`` gives a writable view without a copy."""

    _tensor: TensorInfo

    def __new__(cls, tensor: TensorInfo) -> Self:
        _native.check_size(dtype_name(tensor.dtype), tensor.shape)
        buffer = np.zeros(tensor.shape, tensor.dtype).view(cls)
        buffer._tensor = tensor
        return buffer

    def __array_finalize__(self, source: Any, /) -> None:
        self._tensor = getattr(source, "_tensor", None) or TensorInfo("", self.shape, self.dtype)

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False, /
    ) -> Any:
        """What is computed from a buffer is a plain array."""
        return array[()] if return_scalar else array

    def get_tensor(self) -> TensorInfo:
        """What it holds."""
        return dataclasses.replace(self._tensor, shape=self.shape, dtype=self.dtype)

    def __repr__(self) -> str:
        name, position = self._tensor.name, self._tensor.fix_point
        fixed = "" if position is None else f", fix_point={position}"
        text = np.array2string(np.asarray(self), separator=", ", threshold=64, edgeitems=2)
        gap = "\n" if "\n" in text else " "
        return f"TensorBuffer({name!r}, shape={self.shape}, dtype={self.dtype}{fixed},{gap}{text})"


class _Delivery:
    """Takes a job's results or its exception. The runner's thread calls one of the methods."""

    def __init__(self, outputs: list[NDArray], captures: Captures) -> None:
        self._outputs = outputs
        self.error: BaseException | None = None
        captures.begin()
        # It works once, and even for a job that is dropped with its runner.
        self._end_run = weakref.finalize(self, captures.end)

    def fill(self, results: list[_native.Tensor]) -> None:
        # Whatever can fail comes before the first write.
        self._end_run()
        arrays = [to_numpy(result) for result in results]
        for output, array in zip(self._outputs, arrays, strict=True):
            np.copyto(output, array)
        self._outputs = []

    def fail(self, error: BaseException) -> None:
        self._outputs, self.error, self.traceback = [], error, error.__traceback__
        self.abandon()

    def abandon(self) -> None:
        with contextlib.suppress(TileryError):  # The job's own error says more.
            self._end_run()


class Job:
    """A job that a ``Runner`` was given. Nothing is kept of it once it has ended and is dropped."""

    def __init__(self, native: _native.Job, delivery: _Delivery) -> None:
        self._native, self._delivery = native, delivery

    @property
    def id(self) -> int:
        """A number that no other job in this process has."""
        return self._native.id

    @property
    def is_done(self) -> bool:
        """Whether it has finished, failed or been cancelled."""
        return self._native.is_done

    def __repr__(self) -> str:
        return f"Job({self.id}, {'done' if self.is_done else 'pending'})"


class Runner:
    """Feeds a program with jobs, which run in order on a thread of its own. Threads can share it.

    ``queue_depth`` jobs may wait behind the running one. ``fix_points`` maps the names of int8 and
    int16 tensors to positions. ``batched`` names the tensors whose rows are independent. ``device``
    is a device or a mirror to use in place of the program's own.

    >>> import numpy as np, tilery as tl
    >>> runner = tl.Runner(tl.jit(lambda x: x * 2).compile(tl.TensorType((3,), np.int32)))
    >>> outputs = runner.get_outputs()
    >>> runner.wait(runner.execute_async([np.int32([1, 2, 3])], outputs))
    >>> outputs
    [TensorBuffer('output0', shape=(3,), dtype=int32, [2, 4, 6])]
    """

    def __init__(
        self,
        program: Program,
        queue_depth: int = 16,
        fix_points: Mapping[str, int] | None = None,
        batched: Iterable[str] | str = (),
        *,
        device: Device | None = None,
    ) -> None:
        _checks.instance(program, Program, "the program")
        _checks.instance(device or program.device, Device, "device")
        _checks.instance({} if fix_points is None else fix_points, Mapping, "fix_points")
        positions = [
            (_checks.text(name, "a name"), _checks.integer(position, "a position"))
            for name, position in (fix_points or {}).items()
        ]
        self._native = _native.Runner(
            program._portable(),
            (device or program.device)._native,
            _checks.count(queue_depth, "queue_depth"),
            positions,
            _checks.names(batched, "batched"),
        )
        self._captures, self._deliveries = program._captures, weakref.WeakSet[_Delivery]()
        self._inputs = [_info(*it) for it in self._native.inputs]
        self._outputs = [_info(*it) for it in self._native.outputs]

    def get_input_tensors(self) -> list[TensorInfo]:
        """What a job takes, in order."""
        return list(self._inputs)

    def get_output_tensors(self) -> list[TensorInfo]:
        """What a job gives, in order."""
        return list(self._outputs)

    def get_inputs(self) -> list[TensorBuffer]:
        """Fresh zeroed buffers for the inputs."""
        return [TensorBuffer(tensor) for tensor in self._inputs]

    def get_outputs(self) -> list[TensorBuffer]:
        """Fresh zeroed buffers for the outputs."""
        return [TensorBuffer(tensor) for tensor in self._outputs]

    def execute_async(self, inputs: Arrays, outputs: Arrays, dynamic: bool = False) -> Job:
        """Queues a job, and returns at once unless the queue is full.

        Both are lists, or dicts by name, of buffers or NumPy arrays with any strides. The inputs
        may be changed as soon as this returns. With ``dynamic``, the batched tensors may have any
        number of rows.
        """
        tensors = [as_tensor(it) for it in _in_order(inputs, self._inputs, "inputs")]
        arrays = [_writable(*it) for it in enumerate(_in_order(outputs, self._outputs, "outputs"))]
        types = [(dtype_name(it.dtype), it.shape) for it in arrays]
        delivery = _Delivery(arrays, self._captures)
        self._deliveries.add(delivery)
        try:
            return Job(self._native.submit(tensors, types, bool(dynamic), delivery), delivery)
        except BaseException:
            delivery.abandon()
            raise

    def wait(self, job: Job, timeout: float | None = None) -> None:
        """Waits for a job, whose results are then in its outputs. ``timeout`` is in seconds.

        It raises the job's own error, the same each time, or a ``TimeoutError``, after which the
        job can be waited for again.
        """
        self._native.wait(_known(job), _seconds(timeout))
        if job._delivery.error is not None:
            raise job._delivery.error.with_traceback(job._delivery.traceback)

    def wait_any(self, jobs: Iterable[Job], timeout: float | None = None) -> Job:
        """Waits until one of ``jobs`` has ended, and returns the first that did.

        ``wait`` then gives its outcome.
        """
        _checks.instance(jobs, Iterable, "jobs")
        listed = list(jobs)
        return listed[self._native.wait_any([_known(job) for job in listed], _seconds(timeout))]

    def cancel(self, job: Job) -> bool:
        """Cancels a job that is still queued, and says whether it was. ``wait`` then raises."""
        was_queued = self._native.cancel(_known(job))
        if was_queued:
            job._delivery.abandon()
        return was_queued

    def close(self) -> None:
        """Cancels the queued jobs, stops the running one, and waits for the runner's thread."""
        self._native.close()
        for delivery in list(self._deliveries):
            delivery.abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self._native)


def _info(name: str, shape: list[int], dtype: str, fix: int | None, batched: bool) -> TensorInfo:
    return TensorInfo(name, tuple(shape), numpy_dtype(dtype), fix, batched)


def _in_order(arrays: Arrays, tensors: list[TensorInfo], side: str) -> Sequence[Any]:
    if isinstance(arrays, list | tuple):
        return arrays
    if not isinstance(arrays, Mapping):
        message = f"execute_async: the {side} must be a list or a dict, not {type(arrays).__name__}"
        raise failure(KindError, message, "put a single array in a list")
    names = [tensor.name for tensor in tensors]
    if set(arrays) != set(names):
        message = f"execute_async: got the {side} {list(arrays)}, but the program's are {names}"
        raise failure(ArgumentError, message, "give each of them")
    return [arrays[name] for name in names]


def _writable(position: int, output: Any) -> NDArray:
    """A view of its own, whose shape and flags the caller can't change under the job."""
    try:
        memory = output if isinstance(output, np.ndarray) else memoryview(output)
    except TypeError:
        message = f"execute_async: output {position} is a {type(output).__name__}, not a buffer"
        raise failure(KindError, message, "pass a NumPy array, or use get_outputs") from None
    array = np.asarray(memory).view()
    if not array.flags.writeable:
        message = f"execute_async: output {position} is read-only"
        raise failure(ArgumentError, message, "pass a writable array, or use get_outputs")
    return array


def _known(job: object) -> _native.Job:
    if not isinstance(job, Job):
        message = f"the job {job!r} is unknown to this runner"
        raise failure(ArgumentError, message, "pass what execute_async returned")
    return job._native


def _seconds(timeout: float | None) -> float | None:
    seconds = None if timeout is None else _checks.real(timeout, "timeout")
    if seconds is not None and not seconds >= 0:
        raise failure(ArgumentError, f"timeout is {seconds}", "give 0 or more seconds, or None")
    return seconds
