"""An executor on local processes, through joblib."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError

from shaftwise.batch.executor import LOST

PARENT_POLL_INTERVAL_S = 0.5


@dataclass(frozen=True)
class ProcessExecutor:
    """Applies `function` in a pool of `process_count` processes. See `Executor`."""

    function: Callable[[Any], Any]
    process_count: int

    def map(self, items: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        """Yield each item with its value. One crash breaks the pool and loses all pending items."""
        pending: deque[Any] = deque()

        def track_items() -> Iterator[Any]:
            for item in items:
                pending.append(item)
                yield item

        while True:
            try:
                for value in self._map_in_pool(track_items()):
                    yield pending.popleft(), value
                return
            except BrokenExecutor as error:
                # A single item that breaks the pool without a crash cannot be unpickled.
                if len(pending) <= 1 and not isinstance(error, TerminatedWorkerError):
                    raise
            while pending:
                yield pending.popleft(), LOST

    def _map_in_pool(self, items: Iterator[Any]) -> Iterator[Any]:
        values = Parallel(
            self.process_count,
            return_as="generator",
            max_nbytes=None,
            initializer=_initialize_worker,
            # joblib reuses workers only while these are unchanged, so relative paths stay valid.
            initargs=(os.getpid(), Path.cwd()),
        )(map(delayed(self.function), items))
        try:
            # `yield from` would close the generator before the warning filter below is set.
            for value in values:  # noqa: UP028
                yield value
        finally:
            # joblib warns about the cancelled tasks of an interrupted run.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                values.close()


def _initialize_worker(parent_pid: int, working_directory: Path) -> None:
    """Make a worker ignore Ctrl-C, which its parent handles, and exit when the parent is killed."""

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_INTERVAL_S)
        os._exit(1)

    os.chdir(working_directory)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Windows does not reparent an orphan, which there exits at joblib's idle timeout.
    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()
