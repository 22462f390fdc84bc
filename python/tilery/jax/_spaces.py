"""Where a jaxpr's ops run: on whole arrays, or on each shard. A rule is written once for both."""

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._array import LoopIndex, TileShardedArray, Value, run_map, scalar
from .._device import Device
from .._global import ComplexArray, GlobalArray, dynamic_slice, dynamic_update_slice, lift
from .._host import dtype_name
from .._mesh import Mesh
from .._params import of_op
from .._placement import tile_constant_replicated, tile_put_sharded
from ._values import (
    Columns,
    Deferred,
    Iota,
    Pair,
    Shape,
    Splat,
    by_parts,
    folded,
    is_known,
    is_literal,
    zeros,
)


class Space(abc.ABC):
    """The built-in ops, on any of the values that a variable can hold."""

    def __init__(self, device: Device) -> None:
        self.device = device

    @abc.abstractmethod
    def constant(self, data: Any) -> Any: ...

    @abc.abstractmethod
    def read(self, x: Any, starts: Sequence[Any], sizes: Shape) -> Any:
        """The block at ``starts``, which are 0-d and not negative. It is moved inside ``x``."""

    @abc.abstractmethod
    def write(self, x: Any, block: Any, starts: Sequence[Any]) -> Any:
        """``x``, with ``block`` where ``read`` would find it."""

    @abc.abstractmethod
    def _run(self, name: str, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]: ...

    @abc.abstractmethod
    def _filled(self, known: Any, shape: Shape) -> Any: ...

    @abc.abstractmethod
    def _counted(self, length: int, dtype: Any) -> Any: ...

    @abc.abstractmethod
    def _reshaped(self, array: Any, shape: Shape) -> Any: ...

    def shape(self, x: Any) -> Shape:
        if isinstance(x, Pair):
            return self.shape(x.real)
        return tuple(x.shape[1:] if isinstance(x, TileShardedArray) else np.shape(x))

    def size(self, x: Any) -> int:
        return math.prod(self.shape(x))

    @by_parts
    def array(self, x: Any) -> Any:
        """Any value, with its elements in the tiles' memory or on their way there."""
        if isinstance(x, Columns):
            return self.op("concatenate", *x.parts, dimension=len(x.shape) - 1)
        compact, shape = self._compact(x), self.shape(x)
        return self._filled(compact, shape) if is_known(compact) else self._spread(compact, shape)

    def operand(self, x: Any) -> Any:
        """Like ``array``, but a scalar that every tile knows stays one."""
        if is_literal(x):
            return scalar(self.device, "constant", x.item(), dtype_name(x.dtype))
        return x if isinstance(x, LoopIndex | int | float) else self.array(x)

    def ops(self, name: str, /, *operands: Any, **params: Any) -> list[Any]:
        return self._run(name, [self.array(it) for it in operands], of_op(params))

    def op(self, name: str, /, *operands: Any, **params: Any) -> Any:
        return self.ops(name, *operands, **params)[0]

    @by_parts
    def map(self, name: str, /, *operands: Any, **params: Any) -> Any:
        """An element-wise op. A plain number among its operands takes the others' dtype."""
        shape = np.broadcast_shapes(*map(self.shape, operands))
        result = folded(
            name, [it.scalar if isinstance(it, Splat) else it for it in operands], params
        )
        if result is None:
            compact = [self.operand(self._compact(it)) for it in operands]
            result = run_map(name, compact, of_op(params))[0]
        return self.broadcast(result, shape)

    def convert(self, x: Any, dtype: Any) -> Any:
        if x.dtype == dtype:
            return x
        if np.dtype(dtype).kind == "c":
            own = np.finfo(dtype).dtype
            parts = (x.real, x.imag) if isinstance(x, Pair) else (x, zeros(own, self.shape(x)))
            return Pair(*(self.convert(it, own) for it in parts))
        if isinstance(x, Pair):
            real = self.convert(x.real, dtype)
            return (
                self.map("bitwise_or", real, self.convert(x.imag, dtype))
                if real.dtype == bool
                else real
            )
        return self.map("convert_element_type", x, new_dtype=dtype)

    def on_whole(self, function: Callable[..., Any], *operands: Any) -> Any:
        """A function of global arrays. It must treat any further axes in front as a batch."""

        def given(x: Any) -> Any:
            whole = by_parts(self._whole)(self.array(x))
            return ComplexArray(whole.real, whole.imag) if isinstance(x, Pair) else whole

        def taken(x: Any) -> Any:
            return by_parts(self._own)(Pair(x.real, x.imag) if isinstance(x, ComplexArray) else x)

        with self.device:
            results = function(*map(given, operands))
            return list(map(taken, results)) if isinstance(results, list) else taken(results)

    def _whole(self, array: Any) -> Any:
        return array

    def _own(self, whole: Any) -> Any:
        return whole

    @by_parts
    def broadcast(self, x: Any, shape: Shape) -> Any:
        """From no axes, or from as many as ``shape`` has."""
        if self.shape(x) == shape:
            return x
        if isinstance(x, Splat) or not self.shape(x):
            return Splat(self._compact(x), shape)
        if isinstance(x, Iota) and x.shape[x.axis] == shape[x.axis]:
            return replace(x, shape=shape)
        return self._spread(self.array(x), shape)

    @by_parts
    def reshape(self, x: Any, shape: Sequence[int]) -> Any:
        shape = tuple(map(int, shape))
        if self.shape(x) == shape:
            return x
        if isinstance(x, Splat) or not self.shape(x):
            return self.broadcast(self._compact(x), shape)
        if isinstance(x, Iota) and (iota := x.reshaped(shape)):
            return iota
        return self._reshaped(self.array(x), shape)

    def transpose(self, x: Any, axes: Sequence[int]) -> Any:
        shape = self.shape(x)
        long = [axis for axis in axes if shape[axis] != 1]
        if isinstance(x, Splat):
            return Splat(x.scalar, tuple(shape[axis] for axis in axes))
        if long == sorted(long):
            return self.reshape(x, [shape[axis] for axis in axes])
        return self.op("transpose", x, permutation=list(axes))

    def slice(self, x: Any, starts: Sequence[int], sizes: Sequence[int]) -> Any:
        if tuple(sizes) == self.shape(x):
            return x
        if isinstance(x, Splat):
            return Splat(x.scalar, tuple(sizes))
        limits = [start + size for start, size in zip(starts, sizes, strict=True)]
        return self.op("slice", x, start_indices=list(starts), limit_indices=limits)

    def narrow(self, x: Any, axis: int, start: int, length: int) -> Any:
        sizes, starts = list(self.shape(x)), [0] * len(self.shape(x))
        starts[axis], sizes[axis] = start, length
        return self.slice(x, starts, sizes)

    def pad(self, x: Any, fill: Any, config: Sequence[Sequence[int]]) -> Any:
        if not any(map(any, config)):
            return x
        fill = fill.item() if is_literal(fill) else self.array(fill)
        return self._run("pad", [self.array(x), fill], of_op({"padding_config": config}))[0]

    def along(self, iota: Iota, positions: Any) -> Any:
        """Its values at some positions, which have its dtype."""
        scaled = positions if iota.step == 1 else self.map("mul", positions, iota.step)
        return self.map("add", scaled, iota.start) if iota.start else scaled

    def _compact(self, x: Any) -> Any:
        """The least that broadcasts to ``x``."""
        if isinstance(x, Splat):
            return x.scalar
        if isinstance(x, Deferred):
            return x.make()
        if not isinstance(x, Iota):
            return self.array(x) if isinstance(x, Columns) else x
        counted = self.along(x, self._counted(x.shape[x.axis], x.dtype))
        return self.reshape(counted, [it if at == x.axis else 1 for at, it in enumerate(x.shape)])

    def _spread(self, array: Any, shape: Shape) -> Any:
        if self.size(array) == math.prod(shape) > 0 or self.shape(array) == shape:
            return array if self.shape(array) == shape else self._reshaped(array, shape)
        params = {"shape": shape, "broadcast_dimensions": range(len(self.shape(array)))}
        return self._run("broadcast_in_dim", [array], of_op(params))[0]


