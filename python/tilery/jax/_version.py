"""Fails, before anything else is imported, unless the right JAX is installed."""

try:
    import jax
except ModuleNotFoundError as error:
    error.add_note('Tilery runs JAX programs with its jax extra: pip install ".[jax]"')
    raise

if jax.__version_info__[:2] != (0, 10):
    raise ImportError(f"Tilery translates the programs of JAX 0.10, and this is {jax.__version__}")
