"""TessellateIPU's factorisations. They run as those of ``tilery.linalg``."""

from typing import Any

import jax
import jax.numpy as jnp

from .. import linalg
from .._device import current_device
from ._array import TileShardedArray, tile_put_sharded
from ._device import eagerly
from ._primitive import tile_primitive

__all__ = ["ipu_eigh", "ipu_hessenberg", "ipu_jacobi_eigh", "ipu_qr"]

_hessenberg_p = tile_primitive(
    "ipu_hessenberg",
    lambda x: list(jax.scipy.linalg.hessenberg(x, calc_q=True)),
    lambda t, x: list(linalg.hessenberg(t.space.array(x))),
)
_eigh_p = tile_primitive(
    "ipu_eigh",
    lambda x, sweeps: list(jnp.linalg.eigh(x)),
    lambda t, x, sweeps: list(linalg.eigh(t.space.array(x), sweeps, return_info=True)[:2]),
)
_qr_p = tile_primitive(
    "ipu_qr", lambda x: list(jnp.linalg.qr(x)), lambda t, x: list(linalg.qr(t.space.array(x)))
)


def _by_rows(first: Any, second: Any) -> tuple[TileShardedArray, TileShardedArray]:
    """The rows of two matrices, on one tile after another."""
    count = current_device().num_tiles
    tiles = [it % count for it in range(len(first) + len(second))]
    return tile_put_sharded(first, tiles[: len(first)]), tile_put_sharded(
        second, tiles[len(first) :]
    )


def ipu_qr(x: Any, xsdiag: Any = None) -> tuple[TileShardedArray, TileShardedArray]:
    """``Q``, and the transpose of ``R``. Reflections pick their signs, so ``xsdiag`` is unused."""
    q, r = _qr_p.bind(x)
    return _by_rows(q, r.T)


def ipu_hessenberg(x: Any) -> tuple[TileShardedArray, TileShardedArray]:
    """``(Q, H)`` with ``x = Q @ H @ Q.T``, where ``H`` is zero below its first subdiagonal."""
    h, q = _hessenberg_p.bind(x)
    return _by_rows(q, h)


def ipu_eigh(
    x: Any,
    *,
    lower: bool = True,
    symmetrize_input: bool = False,
    sort_eigenvalues: bool = True,
    num_iters: int = 1,
) -> tuple[Any, Any]:
    """The eigenvectors as columns, and the eigenvalues, after at most ``num_iters`` Jacobi sweeps.

    They come in ascending order, whatever ``sort_eigenvalues`` says.
    """

    def factor(x: Any) -> Any:
        return _eigh_p.bind(
            (x + x.T) / 2 if symmetrize_input else x if lower else x.T, sweeps=num_iters
        )

    values, vectors = eagerly(factor, x)
    return vectors, values


def ipu_jacobi_eigh(x: Any, num_iters: int = 1) -> tuple[Any, Any]:
    """``x`` as the sweeps leave it, nearly diagonal, and the eigenvectors as rows."""
    vectors, _ = ipu_eigh(x, num_iters=num_iters)
    return vectors.T @ x @ vectors, vectors.T
