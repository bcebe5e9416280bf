"""A limit of one BLAS thread.

The matrices of this package are small. NumPy and SciPy each have a thread pool, and the idle one
spins while calls alternate between them, which makes a portrait several times slower.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, within a block or a decorated function."""
    with _get_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_controller() -> Any:
    return ThreadpoolController()
