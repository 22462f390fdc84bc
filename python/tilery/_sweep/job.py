"""One point's work and its outcome, either of which may cross to another process."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any

from .. import _pickling
from .._device import DEFAULT_THREADS, Device
from .._errors import RunError


class Job:
    """A function, with the kind of device that it runs on."""

    def __init__(self, function: Callable[..., Any], like: Device, threads: int | None) -> None:
        self._function: Callable[..., Any] | None = function
        self._spec, self._options = like.spec, like._options
        self._threads, self._own_threads = threads, threads or like.threads
        self._pickled = b""

    def __getstate__(self) -> dict[str, Any]:
        self._pickled = self._pickled or _pickling.dumps(self._function)
        return vars(self) | {"_function": None}

    def __call__(self, point: dict[str, Any]) -> "Outcome":
        token = DEFAULT_THREADS.set(self._threads)
        try:
            with Device(self._spec, threads=self._own_threads, **self._options):
                # It is unpickled only now, so that its programs land on this device.
                function = self._function or pickle.loads(self._pickled)
                return Outcome(function(**point), None)
        except Exception as error:
            # The frames hold the point's arrays, so only their text is kept.
            frames = traceback.format_tb(error.__traceback__)[1:]
            error.add_note("".join(["The point's traceback:\n", *frames]).rstrip())
            error.__traceback__ = error.__context__ = error.__cause__ = None
            return Outcome(None, error)
        finally:
            DEFAULT_THREADS.reset(token)


class Outcome:
    """A result or an error. One that can't be pickled becomes the error that says why."""

    def __init__(self, result: object, error: BaseException | None) -> None:
        self._pair, self._pickled = (result, error), b""

    def __getstate__(self) -> dict[str, Any]:
        error = self._pair[1]
        try:
            pickled = _pickling.dumps(self._pair)
            if error is not None:
                pickle.loads(pickled)  # A class with its own arguments may only fail here.
        except Exception as reason:
            lost = reason if error is None else RunError(f"{type(error).__name__}: {error}")
            pickled = _pickling.dumps((None, lost))
        return {"_pickled": pickled}

    def open(self) -> tuple[Any, BaseException | None]:
        try:
            return pickle.loads(self._pickled) if self._pickled else self._pair
        except Exception as error:
            return None, error
