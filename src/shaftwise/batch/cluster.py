"""An executor on a Dask cluster. Dask schedules the tasks; this module only submits them."""

import contextlib
import itertools
import logging
import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from shaftwise import __version__
from shaftwise.batch.executor import LOST
from shaftwise.diagnostics import Message
from shaftwise.errors import ShaftwiseError, import_extra

# Scheduling a task costs milliseconds, so fast items are submitted in chunks of this duration.
CHUNK_DURATION_S = 0.4
MAX_CHUNK_SIZE = 256
MAX_CHUNK_GROWTH = 4
# Keeps the other workers busy while the oldest chunk is slow.
PENDING_CHUNKS_PER_THREAD = 6
CONNECT_TIMEOUT_S = 10.0
WORKER_TIMEOUT_S = 60.0

SCHEDULER_UNREACHABLE = Message(
    "scheduler_unreachable",
    "No Dask scheduler responds at {address}. Set `scheduler` to the address that "
    "'dask scheduler' printed, such as tcp://127.0.0.1:8786.",
)
SCHEDULER_LOST = Message(
    "scheduler_lost",
    "The connection to the scheduler at {address} was lost. Restart it, then repeat the run.",
)
NO_WORKERS = Message(
    "no_workers",
    "The scheduler at {address} has no workers. Start one with: dask worker {address}",
)
CLUSTER_VERSION_MISMATCH = Message(
    "cluster_version_mismatch",
    "The {role} at {address} has {installed}. Install {expected} there, and restart it.",
)


class _ChunkResult(NamedTuple):
    values: list[Any]
    duration_s: float


@contextlib.contextmanager
def open_cluster_executor(
    function: Callable[[Any], Any], address: str
) -> Iterator[ClusterExecutor]:
    """Connect to the scheduler at `address`, and install `function` on its workers.

    Raises:
        ShaftwiseError: The cluster is unreachable, has no workers or has another version.
    """
    distributed = import_extra("distributed", extra="cluster", needed_by="`scheduler`")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ShaftwiseError(SCHEDULER_UNREACHABLE(address=address)) from error
    executor = ClusterExecutor(client, address)
    try:
        with executor.install_function(function):
            yield executor
    except Exception as error:
        is_disconnected = isinstance(error, CancelledError | distributed.comm.CommClosedError)
        if not is_disconnected and client.status == "running":
            raise
        raise ShaftwiseError(SCHEDULER_LOST(address=address)) from error
    finally:
        # A client that is closed while it reconnects logs a traceback.
        with distributed.utils.silence_logging_cmgr(logging.CRITICAL):
            client.close()


class ClusterExecutor:
    """Submits chunks of items to a Dask scheduler. See `Executor`."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._plugin_name = f"shaftwise-{uuid.uuid4().hex}"

    @contextlib.contextmanager
    def install_function(self, function: Callable[[Any], Any]) -> Iterator[None]:
        """Keep `function` on every worker, including those that join or restart later."""
        import cloudpickle
        from distributed import WorkerPlugin

        class FunctionPlugin(WorkerPlugin):
            def __init__(self, pickled_function: bytes) -> None:
                self.pickled_function, self.function = pickled_function, None

        self._wait_for_worker()
        self._require_same_version()
        plugin = FunctionPlugin(cloudpickle.dumps(function))
        self._client.register_plugin(plugin, name=self._plugin_name)
        try:
            yield
        finally:
            # A worker that joins or leaves at this moment must not fail the finished run.
            with contextlib.suppress(Exception):
                if self._client.status == "running":
                    self._client.unregister_worker_plugin(self._plugin_name)

    def map(self, items: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        """Yield each item with its value. A crash loses the chunks that the worker was running."""
        pending: deque[tuple[list[Any], Any]] = deque()
        chunk_size = 1
        while True:
            capacity = PENDING_CHUNKS_PER_THREAD * max(sum(self._client.nthreads().values()), 1)
            while len(pending) < capacity and (chunk := list(itertools.islice(items, chunk_size))):
                pending.append((chunk, self._submit_chunk(chunk)))
            if not pending:
                return
            chunk, future = pending.popleft()
            if result := self._wait_for_chunk(future):
                target_size = int(CHUNK_DURATION_S * len(chunk) / result.duration_s)
                chunk_size = max(1, min(target_size, MAX_CHUNK_GROWTH * chunk_size, MAX_CHUNK_SIZE))
                yield from zip(chunk, result.values, strict=True)
                continue
            for _, other_future in pending:
                self._wait_for_chunk(other_future)
            yield from ((item, LOST) for item in chunk)

    def _submit_chunk(self, chunk: list[Any]) -> Any:
        import cloudpickle

        key = f"shaftwise-{uuid.uuid4().hex}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Sent as bytes, because Dask would search a list for tasks and futures.
            pickled_chunk = cloudpickle.dumps(chunk)
            return self._client.submit(
                _run_chunk, self._plugin_name, f"running-{key}", pickled_chunk, key=key
            )

    def _wait_for_chunk(self, future: Any) -> _ChunkResult | None:
        """Wait for as long as the cluster has workers. Return None if the chunk was lost."""
        from distributed import KilledWorker

        while True:
            try:
                return future.result(timeout=CONNECT_TIMEOUT_S)
            except KilledWorker:
                return None
            except TimeoutError:
                if future.status == "error" and isinstance(future.exception(), TimeoutError):
                    raise  # Raised by the function, not by the wait.
                self._wait_for_worker()

    def _wait_for_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise ShaftwiseError(NO_WORKERS(address=self._address)) from error

    def _require_same_version(self) -> None:
        def get_installed_version() -> str:
            try:
                import shaftwise
            except ImportError:
                return "no shaftwise"
            return f"shaftwise {shaftwise.__version__}"

        expected = f"shaftwise {__version__}"
        versions = {
            "worker": self._client.run(get_installed_version, on_error="ignore"),
            "scheduler": {self._address: self._client.run_on_scheduler(get_installed_version)},
        }
        for role, version_by_address in versions.items():
            for address, installed in version_by_address.items():
                if installed != expected:
                    raise ShaftwiseError(
                        CLUSTER_VERSION_MISMATCH(
                            role=role, address=address, installed=installed, expected=expected
                        )
                    )


def _run_chunk(plugin_name: str, event_name: str, pickled_chunk: bytes) -> _ChunkResult | None:
    """Apply the installed function to a chunk. Return None if an earlier attempt crashed.

    Dask reruns a task until four workers have died on it. An event on the scheduler, which is set
    while the chunk runs, limits that to one.
    """
    from distributed import Event, get_worker

    running = Event(event_name)
    if running.is_set():
        return None
    running.set()
    try:
        plugin: Any = get_worker().plugins[plugin_name]
        if plugin.function is None:
            plugin.function = pickle.loads(plugin.pickled_function)
        start_time = time.perf_counter()
        values = [plugin.function(item) for item in pickle.loads(pickled_chunk)]
        return _ChunkResult(values, max(time.perf_counter() - start_time, 1e-9))
    finally:
        running.clear()