class Whole(Space):
    """Global arrays, which the planner lays out."""

    def constant(self, data: Any) -> Any:
        with self.device:
            return lift(data)[0]

    @by_parts
    def read(self, x: Any, starts: Sequence[Any], sizes: Shape) -> Any:
        return dynamic_slice(self.array(x), self._starts(starts), sizes)

    @by_parts
    def write(self, x: Any, block: Any, starts: Sequence[Any]) -> Any:
        return dynamic_update_slice(self.array(x), self.array(block), self._starts(starts))

    def _starts(self, starts: Sequence[Any]) -> list[Any]:
        return [it if isinstance(it, Value) else int(it) for it in starts]

    def _run(self, name: str, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        return run_map(name, operands, params)

    def _filled(self, known: Any, shape: Shape) -> Any:
        if isinstance(known, LoopIndex):
            return self.map(
                "select_n", self.operand(np.True_), self._filled(known.dtype.type(0), shape), known
            )
        with self.device:
            return GlobalArray.full(shape, known.item(), known.dtype)

    def _counted(self, length: int, dtype: Any) -> Any:
        with self.device:
            return GlobalArray.arange(length, dtype)

    def _reshaped(self, array: Any, shape: Shape) -> Any:
        return array.reshape(shape)


class Shards(Space):
    """Tile arrays. Within ``shard_map``, the tiles are those of a mesh."""

    def __init__(self, device: Device, tiles: Sequence[int], mesh: Mesh | None = None) -> None:
        super().__init__(device)
        self.tiles, self.mesh = tiles, mesh

    def constant(self, data: Any) -> Any:
        with self.device:
            return tile_constant_replicated(np.asarray(data), self.tiles)

    @by_parts
    def read(self, x: Any, starts: Sequence[Any], sizes: Shape) -> Any:
        operands = [self.array(x), *self._starts(starts)]
        return self._run("dynamic_slice", operands, {"slice_sizes": list(sizes)})[0]

    @by_parts
    def write(self, x: Any, block: Any, starts: Sequence[Any]) -> Any:
        operands = [self.array(x), self.array(block), *self._starts(starts)]
        return self.overwrite("dynamic_update_slice", operands, {})

    def overwrite(self, name: str, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        """An op that takes over its first operand's memory, unless a later op reads that."""
        given = [operands[0]._alias(name), *operands[1:]]
        return run_map(name, given, params, inplace=True, given_up=(0,))[0]

    def _starts(self, starts: Sequence[Any]) -> list[Any]:
        return [self.operand(np.int32(it) if isinstance(it, int) else it) for it in starts]

    def _run(self, name: str, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]:
        with self.device:
            return run_map(name, operands, params, tiles=self.tiles)

    def _filled(self, known: Any, shape: Shape) -> Any:
        params = {"shape": list(shape), "broadcast_dimensions": []}
        return self._run("broadcast_in_dim", [self.operand(known)], params)[0]

    def _counted(self, length: int, dtype: Any) -> Any:
        return self.op("iota", dtype=dtype, size=length)

    def _reshaped(self, array: Any, shape: Shape) -> Any:
        return array.tile_reshape(shape)

    def _whole(self, array: Any) -> Any:
        return array.array

    def _own(self, whole: Any) -> Any:
        return tile_put_sharded(whole, self.tiles)
