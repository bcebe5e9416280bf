"""The interface of local and remote workers, and the recovery from a worker's crash."""

from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, Protocol


class Lost(Enum):
    """The type of `LOST`."""

    LOST = "lost"


LOST = Lost.LOST
"""Replaces the value of an item that was in progress when a worker died."""


class Executor(Protocol):
    """Workers that apply one function."""

    def map(self, items: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        """Yield each item with its value or `LOST`, in order, reading only a few items ahead.

        While the generator is suspended at a lost item, none of its other items is in progress.
        """
        ...


def map_with_recovery(
    executor: Executor, items: Iterator[Any], on_worker_crash: Callable[[Any], Any]
) -> Iterator[Any]:
    """Yield the value of each item, retrying a lost item once.

    The retry runs alone, so a second loss identifies the item as the cause of the crash.
    """
    for item, value in executor.map(items):
        if value is LOST:
            ((_, value),) = executor.map(iter([item]))
        yield on_worker_crash(item) if value is LOST else value
